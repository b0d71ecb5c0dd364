"""The two stages that pretraining and learning share: cached features, then through the encoder.

A step on cached features costs a fifth of one through the encoder, and a step that stops at the
decoder's patch grid a twentieth. That is what makes training on a CPU practical.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.learning.appearance import vary_appearance
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.learning.losses import PatchTruth, patch_loss, patch_truth
from adaptive_depth_ros.learning.views import Batch, Views
from adaptive_depth_ros.networks.devices import keep_freed_memory, mixed_precision
from adaptive_depth_ros.networks.dinov2.model import Decoded, PromptedModel

Loss = Callable[[Decoded, Batch], Tensor]
_LAST_REFRESH = 0.93


@dataclass(frozen=True)
class Plan:
    """How many steps of each kind, and at what rates."""

    batch: int
    """Views a step, in each process."""
    cached_steps: int = 0
    encoded: int = 0
    """Batches encoded for the cached steps, of which the newest `pool` are kept."""
    pool: int = 0
    whole_every: int = 1
    """One cached step in this many runs the whole decoder and updates; the rest stop at patches."""
    prompt_steps: int = 0
    decoder_rate: float = 1e-3
    adapter_rate: float = 0.0
    prompt_rate: float = 3e-2
    weight_decay: float = 0.1
    muon: bool = False
    appearance: float = 1.0
    dropout: float = 0.0
    """The share of a view's feature channels that each step leaves out."""

    @property
    def steps(self) -> int:
        """Steps in all."""
        return self.cached_steps + self.prompt_steps


class _Cached(NamedTuple):
    batch: Batch
    features: Tensor
    """In int8, as multiples of each view's and channel's `unit`."""
    unit: Tensor
    patches: PatchTruth


class Training:
    """Trains `network.weights` in place; of the decoder, `only` some layers if they are given."""

    def __init__(
        self,
        network: PromptedModel,
        views: Views,
        plan: Plan,
        loss: Loss,
        only: nn.Module | None = None,
    ) -> None:
        keep_freed_memory()
        self._network, self._views, self._plan, self._loss = network, views, plan, loss
        self._device, weights = network.encoder.device, network.weights
        weights.requires_grad_(False)
        groups = [
            Group(only or weights.decoder, plan.decoder_rate),
            Group(weights.adapter, plan.adapter_rate),
            Group(weights.prompts, plan.prompt_rate, first_step=plan.cached_steps),
        ]
        self.optimisation = Optimisation(groups, plan.steps, plan.weight_decay, muon=plan.muon)

    def steps(self) -> Iterator[Tensor]:
        """Take the remaining steps, yielding the loss of each that trains the whole decoder."""
        plan, optimisation = self._plan, self.optimisation
        for item in self._cached_items():
            if (plan.cached_steps - 1 - optimisation.step) % plan.whole_every:
                optimisation.accumulate(partial(self._patch_loss, item))
            else:
                yield optimisation.descend(partial(self._cached_loss, item))
        numbers = range(plan.encoded + optimisation.step, plan.encoded + plan.steps)
        for number, batch in zip(numbers, self._views.load(numbers, self._device), strict=True):
            yield optimisation.descend(partial(self._encoded_loss, batch, number))

    def _encoded_loss(self, batch: Batch, number: int) -> Tensor:
        image = self._varied(batch, number)
        with mixed_precision(self._device):
            features = self._network.encode(image)
            if self._plan.dropout:
                features = functional.dropout1d(features.mT, self._plan.dropout).mT
            prediction = self._network.weights(features, batch.rays, image)
        return self._loss(prediction, batch)

    def _varied(self, batch: Batch, number: int) -> Tensor:
        torch.manual_seed(self._views.seed * 10**9 + number)
        return vary_appearance(batch.image, self._plan.appearance)

    @torch.no_grad()
    def _encode(self, batch: Batch, number: int) -> _Cached:
        image = self._varied(batch, number)
        with mixed_precision(self._device):
            features = self._network.encode(image).float()
        unit = features.abs().amax(1, keepdim=True) / 127
        compact = batch._replace(
            image=(image * 255).round().byte(),
            sky=batch.sky.half(),
        )
        return _Cached(compact, (features / unit).round().char(), unit, patch_truth(batch))

    def _cached_items(self) -> Iterator[_Cached]:
        """Draw from a pool that new views keep joining, which bounds memory but not variety."""
        plan = self._plan

        def due(step: int) -> int:
            share = min(step / (_LAST_REFRESH * plan.cached_steps), 1)
            first = min(0.15 * plan.encoded, plan.pool / 2)
            return max(round(first + (plan.encoded - first) * share), 1)

        if self.optimisation.step >= plan.cached_steps:
            return
        number = max(due(self.optimisation.step) - plan.pool, 0)
        batches, pool = (
            self._views.load(range(number, plan.encoded), self._device),
            dict[int, _Cached](),
        )
        for step in range(self.optimisation.step, plan.cached_steps):
            while number < due(step):
                pool.pop(number - plan.pool, None)
                pool[number] = self._encode(next(batches), number)
                number += 1
            yield pool[number - 1 - int(np.random.default_rng(step).integers(len(pool)))]

    def _features(self, item: _Cached) -> Tensor:
        mixed = torch.is_autocast_enabled(self._device.type)
        torch.manual_seed(self._views.seed * 10**9 - self.optimisation.step)
        unit = functional.dropout(item.unit, self._plan.dropout).to(
            torch.bfloat16 if mixed else torch.float32
        )
        return item.features.to(unit.dtype) * unit

    def _patch_loss(self, item: _Cached) -> Tensor:
        with mixed_precision(self._device):
            _, coarse = self._network.weights.decoder.patches(self._features(item), item.batch.rays)
        return patch_loss(self._network.weights.adapter(coarse), item.patches, item.batch.metric)

    def _cached_loss(self, item: _Cached) -> Tensor:
        batch = item.batch._replace(sky=item.batch.sky.float())
        with mixed_precision(self._device):
            prediction = self._network.weights(self._features(item), batch.rays, batch.image / 255)
        return self._loss(prediction, batch)
