"""What the DSSP paper minimises. A `gap` is predicted less true log depth, (B, 1, H, W)."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.networks.prompts import Prompts

ALPHA = 10.0
"""The factor of Eq. 17."""
_LEAST_SCALE = 0.05
"""Eq. 13 ends in a ReLU, which passes no gradient to a scale of 0 or less."""


def frame_means(values: Tensor, known: Tensor) -> Tensor:
    """Each frame's mean over its known pixels, (B, 1, 1, 1); 0 if it has none."""
    total = (values * known).sum((1, 2, 3), keepdim=True)
    return total / known.sum((1, 2, 3), keepdim=True).clamp(min=1)


def alignment_loss(shared: Tensor, previous: Tensor) -> Tensor:
    """Eq. 7, as a mean over tokens: the shared prompt stays near the last domain's."""
    distance = 1 - functional.cosine_similarity(shared, previous, dim=-1)
    return distance.sum() / max(distance.numel(), 1)


def orthogonality_loss(shared: Tensor, specific: Tensor) -> Tensor:
    """Eq. 8, squared: the signed cosine would be least for opposite, not orthogonal, prompts."""
    overlap = functional.cosine_similarity(shared, specific, dim=-1).square()
    return overlap.sum() / max(overlap.numel(), 1)


def fit_scale_and_shift(relative: Floats, true: Floats) -> tuple[float, float] | None:
    """Eq. 12's w and b by least squares; None if the relative depths do not vary."""
    if not len(true) or not np.ptp(relative) > 0:
        return None
    scale = max(float(np.polyfit(relative, true, 1)[0]), _LEAST_SCALE)
    return scale, float(np.mean(true - scale * relative))


def scale_invariant_loss(gap: Tensor, known: Tensor, variance_focus: float) -> Tensor:
    """Eq. 17 over alpha; `variance_focus` is its lambda."""
    spread = frame_means(gap.square(), known) - variance_focus * frame_means(gap, known).square()
    return (spread.clamp(min=0) + 1e-8).sqrt().mean()


def overall_loss(
    depth_loss: Tensor, prompts: Prompts, previous: Tensor, beta: float, gamma: float
) -> Tensor:
    """Eq. 18 over alpha, as `depth_loss` is. `previous` is the last domain's shared prompt."""
    orthogonality = orthogonality_loss(prompts.shared, prompts.specific)
    alignment = alignment_loss(prompts.shared, previous)
    return depth_loss + (beta * orthogonality + gamma * alignment) / ALPHA
