from collections import Counter

import numpy as np
import pytest
from builders import LEVEL, OPTICAL, SECOND, camera_records, odometry, scan, tf, write_bag

from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, Settings

START = 10 * SECOND
MOUNTS = (
    "/tf_static",
    START,
    tf(("base_link", "camera", (0, 0, 1), OPTICAL), ("base_link", "laser", (0, 0, 1), LEVEL)),
)


def driving(topic, speed=2.0, jump_m=0):
    for at_ns in range(START - SECOND // 2, START + SECOND, SECOND // 50):
        position = (speed * (at_ns - START) / 1e9 + jump_m * (at_ns >= START), 0, 0)
        moved = tf(("odom", "base_link", position, LEVEL), at_ns=at_ns)
        yield topic, at_ns, moved if topic == "/tf" else odometry(at_ns, position)


def read(tmp_path, records, ranges=None, **camera):
    bag, faults = write_bag(tmp_path / "bag", [*camera_records(2), *records]), Counter()
    with open_recording(bag, CameraSettings(**camera), ranges=ranges) as recording:
        return list(recording.read(RangeSettings(), faults)), " ".join(faults)


def step(frames):
    return (np.linalg.inv(frames[0].odometry.pose) @ frames[1].odometry.pose)[:3, 3]


@pytest.mark.parametrize("topic", ["/odom", "/wheels", "/tf"])
def test_a_frame_has_its_cameras_pose_or_else_the_robots(tmp_path, topic):
    mounted, _ = read(tmp_path / "a", [MOUNTS, *driving(topic)])
    np.testing.assert_allclose(step(mounted), (0, 0, 0.2), atol=1e-6)
    loose, _ = read(tmp_path / "b", driving(topic))
    np.testing.assert_allclose(step(loose), (0.2, 0, 0), atol=1e-6)
    assert (mounted[0].odometry.mounted, loose[0].odometry.mounted) == (True, False)


def test_static_transforms_are_no_odometry(tmp_path):
    frames, faults = read(tmp_path, [MOUNTS])
    assert (frames[0].odometry, faults) == (None, "")


def test_among_several_topics_the_user_chooses_and_depth_goes_on(tmp_path):
    records = [MOUNTS, *driving("/wheels"), *driving("/visual", speed=1)]
    frames, faults = read(tmp_path / "a", records)
    assert [frame.odometry for frame in frames] == [None, None]
    assert "/visual, /wheels; choose one with --odom-topic" in faults
    assert step(read(tmp_path / "b", records, odom_topic="visual")[0])[2] == pytest.approx(0.1)


def wall_scan(at_ns, unit=1.0):
    """Of a wall 5 m from the start, by a scanner that turns once in 0.18 s while it drives."""
    angles, delays_s = np.linspace(-np.pi, np.pi, 360, endpoint=False), np.arange(360) * 0.0005
    ahead_m = 5 - 2 * ((at_ns - START) / 1e9 + delays_s)
    ranges = np.where(abs(angles) < 1, ahead_m / np.cos(angles), np.inf) / unit
    fields = {"angle_min": -np.pi, "angle_increment": np.pi / 180, "time_increment": 0.0005}
    return fields | {"range_max": 1e4, "ranges": ranges.astype("f4")}


@pytest.mark.parametrize(("offset_s", "unit"), [(0, 1.0), (3.0, 0.01)])
def test_an_old_scan_is_carried_to_the_image_ray_by_ray(tmp_path, offset_s, unit):
    taken_ns = START - 350_000_000
    message = scan(taken_ns - round(offset_s * 1e9), **wall_scan(taken_ns, unit))
    sensor = Settings(
        range_topic="/scan", range_time_offset=offset_s, range_scale=unit
    ).range_sensor
    frames, _ = read(tmp_path, [MOUNTS, *driving("/odom"), ("/scan", START, message)], sensor)
    for frame, expected_m in zip(frames, (5, 4.8), strict=True):
        assert np.isfinite(frame.range_m).sum() > 20
        np.testing.assert_allclose(
            frame.range_m[np.isfinite(frame.range_m)], expected_m, atol=0.002
        )


@pytest.mark.parametrize(
    ("motion", "reason"),
    [([], "within 0.1 s"), (list(driving("/odom", jump_m=60)), "odometry jumped")],
)
def test_an_old_scan_is_not_used_without_odometry_or_across_a_jump(tmp_path, motion, reason):
    old = ("/scan", START, scan(START - 350_000_000, **wall_scan(START)))
    frames, faults = read(
        tmp_path, [MOUNTS, *motion, old], Settings(range_topic="/scan").range_sensor
    )
    assert frames[0].range_m is None
    assert reason in faults


@pytest.mark.parametrize("total", [10, 11, 19, 20, 35])
def test_the_whole_budget_is_spread_over_the_whole_bag(tmp_path, total):
    with open_recording(
        write_bag(tmp_path / "bag", camera_records(total)), CameraSettings()
    ) as bag:
        frames, count = bag.spread(RangeSettings(max_frames=10), Counter())
        numbers = [(frame.stamp_ns - START) * 10 // SECOND for frame in frames]
    assert len(set(numbers)) == count == 10
    assert numbers[-1] >= 0.8 * (total - 1)
