"""Muon (Jordan et al.): momentum whose update is made orthogonal.

A frame's scale error moves all of its patches together, and that one direction dominates the
gradient. Under AdamW it drowns the directions that carry shape. Here each direction counts alike.
torch's own Muon insists on bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from adaptive_depth_ros.networks.devices import mixed_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_STEP_RMS = 0.4
"""Of each weight's change, in learning rates."""


def suits_muon(parameter: Tensor) -> bool:
    """Whether this is the weight of a hidden linear or convolution layer."""
    return parameter.ndim in (2, 4) and min(parameter.flatten(1).shape) >= 32


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all of its singular values brought near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    with mixed_precision(matrix.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.T if tall else x).float()


class Muon(torch.optim.Optimizer):
    """Takes parameter groups with `lr` and `weight_decay`, as AdamW does."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient."""
        for group in self.param_groups:
            for weight in (p for p in group["params"] if p.grad is not None):
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalised(weight.grad.lerp(velocity, _MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    update.reshape(weight.shape),
                    alpha=group["lr"] * _STEP_RMS * max(update.shape) ** 0.5,
                )
