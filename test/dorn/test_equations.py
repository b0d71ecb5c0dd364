import math

import pytest
import torch

from adaptive_depth_ros.dorn.losses import (
    final_loss,
    gradient_smoothness,
    logit_order,
    ordinal_entropy,
)
from adaptive_depth_ros.networks.heads import bin_loss, count_votes, probabilities


def logits_of(*pixels):
    """(1, K, N) from each pixel's probabilities."""
    return torch.logit(torch.tensor(pixels, dtype=torch.float64)).T[None]


def test_eq_3_one_logit_is_the_papers_two():
    even, odd = 0.3, 1.7
    expected = math.exp(odd) / (math.exp(odd) + math.exp(even))
    assert probabilities(torch.tensor(odd - even)).item() == pytest.approx(expected)


def test_eq_4_counts_bins_at_or_over_one_half():
    logits = logits_of([0.9, 0.5, 0.4, 0.7], [0.2, 0.1, 0.1, 0.1])
    assert count_votes(logits, hard=True).flatten().tolist() == [3, 0]
    assert count_votes(logits, hard=False).flatten().tolist() == pytest.approx([2.5, 0.5])


def test_the_ordinal_loss_labels_the_share_of_each_bin():
    loss = bin_loss(logits_of([0.8, 0.6, 0.1])[..., None], torch.tensor([[[[1.25]]]]).double())
    expected = -math.log(0.8) - (0.25 * math.log(0.6) + 0.75 * math.log(0.4)) - math.log(0.9)
    assert loss.item() == pytest.approx(expected)


def test_eq_5_forgives_a_step_at_an_edge():
    depth_m, image = torch.tensor([[[[1.0, 3.0], [2.0, 6.0]]]]), torch.zeros(1, 3, 2, 2)
    image[..., 1] = 0.5
    expected = (2 + 4) / 2 * math.exp(-1.5) + (1 + 3) / 2
    assert gradient_smoothness(depth_m, image, literal=True).item() == pytest.approx(expected)
    for scale in (1, 0.1):
        normalised = gradient_smoothness(depth_m * scale, image, literal=False)
        assert normalised.item() == pytest.approx(expected / 3)


def test_eq_6_and_the_binary_entropy():
    logits = logits_of([0.8, 0.5], [0.5, 0.5])
    literal = -(0.8 * math.log(0.8) + 1.5 * math.log(0.5)) / 2
    rest = -(0.2 * math.log(0.2) + 1.5 * math.log(0.5)) / 2
    assert ordinal_entropy(logits, literal=True).item() == pytest.approx(literal)
    assert ordinal_entropy(logits, literal=False).item() == pytest.approx(literal + rest)


@pytest.mark.parametrize(("literal", "direction"), [(True, -1), (False, 1)])
def test_only_the_literal_entropy_pushes_a_bin_across_the_cut(literal, direction):
    logits = logits_of([0.45]).requires_grad_()
    ordinal_entropy(logits, literal=literal).backward()
    assert logits.grad.sign().item() == direction


def test_eq_7_is_the_mean_rise_and_zero_when_in_order():
    muddled, ordered = [0.9, 0.3, 0.5, 0.2, 0.6], [0.9, 0.8, 0.5, 0.2, 0.1]
    assert logit_order(logits_of(muddled)).item() == pytest.approx((0.2 + 0.4) / 2)
    assert logit_order(logits_of(muddled, ordered)).item() == pytest.approx(0.15)
    assert logit_order(logits_of(ordered)).item() == 0


def test_eq_8_has_the_chosen_terms_and_survives_certain_bins():
    logits = torch.tensor([[[200.0], [-200.0]]], requires_grad=True)
    flat = (torch.ones(1, 1, 2, 2), logits, torch.zeros(1, 3, 2, 2))
    terms = final_loss(*flat, ("entropy", "order"), literal=False)
    assert terms == {"entropy": 0, "order": 0}
    sum(terms.values()).backward()
    assert logits.grad.isfinite().all()
