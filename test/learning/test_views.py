import numpy as np
import pytest
from builders import noise
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros import Camera
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.validation import hold_back, hold_back_scenes
from adaptive_depth_ros.learning.views import Variety, make_view

CAMERA = Camera(320, 240, 260, 250, 150, 125)


@given(st.integers(0, 999), st.sampled_from([(6, 8), (4, 13), (8, 6)]))
def test_every_view_keeps_a_surfaces_distance_from_the_camera(seed, grid):
    on_sphere_m = (7 / np.sqrt((CAMERA.rays() ** 2).sum(0) + 1)).astype("f4")
    view = make_view(
        Frame("", noise(0, CAMERA), CAMERA, truth_m=on_sphere_m),
        grid,
        Variety(stretch=0),
        np.random.default_rng(seed),
    )
    depth_m = (view.log_depth + view.log_focal).exp()[0, 0, 8::16, 8::16].numpy()
    range_m = depth_m * np.sqrt((view.rays[0, :2].numpy() ** 2).sum(0) + 1)
    assert np.nanmax(abs(range_m - 7)) < 0.04


@given(st.integers(0, 999))
def test_labels_stay_on_their_pixels(seed):
    near = np.zeros((240, 320), bool)
    near[80:, :170] = True
    frame = Frame(
        "",
        np.uint8(near[..., None] * [255] * 1).repeat(3, 2),
        CAMERA,
        truth_m=np.float32(np.where(near, 1, 100)),
    )
    view = make_view(frame, (6, 8), Variety(), np.random.default_rng(seed))
    log_depth, bright = view.log_depth[0, 0, 4::8, 4::8], view.image[0, 0, 3::7, 3::7] > 127
    assert ((log_depth < 2.5) == bright)[log_depth.isfinite()].float().mean() > 0.93


@pytest.mark.parametrize("count", [15, 100, 613])
def test_held_back_stretches_are_apart_from_training_and_each_other(count):
    train, held = hold_back([None] * count, 0.12, gap=1)
    assert min(abs(a - b) for a in train.indices for b in held.indices) == 2
    assert (np.diff(held.indices) > 1).sum() == 2


def test_a_scene_is_held_back_whole():
    scenes = [f"scene {number % 30}" for number in range(300)]
    train, held = ({scenes[i] for i in part.indices} for part in hold_back_scenes(scenes, scenes))
    assert (len(train), len(held)) == (27, 3)


@given(st.integers(0, 999))
def test_a_close_view_is_of_the_same_lens_within_reach(seed):
    frame = Frame("", noise(0, CAMERA), CAMERA, truth_m=np.full((240, 320), 1.3, "f4"))
    view = make_view(frame, (6, 8), Variety(close=1), np.random.default_rng(seed))
    assert 0.08 < (view.log_depth + view.log_focal).exp().nanmedian() < 0.6
    assert view.rays[0, 0].max() - view.rays[0, 0].min() > 0.9


@given(st.integers(0, 999))
def test_a_long_lens_is_not_magnified_past_what_a_camera_can_be(seed):
    camera = Camera.from_hfov(320, 240, 8)
    frame = Frame("", noise(0, camera), camera, truth_m=np.full((240, 320), 1.3, "f4"))
    view = make_view(frame, (8, 4), Variety(close=1), np.random.default_rng(seed))
    assert view.log_depth.isfinite().any()
