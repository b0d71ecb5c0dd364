"""The TTA paper's test-time losses. Bins lie along axis 1 of `logits`."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.networks.heads import probabilities

PAPER_TERMS = ("smoothness", "entropy", "order")


def gradient_smoothness(depth_m: Tensor, image: Tensor, *, literal: bool) -> Tensor:
    """Eq. 5 for (B, 1, H, W) depth and a (B, 3, H, W) image in 0..1.

    Unless `literal`, depth is divided by its mean, or shrinking it would lower the loss.
    """
    depth = depth_m if literal else depth_m / depth_m.mean()
    across, down = (
        (depth.diff(dim=axis).abs() * torch.exp(-image.diff(dim=axis).abs().sum(1, True))).mean()
        for axis in (3, 2)
    )
    return across + down


def ordinal_entropy(logits: Tensor, *, literal: bool) -> Tensor:
    """Eq. 6, or unless `literal` the binary entropy.

    -p log p tips at 0.37 while Eq. 4 cuts at 0.5, so the literal form pushes depth farther.
    """
    beyond = probabilities(logits)
    entropy = -beyond * functional.logsigmoid(logits)
    if not literal:
        entropy = entropy - (1 - beyond) * functional.logsigmoid(-logits)
    return entropy.sum(1).mean()


def logit_order(logits: Tensor) -> Tensor:
    """Eq. 7, as a mean over pixels. A pixel whose bins are in order counts as 0, not 0/0."""
    rises = torch.relu(probabilities(logits).diff(dim=1))
    return (rises.sum(1) / (rises > 0).sum(1).clamp(min=1)).mean()


def final_loss(
    depth_m: Tensor, logits: Tensor, image: Tensor, terms: Collection[str], *, literal: bool
) -> dict[str, Tensor]:
    """The chosen terms of Eq. 8, whose weights are all 1."""
    losses = {
        "smoothness": lambda: gradient_smoothness(depth_m, image, literal=literal),
        "entropy": lambda: ordinal_entropy(logits, literal=literal),
        "order": lambda: logit_order(logits),
    }
    return {name: loss() for name, loss in losses.items() if name in terms}
