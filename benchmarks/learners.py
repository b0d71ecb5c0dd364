"""What an incremental sequence runs, and our own method in that form."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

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
    """`learn` under a recipe, with nothing refused."""

    bank: Path
    recipe: LearnRecipe
    model: str = ""

    def learn(self, place: Place) -> float:
        """Time what lies between checking the data and judging the result."""
        model, ends_s = ModelSettings(model=self.model, bank=str(self.bank)), {}
        settings = LearnSettings("paper" if self.recipe.literal else "quick", force=True)
        request = Request([place.learn], place.name, settings, model)
        learn_domain(request, lambda p: ends_s.update({p.stage: time.monotonic()}), self.recipe)
        return ends_s["training"] - ends_s["checking"]

    def estimator_for(self, _place: Place) -> DepthEstimator:
        """Selection is automatic."""
        return DepthEstimator(model=self.model, bank=self.bank)
