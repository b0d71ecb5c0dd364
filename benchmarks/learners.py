"""What an incremental sequence runs, and our own method in that form."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.learning.domain_fit import LearnRecipe
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.stages import Plan
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.settings import LearnSettings, ModelSettings


def lengthened(plan: Plan, factor: float) -> Plan:
    """The plan with `factor` times the steps and the views."""
    counts = ("cached_steps", "encoded", "pool", "prompt_steps")
    return replace(plan, **{name: round(getattr(plan, name) * factor) for name in counts})


class Place(NamedTuple):
    """A domain's recordings."""

    name: str
    learn: Path
    test: Path


class Learner(Protocol):
    """A method of incremental learning."""

    def learn(self, place: Place) -> float | None:
        """Take in the next place. Return the seconds of training, or None if it did none yet."""

    def estimator_for(self, place: Place) -> DepthEstimator:
        """What to run on a place that has been learned."""


@dataclass
class Prompted:
    """`learn` under a recipe, with nothing refused. A literal one also infers as the paper does."""

    bank: Path
    recipe: LearnRecipe
    model: str = ""
    names: list[str] = field(default_factory=list)

    def learn(self, place: Place) -> float:
        """Time what lies between checking the data and judging the result."""
        model, ends_s = ModelSettings(model=self.model, bank=str(self.bank)), {}
        request = Request([place.learn], place.name, LearnSettings(force=True), model)
        learn_domain(request, lambda p: ends_s.update({p.stage: time.monotonic()}), self.recipe)
        self.names.append(place.name)
        return ends_s["training"] - ends_s["checking"]

    def estimator_for(self, _place: Place) -> DepthEstimator:
        """Selection is automatic."""
        literal: dict[str, Any] = {"shared_prompt": "newest", "domains": ",".join(self.names)}
        literal |= {} if self.model else {"selection": "prompts"}
        return DepthEstimator(
            model=self.model, bank=self.bank, **(literal if self.recipe.literal else {})
        )
