"""The DSSP paper's baselines on our network, with our data, losses, schedule and optimisers."""

import copy
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.learning.domain_fit import LearnRecipe, supervised_loss
from adaptive_depth_ros.learning.stages import Training
from adaptive_depth_ros.learning.training_set import Request, label, read_split
from adaptive_depth_ros.learning.views import Batch, Source, Views
from adaptive_depth_ros.networks.dinov2.model import Decoded, DomainWeights, PromptedModel
from benchmarks.learners import Place, lengthened

_REPLAYED_FRAMES, _REPLAYED_SHARE = 10, 1 / 3
_HEADS = ("decoder.coarse", "decoder.regression", "decoder.ordinal", "adapter")


class FineTuning:
    """One set of weights, trained on each place in turn."""

    def __init__(self, empty_bank: Path, recipe: LearnRecipe, model: str) -> None:
        self._estimator, self._recipe = DepthEstimator(bank=empty_bank, model=model), recipe
        encoder = self._estimator.selector_for().encoder
        self._network = PromptedModel(
            encoder, DomainWeights.of(self._estimator.catalogue.base).to(encoder.device)
        )
        self._sources: dict[str, Source] = {}

    def learn(self, place: Place) -> float | None:
        """Read the place as `learn` does, then train."""
        request = Request([place.learn], place.name)
        (frames,), *_ = read_split(
            request, self._recipe, self._estimator, Counter(), lambda _: None
        )
        self._estimator.reload()
        self._sources[place.name] = Source.whole(label(self._estimator, frames, place.learn))
        torch.manual_seed(self._recipe.seed)
        started_s = time.monotonic()
        trained = [*self._training().steps()] if self._ready() else None
        return time.monotonic() - started_s if trained else None

    def _ready(self) -> bool:
        return True

    def _views(self, sources: list[Source]) -> Views:
        return Views(sources, self._recipe.plan.batch, self._recipe.variety, self._recipe.seed)

    def _loss(self, prediction: Decoded, batch: Batch) -> Tensor:
        return supervised_loss(prediction, batch, self._recipe)

    def _training(self) -> Training:
        views = self._views([*self._sources.values()][-1:])
        return Training(self._network, views, self._recipe.plan, self._loss)

    def _weights_for(self, _place: Place) -> DomainWeights:
        return self._network.weights

    def estimator_for(self, place: Place) -> DepthEstimator:
        """The weights as they are now."""
        self._estimator.try_out(Domain.from_weights("own", self._weights_for(place), {}))
        self._estimator.reset()
        return self._estimator


class Joint(FineTuning):
    """All `count` places at once, for as long as the other methods take over all of them."""

    def __init__(self, empty_bank: Path, recipe: LearnRecipe, model: str, count: int) -> None:
        super().__init__(empty_bank, recipe, model)
        self._count = count

    def _ready(self) -> bool:
        return len(self._sources) == self._count

    def _training(self) -> Training:
        plan = lengthened(self._recipe.plan, self._count)
        return Training(self._network, self._views([*self._sources.values()]), plan, self._loss)


class _PerDomain(nn.ModuleList):
    """Copies of one layer, of which `chosen` runs."""

    chosen = 0

    def forward(self, values: Tensor) -> Tensor:
        return self[self.chosen](values)


class _MixedViews(Views):
    """Each batch is of one domain: mostly the last, else one of those before."""

    def __init__(self, parts: list[Views]) -> None:
        self._parts, self.seed = parts, parts[0].seed

    def owner(self, number: int) -> int:
        rng, last = np.random.default_rng(number), len(self._parts) - 1
        return int(rng.integers(last)) if last and rng.random() < _REPLAYED_SHARE else last

    def __getitem__(self, index: int) -> Batch:
        return self._parts[self.owner(index)][index]


class _HeadedTraining(Training):
    """Runs each batch through the heads of its own domain."""

    _views: _MixedViews

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._numbers: dict[Tensor, int] = {}

    def _choose(self, number: int) -> None:
        for name in _HEADS:
            self._network.weights.get_submodule(name).chosen = self._views.owner(number)  # type: ignore[assignment]

    def _varied(self, batch: Batch, number: int) -> Tensor:
        self._numbers[batch.rays] = number
        self._choose(number)
        return super()._varied(batch, number)

    def _features(self, item: Any) -> Tensor:
        self._choose(self._numbers[item.batch.rays])
        return super()._features(item)


class Replay(FineTuning):
    """LL-MonoDepth's scheme, without its distillation: kept frames, and depth heads per domain.

    Each test set is given its own heads, which no selection could better.
    """

    def _training(self) -> Training:
        weights, base = self._network.weights, DomainWeights.of(self._estimator.catalogue.base)
        *earlier, newest = self._sources.values()
        for name in _HEADS:
            heads = [*weights.get_submodule(name).children()] if earlier else []
            fresh = base.get_submodule(name).to(self._network.encoder.device)
            weights.set_submodule(name, _PerDomain([*heads, fresh]))
        sources = [*(source.thinned(_REPLAYED_FRAMES) for source in earlier), newest]
        views = _MixedViews([self._views([source]) for source in sources])
        return _HeadedTraining(self._network, views, self._recipe.plan, self._loss)

    def _weights_for(self, place: Place) -> DomainWeights:
        weights, index = copy.deepcopy(self._network.weights), [*self._sources].index(place.name)
        for name in _HEADS:
            weights.set_submodule(name, weights.get_submodule(f"{name}.{index}"))
        return weights
