"""Where a camera and its sensors are, by the many ways that drivers say it."""

from collections import Counter

import numpy as np
import pytest
from builders import (
    CAMERA,
    LEVEL,
    OPTICAL,
    SECOND,
    camera_records,
    cloud,
    image,
    info,
    noise,
    odometry,
    read_bag,
    scan,
    tf,
    write_foreign_bag,
)
from scipy.spatial.transform import Rotation
from worlds import lens

from adaptive_depth_ros import Camera
from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.poses import pose_values
from adaptive_depth_ros.messages.clouds import cloud_points
from adaptive_depth_ros.messages.scans import decode_scan
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames
from adaptive_depth_ros.recordings.bag_writer import build, build_header, build_odometry
from adaptive_depth_ros.recordings.definitions import EXTRA_TYPES, LIVOX_CLOUDS
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

AT, TRUTH, HERE = 10 * SECOND, TruthSettings(), (0, 0, 0)
AHEAD = ("/points", AT, cloud(np.float32([[5, 0.05, 0.05]]), AT, "base_link"))


def mounted(*links, topic="/tf_static", at_ns=AT):
    return topic, at_ns, tf(*links, at_ns=at_ns)


def posed(roll_deg=0, pitch_deg=0, *, optical=True):
    body = Rotation.from_euler("xy", [roll_deg, pitch_deg], degrees=True)
    return (body * Rotation.from_quat(OPTICAL if optical else LEVEL)).as_quat()


def shot(frame="camera", camera=CAMERA):
    yield "/camera/image", AT, image(noise(), "rgb8", at_ns=AT, frame=frame)
    yield "/camera/camera_info", AT, info(camera, at_ns=AT, frame=frame)


def pixel(frame):
    (found,) = np.argwhere(np.isfinite(frame.truth_m)).tolist()
    return found


@pytest.mark.parametrize(
    ("root", "roll_deg", "pitch_deg", "turns"),
    [
        ("base_link", 10, 0, 0),
        ("base_link", 90, 30, 1),
        ("robot/base_link", 180, -20, 2),
        ("world", -100, 0, 3),
        ("base_link", 180, 85, None),
        ("lidar", 180, 0, None),
    ],
)
def test_the_roll_is_read_from_tf_where_it_is_clear(tmp_path, root, roll_deg, pitch_deg, turns):
    records = [*shot(), mounted((root, "camera", HERE, posed(roll_deg, pitch_deg)))]
    (frame,), _, _ = read_bag(tmp_path / "auto", records)
    assert (frame.turns, frame.frame_fault) == (turns, "")
    assert read_bag(tmp_path / "given", records, rotate="270")[0][0].turns == 3


@pytest.mark.parametrize(
    ("links", "settings", "expected"),
    [
        ([("base_footprint", "base_link", (0, 0, 0.1), LEVEL)], {}, (0.5, True)),
        ([("base_footprint", "base_link", (0, 0, -0.4), LEVEL)], {}, (0, False)),
        (
            [("base_footprint", "base_link", (0, 0, 0.1), LEVEL)],
            {"ground_frame": "none"},
            (0, False),
        ),
        ([("base_link", "deck", (0, 0, -1), LEVEL)], {"ground_frame": "deck"}, (1.4, True)),
        ([("odom", "floor", (0, 0, -2), LEVEL)], {"ground_frame": "floor"}, (2.7, True)),
        ([], {}, (0, False)),
    ],
)
def test_the_floor_comes_from_a_ground_frame(tmp_path, links, settings, expected):
    pose = pose_values(lens(pitch_deg=20, height_m=0.4))
    records = list(camera_records(1))
    static = tf(("base_link", "camera", pose[:3], pose[3:]), *links)
    at_ns = records[0][1]
    records += [("/tf_static", at_ns, static), ("/odom", at_ns, odometry(at_ns, (5, 0, 0.3)))]
    mount = read_bag(tmp_path / "bag", records, **settings)[0][0].mount
    assert (mount.height_m, mount.is_firm) == pytest.approx(expected)
    np.testing.assert_allclose(mount.down, Mount.pitched(1, 20).down, atol=1e-6)


def test_a_frame_turned_upright_has_up_at_its_top(tmp_path):
    above = ("/points", AT, cloud(np.float32([[5, 0.05, 1.05]]), AT, "base_link"))
    records = [*shot(), above, mounted(("base_link", "camera", HERE, posed(90)))]
    records.append(("/odom", AT, odometry(AT, HERE)))
    upright = read_bag(tmp_path / "bag", records, TRUTH)[0][0].upright()
    assert pixel(upright) == [21, 23]
    level = Rotation.from_quat(OPTICAL).as_matrix()
    np.testing.assert_allclose(upright.odometry.pose[:3, :3], level, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "roll_deg", "pitch_deg"),
    [("camera_link", 0, 0), ("cam", 0, 50), ("cam_link", 180, 0), ("", 0, 0)],
)
def test_a_frame_that_is_not_optical_is_named(tmp_path, name, roll_deg, pitch_deg):
    body = ("base_link", name or "body", HERE, posed(roll_deg, pitch_deg, optical=False))
    records = [*shot(name), AHEAD, mounted(body, ("base_link", "lens", HERE, OPTICAL))]
    records.append(("/odom", AT, odometry(AT, HERE)))
    with pytest.raises(RecordingError, match=r"(x forward|empty frame_id).*frame_id:="):
        read_bag(tmp_path / "a", records, TRUTH)
    (frame,), _, notes = read_bag(tmp_path / "b", records)
    assert (frame.odometry.mounted, frame.turns, notes) == (False, None, frame.frame_fault)
    assert pixel(read_bag(tmp_path / "c", records, TRUTH, frame_id="lens")[0][0]) == [23, 31]


@pytest.mark.parametrize("name", ["left", "second"])
def test_a_stereo_baseline_counts_once_whichever_frame_the_right_camera_names(tmp_path, name):
    p = np.float64([50, 0, 31.5, -25, 0, 50, 23.5, 0, 0, 0, 1, 0])
    records = [next(shot(name)), ("/camera/camera_info", AT, info(p=p, frame=name)), AHEAD]
    records += [
        mounted(("base_link", "left", HERE, OPTICAL), ("left", "second", (0.5, 0, 0), LEVEL))
    ]
    (frame,), _, _ = read_bag(
        tmp_path / "bag", [*records, ("/odom", AT, odometry(AT, HERE))], TRUTH
    )
    assert pixel(frame) == [23, 26]
    np.testing.assert_allclose(frame.odometry.pose[:3, 3], (0, -0.5, 0), atol=1e-9)
    points = cloud_points(np.full((48, 64), 5, np.float32), frame.image, frame.camera, 1)
    assert points[23 * 64 + 26, 0] == pytest.approx(-0.05 if name == "left" else -0.55)
    np.testing.assert_allclose(info(frame.camera).p[3], -25 * (name == "left"))


@pytest.mark.parametrize("other", ["/b", ""])
def test_two_robots_trees_stay_apart(tmp_path, other):
    records = [*camera_records(1, topic="/a/camera/image"), AHEAD]
    for space, back_m in (("/a", 1), (other, 3)):
        records.append(
            mounted(("base_link", "camera", (-back_m, 0, 0), OPTICAL), topic=f"{space}/tf_static")
        )
        records.append((f"{space}/odom", AT, odometry(AT, (10 * back_m, 0, 0))))
    (frame,), _, _ = read_bag(tmp_path / "bag", records, TRUTH)
    assert (np.nanmin(frame.truth_m), frame.odometry.pose[0, 3]) == pytest.approx((6, 9))


def test_a_link_may_turn_from_static_to_dynamic_and_back(tmp_path):
    def link(back_m):
        return "base_link", "camera", (-back_m, 0, 0), OPTICAL

    times = [AT + n * SECOND for n in range(4)]
    records = [*camera_records(4, SECOND), mounted(link(0)), mounted(link(7), at_ns=times[3])]
    records += [
        mounted(link(n), topic="/tf", at_ns=times[n] + d) for n in (1, 2) for d in (0, 10**8)
    ]
    records += [("/points", at, cloud(np.float32([[5, 0, 0]]), at, "base_link")) for at in times]
    frames, _, _ = read_bag(tmp_path / "bag", records, TRUTH)
    assert [np.nanmin(frame.truth_m) for frame in frames] == pytest.approx([5, 6, 7, 12])


def test_odometry_without_a_child_frame_moves_the_root_link(tmp_path):
    records = [*shot(), mounted(("chassis", "camera", (1, 0, 0), OPTICAL))]
    records.append(("/odom", AT, build_odometry(AT, (5, 0, 0, *LEVEL), "")))
    (frame,), _, notes = read_bag(tmp_path / "bag", records)
    assert (frame.odometry.pose[0, 3], frame.odometry.mounted) == (6, True)
    assert "taken as the pose of chassis" in notes


def test_no_pose_is_made_up_in_the_middle_of_a_jump(tmp_path):
    jump = [("/odom", at, odometry(at, (x, 0, 0))) for at, x in ((AT - 10**7, 60), (AT + 10**7, 0))]
    (frame,), faults, _ = read_bag(tmp_path / "bag", [*shot(), *jump])
    assert frame.odometry is None
    assert "odometry jumped" in next(iter(faults))


def test_a_scan_without_a_range_max_has_no_limit():
    ranges_m = np.float32([2, np.inf, 0, 40])
    message = scan(AT, angle_min=0.0, angle_increment=0.0, range_max=0.0, ranges=ranges_m)
    assert decode_scan(message)[0][:, 0].tolist() == [2, 40]


def truth_in(path, records, definitions):
    with open_bag(write_foreign_bag(path, records, definitions)) as bag:
        (frame,) = BagFrames(bag, CameraSettings(), TRUTH).read(RangeSettings(), Counter())
    return frame


@pytest.mark.parametrize("kind", LIVOX_CLOUDS)
def test_livox_points_are_read_each_at_its_own_time(tmp_path, kind):
    def sweep(types):
        point = types[kind.replace("Msg", "Point")]
        points = [
            point(0, 5, 0, 0, 9, 0, 0),
            point(0, 0, 0, 0, 0, 0, 0),
            point(10**8, 4, 1, 0, 9, 0, 1),
        ]
        return types[kind](build_header(AT, "base_link"), AT, 3, 0, np.zeros(3, "u1"), points)

    records = [
        *shot(),
        ("/livox/lidar", AT, sweep),
        mounted(("base_link", "camera", HERE, OPTICAL)),
    ]
    records += [("/odom", AT + n * 10**8, odometry(AT + n * 10**8, (n, 0, 0))) for n in (0, 1)]
    truth_m = truth_in(tmp_path / "bag", records, EXTRA_TYPES).truth_m
    np.testing.assert_allclose(truth_m[np.isfinite(truth_m)], [5, 5])


def test_a_realsense_viewer_bag_is_registered_by_its_own_lens_pose_and_unit(tmp_path):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    codes = np.zeros((48, 64), np.uint16)
    codes[20, 40] = 20_000

    def pose(x_m):
        return tf(("", "", (x_m, 0, 0), LEVEL)).transforms[0].transform

    records = [
        (f"{colour}/image/data", 9, image(noise(), "rgb8", at_ns=AT, frame="0")),
        (f"{depth}/image/data", 9, image(codes, "mono16", at_ns=AT + SECOND // 6, frame="0")),
        (f"{colour}/info/camera_info", 1, info(frame="")),
        (f"{depth}/info/camera_info", 1, info(Camera(64, 48, 100, 100, 32, 24), frame="")),
        (f"{colour}/tf/0", 1, pose(0.22)),
        (f"{depth}/tf/0", 1, pose(0)),
        (
            "/device_0/sensor_0/option/Depth Units/value",
            1,
            build("std_msgs/msg/Float32", data=1e-4),
        ),
    ]
    frame = truth_in(tmp_path / "bag", records, {})
    assert (pixel(frame)[1], np.nanmin(frame.truth_m)) == (41, pytest.approx(2))
