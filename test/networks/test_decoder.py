import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros.networks import heads
from adaptive_depth_ros.networks.dinov2.decoder import UPSAMPLING, upsample
from adaptive_depth_ros.networks.dinov2.inputs import PATCH_BUDGETS, patch_grid
from adaptive_depth_ros.networks.dinov2.sharp_decoder import Planes, extremes, snapped


@given(st.floats(-4, 5.5))
def test_the_logits_that_minimise_the_ordinal_loss_decode_to_the_truth(log_depth):
    logits = torch.zeros(1, 64, 1, 1, requires_grad=True)
    heads.ordinal_loss(logits, torch.full((1, 1, 1, 1), log_depth)).backward()
    # At zero logits the gradient of the cross-entropy is 0.5 less the label.
    labels = 0.5 - logits.grad / heads.bin_width(64)
    assert heads.soft_decode(torch.logit(labels, 1e-7)).item() == pytest.approx(log_depth, abs=1e-3)


@given(st.integers(0, 99))
def test_upsampling_never_overshoots(seed):
    torch.manual_seed(seed)
    values = torch.randn(1, 1, 3, 5)
    pixels = upsample(values, 20 * torch.randn(1, 9 * UPSAMPLING**2, 3, 5))
    assert values.min() - 1e-5 <= pixels.min() <= pixels.max() <= values.max() + 1e-5


def test_upsampling_can_keep_an_edge_inside_a_cell():
    blend = torch.zeros(1, 9, UPSAMPLING, UPSAMPLING, 1, 2)
    blend[:, 4] = 15
    blend[:, 5, :, -1] = 30
    row = upsample(torch.tensor([[[[0.0, 1.0]]]]), blend.flatten(1, 3))[0, 0, 0]
    assert row.round(decimals=3).tolist() == [0, 0, 0, 1, 1, 1, 1, 1]


@given(st.floats(1, 4), st.sampled_from(list(PATCH_BUDGETS.values())))
def test_the_input_keeps_the_views_shape_and_its_budget(aspect, budget):
    rows, columns = patch_grid(aspect, budget)
    widened = min(budget * min(max(aspect * 3 / 4, 1), 2.5) ** 0.5, PATCH_BUDGETS["accurate"])
    assert 0.8 * widened < rows * columns < 1.2 * widened
    assert columns / rows == pytest.approx(aspect, rel=0.06)
    assert sorted(patch_grid(1 / aspect, budget)) == sorted((rows, columns))


@given(st.floats(-2, 2), st.floats(-2, 2), st.integers(0, 99))
def test_planes_keep_a_slope_and_lose_its_noise(down, across, seed):
    torch.manual_seed(seed)
    planes, grid = Planes(8), torch.randn(1, 9, 12, 8)
    planes.slopes.bias.data[:2] = torch.tensor([down, across])
    flat = 0.05 * (down * torch.arange(9.0)[:, None] + across * torch.arange(12.0))[None, None]
    torch.testing.assert_close(planes(grid, flat), flat)
    assert (planes(grid, flat + 0.1 * torch.randn_like(flat)) - flat).std() < 0.06


def test_a_cell_on_a_ramp_can_take_either_side():
    ramp = torch.tensor([[[[0, 0.3, 1]]]])
    for logits, wanted in (([20.0, -20], 0), ([-20.0, 20], 1), ([-20.0, -20], 0.3)):
        result = snapped(ramp, extremes(ramp, 3), torch.tensor(logits).view(1, 2, 1, 1))
        assert result[0, 0, 0, 1].item() == pytest.approx(wanted, abs=1e-4)
