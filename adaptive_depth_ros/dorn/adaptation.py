"""Descend the paper's losses on a copy of the last layers, under a guard.

The guard keeps adaptation without labels near the frozen network. It decides by arithmetic and not
by branches, so that a GPU is waited for once a frame.
"""

import math
from collections import Counter

import torch
from torch import Tensor, nn

from adaptive_depth_ros.dorn.losses import PAPER_TERMS, final_loss
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_unchanged, planes, thumbnail
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Prediction
from adaptive_depth_ros.settings import Settings

MOST_DRIFT = 0.02
"""Of the adapted weights, as a share of their norm."""
MOST_DIVERGENCE = 0.0075
"""In log depth."""
_ROLLED_BACK_TO = 0.8
"""Of MOST_DIVERGENCE. A full reset would give up what was gained, over and over."""
_DARK_BELOW = 12.0
"""Grey levels. In a darker picture, noise is what would be learned."""
_CELLS_SAMPLED = 1024


def divergence(adapted: Tensor, frozen: Tensor) -> Tensor:
    """How far two maps of log depth differ: in the mean cell, hence in scale, or in spread."""
    return torch.maximum((adapted - frozen).abs().mean(), (adapted.std() - frozen.std()).abs())


class Adaptation:
    """The adapted `layers` of one domain, and their optimiser. `counts` are the stream's."""

    def __init__(self, layers: LastLayers, settings: Settings, counts: Counter[str]) -> None:
        self.layers, self._settings, self._counts = layers, settings, counts
        self._terms = [term for term in PAPER_TERMS if term in settings.adapt_terms]
        self._guarded = settings.adapt_preset == "guarded"
        self._weights = [weight for weight in layers.parameters() if weight.requires_grad]
        self._sources = [weight.detach().clone() for weight in self._weights]
        self._norm = nn.utils.get_total_norm(self._sources)
        self._optimiser = torch.optim.Adam(self._weights, settings.adapt_rate, fused=True)
        self._updated_on: Floats | None = None

    @torch.no_grad()
    def __call__(
        self, prediction: Prediction, image: Pixels, *, frozen: bool
    ) -> tuple[Tensor, dict[str, float]]:
        """Each cell's log depth after the update, with the losses and the drift."""
        steps = 0 if frozen else self._steps_on(image)
        updates, losses = self._norm.new_zeros(()), self._norm.new_zeros(0)
        for _ in range(steps):
            losses, is_finite = self._descend(prediction, image)
            updates += is_finite
        if self._guarded and steps:
            self._retreat(MOST_DRIFT / self._drift())
        log_depth, kept = self._guarded_depth(prediction)
        if self._guarded and not frozen:
            self._retreat(kept)
        done, share, drift, *terms = torch.hstack([updates, kept, self._drift(), losses]).tolist()
        rolled_back = share < 1 and not frozen
        self._counts.update(updates=int(done), skips=steps - int(done), rollbacks=int(rolled_back))
        return log_depth, dict(zip(self._terms, terms, strict=False), drift=drift)

    def _steps_on(self, image: Pixels) -> int:
        small, offline = thumbnail(image), self._settings.adapt == "offline"
        if offline:
            self._retreat(self._norm.new_zeros(()))
            self._optimiser.state.clear()
        repeated = not offline and is_unchanged(small, self._updated_on)
        if self._guarded and (repeated or small.mean() < _DARK_BELOW):
            self._counts["skips"] += 1
            return 0
        self._updated_on = small
        return self._settings.adapt_steps if offline else 1

    @torch.enable_grad()
    def _descend(self, prediction: Prediction, pixels: Pixels) -> tuple[Tensor, Tensor]:
        """One step on Eq. 8: its terms, and whether they and the gradient were finite."""
        height, width = prediction.log_depth.shape
        # An odd stride meets every column, and every phase of the upsampling.
        cells = slice(None, None, max(height * width // _CELLS_SAMPLED, 1) | 1)
        depth, logits = self.layers(prediction.features, cells)
        depth_m = depth * math.exp(prediction.log_unit)
        image = torch.from_numpy(planes(pixels, width, height)).to(depth.device)
        literal = self._settings.adapt_preset == "paper"
        terms = final_loss(depth_m, logits, image, self._terms, literal=literal)
        losses = torch.stack(list(terms.values()))
        self._optimiser.zero_grad()
        losses.sum().backward()
        slope = nn.utils.get_total_norm([w.grad for w in self._weights if w.grad is not None])
        is_finite = (losses.sum() + slope).isfinite()
        # GradScaler's way of making a fused optimiser skip a step.
        self._optimiser.found_inf = 1 - is_finite.float()  # type: ignore[attr-defined]
        self._optimiser.step()
        return losses.detach(), is_finite

    def _guarded_depth(self, prediction: Prediction) -> tuple[Tensor, Tensor]:
        """Log depth, and the share of the way from the frozen layers' that it keeps."""
        log_depth = self.layers.log_depth(prediction.features) + prediction.log_unit
        if not self._guarded:
            return log_depth, self._norm.new_ones(())
        excess = divergence(log_depth, prediction.log_depth) / MOST_DIVERGENCE
        kept = torch.where(excess <= 1, 1, (_ROLLED_BACK_TO / excess).nan_to_num())
        change = (log_depth - prediction.log_depth).nan_to_num(0, 0, 0)
        return prediction.log_depth + kept * change, kept

    def _drift(self) -> Tensor:
        moves = [w - source for w, source in zip(self._weights, self._sources, strict=True)]
        return nn.utils.get_total_norm(moves) / self._norm

    def _retreat(self, kept: Tensor) -> None:
        """Keep at most this share of the way from the source weights."""
        kept = kept.clamp(max=1)
        for weight, source in zip(self._weights, self._sources, strict=True):
            torch.lerp(source, weight, kept, out=weight)
