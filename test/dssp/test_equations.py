import math

import numpy as np
import pytest
import torch
from builders import small_domain

from adaptive_depth_ros.dssp.literal import domain_identity, with_newest_shared_prompt
from adaptive_depth_ros.dssp.losses import (
    ALPHA,
    alignment_loss,
    fit_scale_and_shift,
    orthogonality_loss,
    overall_loss,
    scale_invariant_loss,
)
from adaptive_depth_ros.networks.heads import ScaleShiftAdapter
from adaptive_depth_ros.networks.prompts import Prompts

EAST, NORTH, WEST, NORTH_EAST = [2.0, 0.0], [0.0, 3.0], [-1.0, 0.0], [1.0, 1.0]


def test_eq_7_is_the_mean_cosine_distance():
    assert alignment_loss(
        torch.tensor([EAST] * 3), torch.tensor([EAST, NORTH, WEST])
    ) == pytest.approx((0 + 1 + 2) / 3)


def test_eq_8_is_least_for_orthogonal_prompts():
    losses = [
        float(orthogonality_loss(torch.tensor([EAST]), torch.tensor([other])))
        for other in (NORTH, NORTH_EAST, WEST)
    ]
    assert losses == pytest.approx([0, 0.5, 1])


def test_eq_13_to_15():
    adapter, relative = ScaleShiftAdapter(), torch.tensor([[[[-1.0, 2.0]]]])
    adapter.start_as(1.5, 0.25)
    assert adapter(relative).flatten().tolist() == [-1.25, 3.25]
    for parameter in adapter.parameters():
        torch.nn.init.constant_(parameter, 0.25)
    # Each of 16 hidden units is relu(0.25 x + 0.25): scale and shift are 0.25 at -1, 3.25 at 2.
    assert adapter(relative).flatten().tolist() == [0, 9.75]


def test_eq_17_leaves_out_unknown_pixels():
    gap, known = torch.tensor([[[[0.1, 0.3, 9.0]]]]), torch.tensor([[[[True, True, False]]]])
    assert scale_invariant_loss(gap, known, 0.15) == pytest.approx(math.sqrt(0.05 - 0.15 * 0.04))


def test_eq_19_takes_the_largest_inner_product():
    prompts = [torch.tensor([[WEST, NORTH]]), torch.tensor([[EAST, NORTH_EAST]])]
    assert [domain_identity(torch.tensor([seen]), prompts) for seen in (EAST, NORTH)] == [1, 0]


def test_the_papers_shared_prompt_moves_under_old_domains():
    old, new = small_domain("old", 1), small_domain("new", 2)
    new.about["learned_at"] = "2027"
    moved = with_newest_shared_prompt({"new": new, "old": old})["old"].tensors
    assert torch.equal(moved["prompts.shared"], new.tensors["prompts.shared"])
    assert torch.equal(moved["prompts.specific"], old.tensors["prompts.specific"])


def test_eq_12_is_a_line_that_never_falls():
    relative = np.float32([0, 1, 2])
    assert fit_scale_and_shift(relative, 3 * relative - 1) == pytest.approx((3, -1))
    assert fit_scale_and_shift(relative, 1 - relative) == pytest.approx((0.05, -0.05))
    assert fit_scale_and_shift(0 * relative, relative) is None


def test_eq_18_weighs_both_prompt_losses():
    prompts = Prompts(1, 1, 2)
    prompts.load_state_dict(
        {"shared": torch.tensor([[EAST]]), "specific": torch.tensor([[NORTH_EAST]])}
    )
    loss = overall_loss(torch.tensor(0.3), prompts, torch.tensor([[WEST]]), beta=1, gamma=10)
    assert loss.item() * ALPHA == pytest.approx(3 + 0.5 + 10 * 2)
