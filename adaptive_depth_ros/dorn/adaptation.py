"""Descend the paper's losses on a copy of the last layers, under a guard.

The guard keeps adaptation without labels near the frozen network. It decides by arithmetic and not
by branches, so that a GPU runs a whole update as one graph.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor, nn

from adaptive_depth_ros.dorn.losses import PAPER_TERMS, final_loss
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_unchanged, shrink, thumbnail
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.launching import replayed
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
        self._optimiser = torch.optim.Adam(
            self._weights, settings.adapt_rate, fused=True, capturable=self._norm.is_cuda
        )
        self._replayed = lru_cache(4)(
            lambda _size, *rules: replayed(partial(self._update, *rules), self._norm.device)
        )
        self._updated_on: Floats | None = None

    @torch.no_grad()
    def __call__(
        self, prediction: Prediction, image: Pixels, *, frozen: bool
    ) -> tuple[Tensor, dict[str, float]]:
        """Each cell's log depth after the update, with the losses and the drift."""
        steps, size = 0 if frozen else self._steps_on(image), prediction.log_depth.shape
        update = self._replayed(size, steps, frozen, prediction.log_unit)
        small = torch.from_numpy(shrink(image, size[1], size[0]))
        source = prediction.log_depth - prediction.log_shift
        log_depth, figures = update(small, source, *prediction.features)
        updates, kept, drift, *losses = figures.tolist()
        rolled_back = kept < 1 and not frozen
        self._counts.update(
            updates=int(updates), skips=steps - int(updates), rollbacks=int(rolled_back)
        )
        named = dict(zip(self._terms, losses, strict=False), drift=drift)
        return log_depth + prediction.log_shift, named

    def _update(
        self,
        steps: int,
        frozen: bool,
        log_unit: float,
        pixels: Tensor,
        source: Tensor,
        *features: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Log depth; and the updates made, the share kept, the drift and the losses."""
        updates, kept = self._norm.new_zeros(()), self._norm.new_ones(())
        losses = self._norm.new_zeros(0)
        for _ in range(steps):
            losses, is_finite = self._descend(features, pixels, log_unit)
            updates += is_finite
        if self._guarded and steps:
            self._retreat(MOST_DRIFT / self._drift())
        log_depth = self.layers.log_depth(features) + log_unit
        if self._guarded:
            excess = divergence(log_depth, source) / MOST_DIVERGENCE
            kept = torch.where(excess <= 1, kept, (_ROLLED_BACK_TO / excess).nan_to_num())
            log_depth = source + kept * (log_depth - source).nan_to_num(0, 0, 0)
        if self._guarded and not frozen:
            self._retreat(kept)
        return log_depth, torch.cat([torch.stack([updates, kept, self._drift()]), losses])

    def _steps_on(self, image: Pixels) -> int:
        small, offline = thumbnail(image), self._settings.adapt == "offline"
        if offline:
            self._retreat(self._norm.new_zeros(()))
            for moment in (t for state in self._optimiser.state.values() for t in state.values()):
                moment.zero_()
        repeated = not offline and is_unchanged(small, self._updated_on)
        if self._guarded and (repeated or small.mean() < _DARK_BELOW):
            self._counts["skips"] += 1
            return 0
        self._updated_on = small
        return self._settings.adapt_steps if offline else 1

    @torch.enable_grad()
    def _descend(
        self, features: Sequence[Tensor], pixels: Tensor, log_unit: float
    ) -> tuple[Tensor, Tensor]:
        """One step on Eq. 8: its terms, and whether they and the gradient were finite."""
        # An odd stride meets every column, and every phase of the upsampling.
        cells = slice(None, None, max(pixels[..., 0].numel() // _CELLS_SAMPLED, 1) | 1)
        depth, logits = self.layers(features, cells)
        image, literal = pixels.permute(2, 0, 1)[None] / 255, self._settings.adapt_preset == "paper"
        terms = final_loss(depth * math.exp(log_unit), logits, image, self._terms, literal=literal)
        losses = torch.stack(list(terms.values()))
        self._optimiser.zero_grad()
        losses.sum().backward()
        slope = nn.utils.get_total_norm([w.grad for w in self._weights if w.grad is not None])
        is_finite = (losses.sum() + slope).isfinite()
        # GradScaler's way of making a fused optimiser skip a step.
        self._optimiser.found_inf = 1 - is_finite.float()  # type: ignore[attr-defined]
        self._optimiser.step()
        return losses.detach(), is_finite

    def _drift(self) -> Tensor:
        moves = [w - source for w, source in zip(self._weights, self._sources, strict=True)]
        return nn.utils.get_total_norm(moves) / self._norm

    def _retreat(self, kept: Tensor) -> None:
        """Keep at most this share of the way from the source weights."""
        kept = kept.clamp(max=1)
        for weight, source in zip(self._weights, self._sources, strict=True):
            torch.lerp(source, weight, kept, out=weight)
