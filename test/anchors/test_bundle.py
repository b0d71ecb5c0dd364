import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros.anchors.bundle import adjust
from adaptive_depth_ros.anchors.matching import Matches, warp_map
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import (
    displacement,
    interpolate,
    pose_matrix,
    pose_values,
    relative,
)

seeds = st.integers(0, 10**6)


def some_pose(rng, turn_rad=0.05):
    shift = rng.normal(size=3)
    return displacement(rng.normal(0, turn_rad, 3), 0.3 * shift / np.linalg.norm(shift))


@given(seeds)
def test_the_pose_and_the_shape_come_out_despite_a_wrong_network_and_outliers(seed):
    rng = np.random.default_rng(seed)
    rays, depth_m = (
        np.r_[rng.uniform(-0.6, 0.6, (2, 200)), np.ones((1, 200))],
        rng.uniform(2, 9, 200),
    )
    pose, errors = some_pose(rng), rng.normal(0, 0.08, 200)
    moved = pose[:3, :3] @ (rays * depth_m) + pose[:3, 3:]
    seen = moved[:2] / moved[2]
    seen[:, :20] += rng.normal(0, 0.03, (2, 20))
    matches = Matches(seen, np.outer([3000, 0, 3000], np.ones(200)))
    found = adjust(
        rays, np.exp(errors) / depth_m, [matches], [some_pose(rng, 0.01) @ pose], [None], 15
    )
    gauge = np.linalg.norm(found.poses[0][:3, 3]) / 0.3
    np.testing.assert_allclose(found.poses[0][:3, :3], pose[:3, :3], atol=1e-3)
    np.testing.assert_allclose(found.poses[0][:3, 3] / gauge, pose[:3, 3], atol=0.01)
    assert abs(gauge - 1) < 0.04
    assert np.median(abs(np.log(found.ratios[20:] * gauge) + errors[20:])) < 0.01


@given(seeds)
def test_the_warp_of_a_wall_is_its_projection(seed):
    pose, camera = some_pose(np.random.default_rng(seed)), Camera(80, 60, 70, 72, 38, 31)
    other = Camera(80, 60, 66, 66, 41, 28)
    points_m = camera.unproject(np.full((60, 80), 4, np.float32)) @ pose[:3, :3].T + pose[:3, 3]
    expected = (points_m @ other.matrix.T)[..., :2] / points_m[..., 2:]
    warp = warp_map(camera, np.full((15, 20), 0.25, np.float32), other, pose)
    np.testing.assert_allclose(warp[2:-2, 2:-2], expected[2:-2, 2:-2], atol=0.05)


@given(seeds)
def test_poses_survive_their_values_and_their_halves(seed):
    rng = np.random.default_rng(seed)
    first, second = some_pose(rng, 1), some_pose(rng, 1)
    np.testing.assert_allclose(pose_matrix(pose_values(first)), first, atol=1e-9)
    middle = interpolate(first, second, 0.5)
    np.testing.assert_allclose(interpolate(first, middle, 2), second, atol=1e-6)
    np.testing.assert_allclose(
        relative(first, middle)[:3, :3], relative(middle, second)[:3, :3], atol=1e-6
    )
