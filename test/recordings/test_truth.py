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
    odometry,
    tf,
    write_bag,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from adaptive_depth_ros import Camera
from adaptive_depth_ros.clocks import Instant
from adaptive_depth_ros.errors import RecordingError, SettingsError
from adaptive_depth_ros.learning.training_set import remove_hidden
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.recordings.range_sensor import parse_extrinsic
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

SEEN_NS, MILLISECOND = 10 * SECOND, 10**6
MOUNTS = (
    "/tf_static",
    0,
    tf(("base_link", "camera", (1, 0, 1), OPTICAL), ("base_link", "lidar", (0, 0, 2), LEVEL)),
)
# From the camera: 9 m ahead, 1.89 m to the left and 0.09 m down.
POINT, PIXEL = np.float32([[10, 1.89, -1.09]]), (24, 21)


def truth(tmp_path, records, faults=None, **settings):
    path = write_bag(tmp_path / "bag", [*camera_records(1), *records])
    with open_recording(path, CameraSettings(), TruthSettings(**settings)) as recording:
        return next(
            recording.read(RangeSettings(), Counter() if faults is None else faults)
        ).truth_m


def driving(form):
    """20 m/s straight ahead."""
    for step in range(-3, 4):
        at_ns, position = SEEN_NS + step * 40 * MILLISECOND, (step * 0.8, 0, 0)
        moved = tf(("odom", "base_link", position, LEVEL), at_ns=at_ns)
        yield form, at_ns, odometry(at_ns, position) if form == "/odom" else moved


def test_a_lidar_point_lands_on_its_pixel(tmp_path):
    depth_m = truth(tmp_path, [MOUNTS, ("/points", SEEN_NS, cloud(POINT, SEEN_NS))])
    assert np.argwhere(np.isfinite(depth_m)).tolist() == [list(PIXEL)]
    assert depth_m[PIXEL] == pytest.approx(9)


@pytest.mark.parametrize("form", ["/odom", "/tf"])
def test_motion_between_sweep_and_image_is_taken_out(tmp_path, form):
    at_ns = SEEN_NS - 50 * MILLISECOND
    records = [MOUNTS, *driving(form), ("/points", at_ns, cloud(POINT + [1, 0, 0], at_ns))]
    assert truth(tmp_path, records)[PIXEL] == pytest.approx(9)


def test_each_point_moves_by_its_own_time(tmp_path):
    at_ns = SEEN_NS - 50 * MILLISECOND
    wall = cloud(
        np.float32([[11, 2, -1], [10, 0, -1], [9, -2, -1]]), at_ns, time=np.float32([0, 0.05, 0.1])
    )
    depth_m = truth(tmp_path, [MOUNTS, *driving("/odom"), ("/points", at_ns, wall)])
    np.testing.assert_allclose(depth_m[np.isfinite(depth_m)], [9, 9, 9], rtol=1e-5)


def test_a_time_offset_and_an_extrinsic_replace_what_the_bag_lacks(tmp_path):
    records = [("/points", SEEN_NS, cloud(POINT, SEEN_NS - SECOND))]
    assert truth(tmp_path, records, time_offset=1, extrinsic="0 -1 -1 0.5 -0.5 0.5 0.5")[
        PIXEL
    ] == pytest.approx(9)


def test_truth_from_another_time_is_not_used(tmp_path):
    faults = Counter()
    assert (
        truth(tmp_path, [MOUNTS, ("/points", SEEN_NS, cloud(POINT, SEEN_NS - SECOND))], faults)
        is None
    )
    assert "--time-offset" in next(iter(faults))


def test_a_missing_transform_names_both_frames(tmp_path):
    with pytest.raises(RecordingError, match=r"no transform from 'lidar' to 'camera'.*--extrinsic"):
        truth(tmp_path, [("/points", SEEN_NS, cloud(POINT, SEEN_NS))])


def test_registered_half_size_depth_is_unchanged(tmp_path):
    millimetres = np.random.default_rng(0).integers(500, 5000, (24, 32), np.uint16)
    depth_m = truth(
        tmp_path, [("/rgbd/depth", SEEN_NS, image(millimetres, "16UC1", at_ns=SEEN_NS))]
    )
    np.testing.assert_allclose(depth_m, millimetres / 1000, rtol=1e-5)


def test_unregistered_depth_is_moved_into_the_camera(tmp_path):
    depth_m = np.zeros((48, 64), np.float32)
    depth_m[20, 30] = 2
    records = [
        ("/tf_static", 0, tf(("camera", "ir", (0.2, 0, 0), LEVEL))),
        ("/ir/depth", SEEN_NS, image(depth_m, "32FC1", at_ns=SEEN_NS, frame="ir")),
        ("/ir/camera_info", SEEN_NS, info(CAMERA, frame="ir")),
    ]
    assert np.argwhere(truth(tmp_path, records) == 2).tolist() == [[20, 35]]


def test_points_behind_an_obstacle_go_and_a_road_stays():
    down = Camera.from_hfov(320, 240, 60).rays()[1]
    sparse = np.full(down.shape, np.nan, np.float32)
    sparse[126::4, ::3] = (1.5 / down)[126::4, ::3]
    np.testing.assert_array_equal(remove_hidden(sparse), sparse)
    mixed = sparse.copy()
    mixed[124:170:4, 100:160:3] = 3
    kept = remove_hidden(mixed)
    assert np.nanmax(kept[128:166, 104:156]) == 3
    np.testing.assert_array_equal(kept[:, 170:], sparse[:, 170:])


@given(st.integers(0, 999))
def test_transforms_compose_and_invert_across_a_tree(seed):
    rng, tree = np.random.default_rng(seed), Transforms()
    links = [
        (a, b, rng.normal(size=3), Rotation.from_rotvec(rng.normal(size=3)).as_quat())
        for a, b in ("ab", "bc", "ad", "de")
    ]
    tree.receive("/tf_static", tf(*links), 0)
    np.testing.assert_allclose(
        tree.between("c", "e") @ tree.between("e", "b") @ tree.between("b", "c"),
        np.eye(4),
        atol=1e-9,
    )
    np.testing.assert_allclose(tree.between("a", "b")[:3, 3], links[0][2])


@pytest.mark.parametrize("share", [0.25, 1.5])
def test_a_turn_is_interpolated_and_carried_on(share):
    tree = Transforms()
    for step in (0, 1):
        turn = Rotation.from_euler("z", 0.4 * step).as_quat()
        at_ns = step * 100 * MILLISECOND
        tree.receive("/tf", tf(("odom", "base", (step, 0, 0), turn), at_ns=at_ns), at_ns)
    pose = tree.between("odom", "base", Instant(round(share * 100 * MILLISECOND)))
    assert (pose[0, 3], pose[1, 0]) == pytest.approx((share, np.sin(0.4 * share)))


@pytest.mark.parametrize("text", ["1 2 3", "0 0 0 0 0 0 0", "a b c d e f g"])
def test_a_bad_extrinsic_is_refused(text):
    with pytest.raises(SettingsError, match="x y z qx qy qz qw"):
        parse_extrinsic(text)
