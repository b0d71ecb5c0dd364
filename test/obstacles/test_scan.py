import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import BODY, BOX, MOUNT_M, lens, marks, scan, sight, view

from adaptive_depth_ros.geometry.ground import Ground, Mount
from adaptive_depth_ros.geometry.poses import body_from_optical, moved
from adaptive_depth_ros.obstacles.surroundings import Surroundings


@given(st.floats(-5, 40))
def test_a_box_is_marked_where_it_stands_whatever_the_tilt(pitch_deg):
    ahead_m, left_m = marks(scan(*view(lens(pitch_deg=pitch_deg), [(1.2, *BOX[1:])])))
    np.testing.assert_allclose(ahead_m * math.cos(math.radians(pitch_deg)), 1.2, atol=0.04)
    assert (left_m.min(), left_m.max()) == pytest.approx((0.2, 0.5), abs=0.05)


@given(st.integers(0, 3))
def test_a_turned_camera_gives_the_same_scan(turns):
    frame, depth = view(lens(pitch_deg=10))
    seen = sight(replace(frame, camera=depth.camera.turned(turns)), depth.turned(turns))
    beams = seen.within("", body_from_optical(-turns)).scan()
    np.testing.assert_allclose(marks(beams), marks(scan(frame, depth)), atol=0.02)


def test_floor_and_what_hangs_high_are_clear_and_a_mask_is_unknown():
    frame, depth = view(lens(), [(3, (-1, 1), (2.1, 3))])
    depth.metres[:, :40] = np.nan
    ranges_m = scan(frame, depth).ranges_m
    assert np.isposinf(ranges_m[:70]).all()
    assert np.isnan(ranges_m[-5:]).all()
    assert np.nanmin(scan(frame, depth, scan_top=2.5).ranges_m) == pytest.approx(3, abs=0.05)


def test_a_mask_along_the_bottom_only_lengthens_the_blind_zone():
    frame, depth = view(lens(), [])
    before = scan(frame, depth)
    depth.metres[190:] = np.nan
    after = scan(frame, depth)
    assert np.isposinf(after.ranges_m).all()
    assert after.least_m == after.blind_m == pytest.approx(before.blind_m * 120 / 70, rel=0.05)


@pytest.mark.parametrize("rows", [np.s_[200:], np.s_[150:170], np.s_[60:100]])
def test_nothing_is_clear_behind_a_cover_and_a_mark_beyond_it_is_only_in_the_cloud(rows):
    (covered := np.zeros((240, 320), bool))[rows, :150] = True
    frame, depth = view(
        lens(), [(3, (0.5, 1), (0, 0.4)), (0.7, (0.4, 0.5), (0, 1))], covered=covered
    )
    depth.metres[covered] = np.nan
    ranges_m = scan(frame, depth).ranges_m
    assert (np.isnan(ranges_m[45:]).all(), np.isposinf(ranges_m[:40]).all()) == (True, True)
    np.testing.assert_allclose(sight(frame, depth).in_own_frame().points()[:, 2].max(), 3, atol=0.1)


def test_no_beam_is_clear_if_the_floor_comes_into_view_beyond_its_reach():
    shown = view(lens(pitch_deg=-15, height_m=1.7), [(3, (0, 1), (0, 1.8))])
    near, far = scan(*shown), scan(*shown, scan_range=20)
    assert not np.isinf(near.ranges_m).any()
    assert near.least_m < np.nanmin(near.ranges_m) < 3.2
    assert (np.isinf(far.ranges_m).any(), far.blind_m > 5.5) == (True, True)


def test_a_camera_that_looks_down_reaches_only_as_far_as_it_sees():
    beams = scan(*view(lens(pitch_deg=50), []))
    assert np.isposinf(beams.ranges_m[20:60]).all()
    assert 1 < beams.reach_m * math.cos(math.radians(50)) < MOUNT_M / math.tan(math.radians(17.8))


def test_marks_lie_at_the_near_end_of_their_uncertainty():
    ahead_m = marks(scan(*view(lens(), coarse_error=np.full((1, 1), 0.08, "f4"))))[0]
    np.testing.assert_allclose(ahead_m, 1.5 * math.exp(-0.08), atol=0.02)


@pytest.mark.parametrize("factor", [0.7, 1.4])
def test_a_box_is_never_marked_too_far_when_all_depth_is_off(factor):
    frame, depth = view(lens(pitch_deg=10))
    floor = depth.floor._replace(height_m=factor * MOUNT_M)
    ahead_m = marks(scan(frame, replace(depth, metres=factor * depth.metres, floor=floor)))[0]
    np.testing.assert_allclose(ahead_m, 1.52 * min(factor, 1), atol=0.04)


def with_corners(depth):
    y, x = np.mgrid[130:240:8, 4:320:16].reshape(2, -1)
    return replace(depth, corners=np.c_[depth.camera.places(np.c_[x, y]), depth.metres[y, x]])


def test_a_drop_is_marked_before_its_edge_but_a_bend_that_corners_deny_is_not():
    frame, depth = view(lens(), [], drop_at_m=1.5)
    ahead_m = marks(scan(frame, with_corners(depth)))[0]
    assert len(ahead_m) == 80
    assert 1.2 < ahead_m.min() <= ahead_m.max() <= 1.5
    level = with_corners(view(lens(), [])[1])
    bent = replace(level, metres=0.6 * level.metres + 0.4 * depth.metres)
    assert np.isposinf(scan(frame, bent).ranges_m).all()


def test_a_slope_is_floor():
    frame, depth = view(lens(), [], slope=0.08)
    down = np.array([0, 1, 0.08], "f4") / math.hypot(1, 0.08)
    sloped = replace(with_corners(depth), floor=Ground(down, MOUNT_M * down[1]))
    assert np.isposinf(scan(frame, sloped).ranges_m).all()


def test_with_no_floor_everything_is_marked_and_nothing_is_clear():
    seen = sight(*view(lens(), [], floor=None, mount=Mount()))
    assert "no floor has been seen" in seen.problem
    np.testing.assert_allclose(marks(seen.within("", BODY).scan())[0], 0.85, atol=0.06)


def test_a_low_obstacle_stays_marked_in_the_blind_zone_until_a_reset():
    around, box = Surroundings([""]), [(1.5, (-0.1, 0.1), (0, 0.15))]
    for number, x in enumerate([*np.arange(0, 1.25, 0.05), *[1.2] * 8]):
        frame, depth = view(lens(x), box, at_s=number / 2)
        seen = sight(frame, depth, around)
        nearest_m = marks(seen.within("", BODY).scan())[0].min()
        assert nearest_m == pytest.approx(1.5 - x, abs=0.05)
    assert np.isposinf(scan(frame, depth).ranges_m).all()
    assert moved(lens(1.2), seen.in_own_frame().points())[:, 0] == pytest.approx(1.5, abs=0.05)
    around.reset()
    assert not len(sight(frame, depth, around).sector.marks_m)


def test_a_fast_car_keeps_an_obstacle_that_leaves_the_view_between_two_frames():
    around, box = Surroundings([""]), [(9.0, (-0.4, 0.4), (0, 0.4))]
    for x in (0, 1.5, 3, 4.5, 6):
        shown = view(lens(x, pitch_deg=-15, height_m=1.7), box, at_s=x / 10)
        ahead_m = marks(sight(*shown, around, scan_range=20).within("", BODY).scan())[0]
        np.testing.assert_allclose(ahead_m * math.cos(math.radians(15)), 9 - x, atol=0.1)
    assert len(ahead_m) >= 10


@pytest.mark.parametrize(("tall", "step_m"), [(0.2, 0), (1.7, 0.05)])
def test_what_walks_away_is_not_remembered(tall, step_m):
    around = Surroundings([""])
    for number in range(4):
        plates = [(0.6, (-0.1, 0.1), (0, tall))] * (number < 3)
        seen = sight(*view(lens(number * step_m), plates, at_s=number / 5), around)
        assert bool(len(seen.sector.marks_m)) == (number < 3)
