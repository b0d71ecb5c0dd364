"""Gradient steps on the paper's losses, on a throwaway copy of the decoder's last layers."""

import copy
from collections.abc import Collection

import torch
from torch import nn

from adaptive_depth_ros.dorn.losses import final_loss
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.networks.dinov2.inputs import image_tensor
from adaptive_depth_ros.networks.protocol import Pass

_CELLS_SAMPLED = 1024


class Descent:
    """Holds the adapted `layers` and their optimiser."""

    def __init__(
        self, source: nn.Module, terms: Collection[str], rate: float, *, literal: bool
    ) -> None:
        self.layers, self._terms, self._literal = copy.deepcopy(source), terms, literal
        self._weights = [p for p in self.layers.parameters() if p.requires_grad]
        self._origins = [weight.detach().clone() for weight in self._weights]
        self._size = nn.utils.get_total_norm(self._origins)
        self._optimiser = torch.optim.Adam(self._weights, rate, fused=True)

    @property
    def drift(self) -> float:
        """The distance from the source weights, as a share of their norm."""
        moves = [
            w.detach() - origin for w, origin in zip(self._weights, self._origins, strict=True)
        ]
        return float(nn.utils.get_total_norm(moves) / self._size)

    @torch.enable_grad()
    def step(self, one: Pass, image: Pixels) -> dict[str, float] | None:
        """Descend Eq. 8 once, and return its terms. If they are not finite, change nothing."""
        depth_m, logits = one.heads(self.layers, _CELLS_SAMPLED)
        small = image_tensor(image, depth_m.shape[3], depth_m.shape[2], depth_m.device)
        terms = final_loss(depth_m, logits, small, self._terms, literal=self._literal)
        values = torch.stack(list(terms.values()))
        self._optimiser.zero_grad()
        values.sum().backward()
        slope = nn.utils.get_total_norm([w.grad for w in self._weights if w.grad is not None])
        if not (values.sum() + slope).isfinite():
            return None
        self._optimiser.step()
        return dict(zip(terms, values.tolist(), strict=True))

    @torch.no_grad()
    def retreat(self, kept: float) -> None:
        """Keep only this share of the way from the source weights."""
        for weight, origin in zip(self._weights, self._origins, strict=True):
            weight.copy_(origin.lerp(weight, kept))

    def reset(self) -> None:
        """Return to the source weights, and to an optimiser that has seen nothing."""
        self.retreat(0)
        self._optimiser.state.clear()
