import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from adaptive_depth_ros import Camera
from adaptive_depth_ros.anchors.floor import Floor
from adaptive_depth_ros.geometry.obstacles import scan_of

CAMERA = Camera.from_hfov(320, 240, 80)
MOUNT_M = 0.5


def view(pitch_deg, left_m=(0.2, 0.5), heights_m=(0, 0.15), ahead_m=1.5):
    """An endless floor, and an upright plate."""
    turn = Rotation.from_euler("x", -pitch_deg, degrees=True).as_matrix()
    right, down, ahead = np.moveaxis(CAMERA.unproject(np.ones((240, 320), "f4")) @ turn.T, -1, 0)
    plate = ahead_m / ahead
    left, height = -right * plate, MOUNT_M - down * plate
    hit = (
        (left > left_m[0]) & (left < left_m[1]) & (height > heights_m[0]) & (height < heights_m[1])
    )
    floor = np.where(down > 0, MOUNT_M / down.clip(1e-9), np.inf)
    return np.where(hit, plate, floor).astype("f4")


def marks(depth_m, floor=None):
    (floor := floor or Floor()).observe(depth_m, CAMERA, 1)
    scan = scan_of(depth_m, CAMERA, floor.plane(1), 2.0, 5.0)
    angles = scan.first_rad + scan.step_rad * np.arange(len(scan.ranges_m))
    marked = np.isfinite(scan.ranges_m)
    return (scan.ranges_m * np.stack([np.cos(angles), np.sin(angles)]))[:, marked], scan


@given(st.floats(-5, 30))
def test_a_box_is_marked_where_it_stands_whatever_the_tilt(pitch_deg):
    (ahead_m, left_m), _ = marks(view(pitch_deg))
    np.testing.assert_allclose(ahead_m * math.cos(math.radians(pitch_deg)), 1.5, atol=0.04)
    assert (left_m.min(), left_m.max()) == pytest.approx((0.2, 0.5), abs=0.05)


def test_floor_and_what_hangs_high_are_clear_and_a_mask_is_unknown():
    depth_m = view(-10, heights_m=(2.1, 3), ahead_m=3)
    depth_m[:, :40] = np.nan
    ranges_m = marks(depth_m)[1].ranges_m
    assert np.isposinf(ranges_m[:60]).all()
    assert np.isnan(ranges_m[-3:]).all()


def test_a_wall_that_hides_the_floor_is_marked_with_or_without_an_earlier_floor():
    floor, wall_m = Floor(), np.full((240, 320), 0.6, "f4")
    for _ in range(2):
        (ahead_m, _left_m), scan = marks(wall_m, floor)
        assert len(ahead_m) == len(scan.ranges_m)
        np.testing.assert_allclose(ahead_m, 0.6, atol=0.02)
        marks(view(0), floor)


@pytest.mark.parametrize("factor", [1.2, 1.4, 2])
def test_a_box_stays_marked_when_all_depth_grows(factor):
    floor, depth_m = Floor(), view(10, heights_m=(0, 0.12))
    for _ in range(100):
        before_m = marks(depth_m, floor)[0]
    np.testing.assert_allclose(marks(depth_m * factor, floor)[0], before_m * factor, rtol=0.02)


def test_a_table_that_fills_the_view_is_not_taken_for_the_floor():
    floor = Floor()
    for depth_m in [view(10)] * 5 + [view(10) / 2] * 2:
        marks(depth_m, floor)
    assert floor.plane(1).height_m == pytest.approx(MOUNT_M, rel=0.02)
