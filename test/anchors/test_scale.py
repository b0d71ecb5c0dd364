import math
from dataclasses import replace

import numpy as np
import pytest
from builders import noise, streamed
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from adaptive_depth_ros import Camera, DepthEstimator
from adaptive_depth_ros.anchors.floor import Floor
from adaptive_depth_ros.anchors.steadiness import Steadier
from adaptive_depth_ros.geometry.ground import LEVEL, Mount
from adaptive_depth_ros.geometry.planes import ANY_TILT_RAD, level_plane, sampled_points
from adaptive_depth_ros.pretraining.rendering.frames import render

CAMERA = Camera.from_hfov(160, 120, 80)


def fit_ground(depth_m, camera):
    return level_plane(sampled_points(depth_m, camera), LEVEL, ANY_TILT_RAD).ground


def plane_depth(normal, distance_m):
    x, y = CAMERA.rays()
    facing = normal[0] * x + normal[1] * y + normal[2]
    return np.where(facing > 1e-3, distance_m / facing.clip(1e-3), np.inf).astype(np.float32)


@given(st.floats(0.1, 30), st.floats(-5, 40), st.floats(-15, 15))
def test_the_ground_is_found_before_a_wall(height_m, pitch_deg, roll_deg):
    turn = Rotation.from_euler("xz", (pitch_deg, roll_deg), degrees=True)
    down, ahead = turn.apply([0, 1, 0]), turn.apply([0, 0, 1])
    depth_m = np.minimum(plane_depth(down, height_m), plane_depth(ahead, 6 * height_m))
    ground = fit_ground(depth_m, CAMERA)
    assert ground.height_m == pytest.approx(height_m, rel=0.03)
    np.testing.assert_allclose(ground.down, down, atol=0.02)


def test_a_table_top_is_not_the_floor():
    down = (0, math.cos(0.4), math.sin(0.4))
    depth_m = plane_depth(down, 1.5)
    depth_m[50:, 30:130] = plane_depth(down, 0.7)[50:, 30:130]
    assert fit_ground(depth_m, CAMERA).height_m == pytest.approx(1.5, rel=0.01)


def shown(floor, depth_m, mount, scale=1, measured=False):
    """Whether the floor is seen, and what its height would multiply the depth by."""
    is_seen = floor.observe(depth_m, CAMERA, scale, mount, is_measured=measured)
    return is_seen, pytest.approx(
        np.exp(floor.innovation(scale, is_measured=measured)[0]), rel=0.01
    )


def test_facing_a_wall_or_the_sky_holds_the_last_floor_at_the_depths_own_scale():
    floor, known, wall_m = Floor(), Floor(), plane_depth((0, 0.2, 0.98), 2)
    assert (shown(floor, wall_m, Mount())[0], floor.plane(1, Mount())) == (False, None)
    assert shown(floor, plane_depth(LEVEL, 2.5), Mount(), 2)[0]
    assert shown(known, plane_depth(LEVEL, 2.5), Mount(LEVEL, 1.0), 2) == (True, 0.4)
    for depth_m in [wall_m, wall_m * np.inf] * 6:
        assert not shown(floor, depth_m, Mount())[0]
        assert floor.plane(1.4, Mount()).height_m == pytest.approx(1.75, rel=0.005)
        assert shown(known, depth_m, Mount(LEVEL, 1.0)) == (False, 0.8)


@pytest.mark.parametrize("mount", [Mount.pitched(1.35, 45), Mount(None, 1.35)])
def test_a_table_that_fills_the_view_changes_no_scale_and_the_floor_lies_beneath_it(mount):
    floor, down = Floor(), Mount.pitched(1, 45).down
    for height_m in [0.6] * 5 + [1.0]:
        assert shown(floor, plane_depth(down, height_m), mount) == (False, 1)
        found = floor.plane(1, mount)
        assert (*found.down, found.height_m) == pytest.approx((*down, 1.35), abs=0.01)


def test_a_plane_that_disagrees_with_the_mount_or_with_motion_is_no_floor():
    level, stairs_m = Mount(LEVEL, 1.0), plane_depth(Mount.pitched(1, 33).down, 1.0)
    assert shown(Floor(), stairs_m, level) == (False, 1)
    assert shown(Floor(), plane_depth(LEVEL, 1.5), level) == (True, 1 / 1.5)
    assert shown(Floor(), plane_depth(LEVEL, 1.5), level, measured=True) == (False, 1)


def test_with_no_mount_a_table_does_not_replace_the_floor():
    floor = Floor()
    for height_m in [1.0] * 5 + [0.5] * 2:
        shown(floor, plane_depth(LEVEL, height_m), Mount())
    assert floor.plane(1, Mount()).height_m == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_camera_height_sets_the_scale(estimator, method):
    frame = render(9_000_000, mount_m=1.2)
    mine = DepthEstimator(sharing=estimator, method=method, camera_height=0.6)
    depth = mine(frame.image, frame.camera)
    assert np.nanmedian(depth.metres / frame.truth_m) == pytest.approx(0.5, rel=0.2)
    assert depth.state["ground"] == 1


def test_scale_is_held_only_while_the_picture_and_the_depth_stand_still():
    steadier, image, depth_m = Steadier(), noise(), np.full((48, 64), 2, np.float32)
    assert steadier(image, depth_m) == 1
    assert steadier(image, depth_m * 1.02) * 1.02 == pytest.approx(1.001, abs=1e-4)
    assert steadier(image, depth_m * 0.9) == 1
    changed = image.copy()
    changed[:4, :4] ^= 128
    assert steadier(changed, depth_m * 0.91) == 1


def test_sensor_noise_barely_moves_the_scale(estimator, photo):
    mine, rng = DepthEstimator(sharing=estimator), np.random.default_rng(0)
    noisy = (photo.image + rng.normal(0, 2, photo.image.shape) for _ in range(12))
    frames = [replace(photo, image=one.round().clip(0, 255).astype(np.uint8)) for one in noisy]
    assert np.std([np.log(np.median(depth.metres)) for depth in streamed(mine, frames)]) < 0.005
