import numpy as np
import pytest

from adaptive_depth_ros import Camera
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.pretraining.rendering.raycast import Boxes, cast
from adaptive_depth_ros.pretraining.rendering.scene import UPRIGHT, Material, Solid
from adaptive_depth_ros.pretraining.rendering.viewpoints import camera_pose
from adaptive_depth_ros.recordings.folder import FrameFolder

LEVEL = camera_pose((0, 0, 1), (0, 0, 0))


def depth_of(shape, centre, size):
    solid = Solid(shape, centre, size, UPRIGHT, Material((1, 1, 1)))
    return cast(Boxes([solid]), Camera(65, 65, 50, 50, 32, 32), LEVEL).depth_m


@pytest.mark.parametrize("shape", ["box", "cushion", "ball", "post", "wheel"])
def test_each_shape_is_hit_at_its_near_side(shape):
    depth_m = depth_of(shape, (0, 5, 1), (2, 2, 2))
    assert depth_m[32, 32] == pytest.approx(4)
    assert np.isinf(depth_m[0, 0])


def test_ground_that_passes_under_the_camera_has_exact_depth():
    np.testing.assert_allclose(
        depth_of("box", (0, 0, -0.5), (500, 500, 1))[33:, 5], 50 / np.arange(1, 33), rtol=1e-5
    )


def test_a_seed_fixes_the_frame_and_a_room_has_no_sky():
    np.testing.assert_array_equal(render(4).image, render(4).image)
    assert render(4).sky.any()
    assert not render(5).sky.any()


@pytest.mark.parametrize(("scenes", "seeds"), [("streets", [2, 4]), ("rooms", [1, 3])])
def test_one_kind_of_scene_for_one_camera(cli, tmp_path, scenes, seeds):
    options = ("--scenes", scenes, "--first-seed", 1, "--frames", 2, "--camera", 96, 48, 90)
    cli("render", "--out", tmp_path / "out", *options)
    frames = list(FrameFolder(tmp_path / "out"))
    assert [int(frame.name) for frame in frames] == seeds
    assert (frames[0].camera.size, frames[0].camera.fx) == ((96, 48), pytest.approx(48))
    assert "allowed" in cli("render", "--out", tmp_path / "no", "--camera", 0, 48, 90, fails=True)
