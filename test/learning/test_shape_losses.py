import numpy as np
import pytest
import torch
from builders import noise
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros import Camera
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.losses import patch_truth
from adaptive_depth_ros.learning.shape_losses import beside_edges, edge_loss, tilt_loss
from adaptive_depth_ros.learning.views import Variety, make_view

CAMERA = Camera.from_hfov(320, 240, 60)
COLUMNS = torch.arange(96.0).expand(1, 1, 48, -1)


def step(at, width=0.01):
    return 0.5 * torch.sigmoid((COLUMNS - at - 0.5) / width)


def test_a_sharp_edge_that_is_a_pixel_off_costs_less_than_a_soft_one_in_place():
    truth = step(40)
    exact, shifted, soft = (
        edge_loss(one, truth, truth.isfinite()).item() for one in (truth + 1, step(41), step(40, 2))
    )
    assert exact == pytest.approx(0, abs=1e-5)
    assert 0 < shifted < soft


def test_only_pixels_near_a_step_are_beside_an_edge():
    columns = beside_edges(step(20), step(70))[0, 0, 24].nonzero().flatten()
    assert {20, 21, 70, 71} <= set(columns.tolist())
    assert torch.minimum((columns - 20).abs(), (columns - 70).abs()).max() <= 8


@given(st.floats(0.3, 0.8), st.booleans())
def test_tilt_counts_a_wrong_slope_and_ripple_but_not_the_scale(slope, exact):
    wall_m = (3 / (1 + slope * CAMERA.rays()[0])).astype("f4")
    frame = Frame("", noise(0, CAMERA), CAMERA, truth_m=wall_m, exact=exact)
    truth = patch_truth(make_view(frame, (12, 16), Variety(plain=1), np.random.default_rng(0)))
    wall, ripple = truth.log_depth, 0.02 * (torch.arange(16) % 2)
    assert tilt_loss(wall + 1, truth.slopes) < 0.03
    assert tilt_loss(0 * wall, truth.slopes) > 0.2
    assert tilt_loss(wall + ripple, truth.slopes) > 0.15
