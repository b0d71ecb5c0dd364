from dataclasses import replace

import numpy as np
import pytest
from builders import apart, driven

from adaptive_depth_ros import Camera, DepthError, DepthEstimator
from adaptive_depth_ros.anchors.odometry_check import Fault
from adaptive_depth_ros.evaluation.metrics import score, without_anchors
from adaptive_depth_ros.pretraining.rendering.drives import (
    Drive,
    Mover,
    render_drive,
    with_cheap_odometry,
)
from adaptive_depth_ros.recordings.motorcycle import motorcycle_drive
from references import odometry


@pytest.fixture
def run(estimator):
    def run(frames, **settings):
        mine = DepthEstimator(sharing=estimator, **settings)
        return [mine.of(frame, stream=True) for frame in frames]

    return run


def error(frames, depths, start=6):
    pairs = list(zip(frames, depths, strict=True))[start:]
    return np.mean(
        [score(d.metres, without_anchors(f.truth_m, d.anchors))["abs_rel"] for f, d in pairs]
    )


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_odometry_gives_the_metres(run, drive, method):
    alone, anchored = (run(drive[:12], method=method, motion=one) for one in ("off", "auto"))
    assert error(drive[:12], alone) > 0.4
    assert error(drive[:12], anchored) < 0.12
    last = anchored[-1]
    assert last.state["motion_points"] == len(last.corners) > 50
    assert last.state["motion_scale"] == pytest.approx(0.6, rel=0.2)
    assert not any(depth.motion_fault for depth in anchored)
    assert np.nanmean(last.uncertainty) < 0.95 * np.nanmean(alone[-1].uncertainty)


def test_off_is_the_same_as_no_odometry(run, drive):
    without = run([replace(frame, odometry=None) for frame in drive[:4]])[-1]
    off = run(drive[:4], motion="off")[-1]
    np.testing.assert_array_equal(off.metres, without.metres)
    assert off.state == without.state


def test_two_real_views_are_enough_and_standing_still_keeps_them(estimator):
    mine, frames = DepthEstimator(sharing=estimator), motorcycle_drive(4)
    depths = [mine(f.image, f.camera, pose=f.odometry.pose) for f in frames]
    assert all(score(depth.metres, frames[-1].truth_m)["abs_rel"] < 0.07 for depth in depths[4:])


@pytest.mark.parametrize(
    "changes",
    [
        {"seed": 9_000_100, "look_deg": 90, "world_scale": 2},
        {"look_deg": 180, "world_scale": 0.5},
        {"speed_m_s": 30, "world_scale": 2},
        {
            "seed": 9_000_011,
            "speed_m_s": 0.2,
            "rate_hz": 5,
            "look_deg": 40,
            "world_scale": 0.5,
            "frames": 16,
        },
    ],
    ids=["sideways", "backwards", "fast", "crawling"],
)
def test_any_heading_and_speed(run, changes):
    frames = driven(**changes)
    assert error(frames, run(frames), len(frames) - 3) < 0.16


@pytest.mark.parametrize(
    "spoil",
    [
        odometry.unmounted,
        lambda frames: odometry.late(frames, 0.05),
        lambda frames: [frames[n] for n in (0, 1, 3, 4, 7, 8, 9, 11, 14, 15, 16, 19)],
    ],
    ids=["no mount", "late", "dropped frames"],
)
def test_poor_odometry_serves(run, drive, spoil):
    frames = spoil(drive)[:12]
    assert error(frames, run(frames)) < 0.13


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("stuck", Fault.STUCK),
        ("wheels spin, x2", Fault.SPINNING),
        ("reset", Fault.RESET),
        ("wrong sign", Fault.SIGN),
        ("mount 90 degrees off", Fault.MOUNT),
        ("tracker gives NaN", Fault.NO_POSE),
    ],
)
def test_a_fault_is_named_and_what_was_learned_holds(run, drive, fault, named):
    depths = run(odometry.faulty(drive[:16], fault, 8))
    assert named.value in {depth.motion_fault for depth in depths[9:]}
    assert error(drive[:16], depths, 9) < 0.16


def test_the_pictures_carry_the_scale_over_frames_that_are_dropped_unevenly(run):
    drive = driven(9_000_012, frames=28, rate_hz=30, speed_m_s=5)
    frames = [drive[n] for n in (0, 2, 4, 6, 8, 10, 12, 13, 19, 20, 26, 27)]
    depths = run(odometry.faulty(frames, "stuck", 6))
    assert error(frames, depths, 8) < 0.16
    assert min(depth.state["motion_points"] for depth in depths[8:]) > 50


def test_a_wandering_tracker_is_blamed_for_its_length_or_its_direction(run, drive):
    depths = run(odometry.faulty(drive[:16], "tracker wanders", 8))
    faults = {fault.value for fault in (Fault.STUCK, Fault.SPINNING, Fault.MOUNT, Fault.SIGN)}
    assert {depth.motion_fault for depth in depths[9:]} <= faults
    assert error(drive[:16], depths, 9) < 0.16


@pytest.mark.parametrize("fault", ["stuck", "wrong sign", "mount 90 degrees off"])
def test_odometry_that_was_never_right_changes_nothing(run, drive, fault):
    depth = run(odometry.faulty(drive[:8], fault, 0))[-1]
    assert apart(depth, run(drive[:8], motion="off")[-1]) == 0
    assert depth.motion_fault


def test_wheels_that_spin_under_a_still_camera_change_nothing(run, drive):
    frames = [replace(drive[0], odometry=frame.odometry) for frame in drive[:6]]
    depth = run(frames)[-1]
    assert apart(depth, run(frames, motion="off")[-1]) == 0
    assert depth.motion_fault


def test_a_bare_view_is_named(run, drive):
    ramp = np.broadcast_to(np.linspace(60, 200, 300).astype(np.uint8)[:, None, None], (300, 400, 3))
    depth = run([replace(frame, image=ramp.copy()) for frame in drive[:3]])[-1]
    assert (depth.motion_fault, depth.corners) == (Fault.NO_TEXTURE.value, None)


@pytest.mark.parametrize(
    "mover",
    [
        Mover("car", (0, 8), (0, 8)),
        Mover("car", (0, 14), (0, 3)),
        Mover("car", (-1, 30), (0, -8)),
        Mover("person", (1.2, 13), (-1.4, 0)),
    ],
    ids=["at our speed", "slower", "oncoming", "crossing"],
)
def test_what_moves_is_not_pushed_away(run, mover):
    drive = Drive(9_000_012, 10, mover=mover, camera=Camera.from_hfov(400, 300, 60))
    frames, masks = zip(*render_drive(drive), strict=True)
    frames = list(with_cheap_odometry(frames))
    anchored, alone = run(frames), run(frames, motion="off")
    assert anchored[-1].corners is not None
    for ours, theirs, mask in zip(anchored, alone, masks, strict=True):
        assert np.nanmedian(ours.metres[mask]) < 1.05 * np.nanmedian(theirs.metres[mask])


def test_range_points_outvote_odometry_that_is_too_long(run, drive):
    frames = [replace(f, truth_m=f.truth_m / 1.15, range_m=f.truth_m / 1.15) for f in drive[:10]]
    assert error(frames, run(frames)) < 1.05 * error(frames, run(frames, motion="off"))


@pytest.mark.parametrize("pose", [np.eye(3), 2 * np.eye(4), np.eye(4)[::-1], "here"])
def test_what_is_no_pose_is_refused(estimator, photo, pose):
    with pytest.raises(DepthError, match="pose must be a 4x4 matrix"):
        DepthEstimator(sharing=estimator)(photo.image, photo.camera, pose=pose)
