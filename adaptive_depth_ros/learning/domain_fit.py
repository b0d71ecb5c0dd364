"""Train one domain's weights: DSSP Eq. 2-18 on top of the base model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.dssp.losses import fit_scale_and_shift, overall_loss, scale_invariant_loss
from adaptive_depth_ros.learning.losses import relative_loss, side_losses, target
from adaptive_depth_ros.learning.stages import Plan, Training
from adaptive_depth_ros.learning.validation import HELD_SHARE
from adaptive_depth_ros.learning.views import Batch, Source, Variety, Views
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.model import Decoded, PromptedModel
from adaptive_depth_ros.progress import Progress, Report

_ADAPTER_VIEWS = 12
_CLEAR_GAIN = 0.85
_PAPER_EPOCHS = 10


@dataclass(frozen=True)
class LearnRecipe:
    """How a domain is trained."""

    plan: Plan
    variety: Variety = field(default_factory=Variety)
    max_frames: int = 150
    held_share: float = 0.12
    variance_focus: float = 0.15
    relative_weight: float = 0.0
    """Of AbsRel, beside Eq. 17."""
    beta: float = 1.0
    gamma: float = 10.0
    """The weights of orthogonality and alignment in Eq. 18."""
    prompt_length: int = 0
    """Tokens in each of two new prompts. 0 continues the base model's."""
    literal: bool = False
    """The paper to the letter: Eq. 18 alone, and no fitted start for the adapter."""
    seed: int = 0
    anchored_stretch: float = 1.0
    """Times as many cached steps on anchored depth, which is dense but noisy."""

    def for_anchored_labels(self, frames: int) -> "LearnRecipe":
        """With `anchored_stretch`, less the time that labelling so many `frames` has taken."""
        shares = (self.max_frames / 4, self.max_frames * 3 / 4)
        factor = float(np.interp(frames, shares, (self.anchored_stretch, 1)))
        counts = ("cached_steps", "encoded", "pool")
        longer = {name: round(getattr(self.plan, name) * factor) for name in counts}
        return replace(self, plan=replace(self.plan, **longer))  # type: ignore[arg-type]

    def plan_for(self, sources: Sequence[Source]) -> Plan:
        """The plan. One without steps takes the paper's ten epochs."""
        if self.plan.steps:
            return self.plan
        frames = sum(len(source.indices) for source in sources)
        return replace(self.plan, prompt_steps=math.ceil(_PAPER_EPOCHS * frames / self.plan.batch))


PRESETS = {
    "quick": LearnRecipe(
        Plan(
            batch=2,
            cached_steps=600,
            encoded=100,
            pool=100,
            whole_every=6,
            prompt_steps=30,
            decoder_rate=7e-4,
            adapter_rate=1e-4,
            prompt_rate=0.1,
            muon=True,
            appearance=0.5,
        ),
        Variety(
            plain=0.5, zoom=1.4, roll_deg=10, stretch=0, other_shapes=0, qualities=(0.15, 0.85, 0)
        ),
        variance_focus=0.85,
        relative_weight=2.0,
        anchored_stretch=1.4,
    ),
    "thorough": LearnRecipe(
        Plan(
            batch=4,
            cached_steps=500,
            encoded=70,
            pool=70,
            whole_every=5,
            prompt_steps=130,
            decoder_rate=5e-5,
            adapter_rate=2e-5,
            prompt_rate=1.5e-2,
        ),
        Variety(plain=0.6, other_shapes=0.1, qualities=(0.15, 0.8, 0.05)),
        variance_focus=0.85,
        max_frames=2000,
        held_share=HELD_SHARE,
    ),
    "paper": LearnRecipe(
        Plan(
            batch=8,
            decoder_rate=0,
            adapter_rate=1.61e-4,
            prompt_rate=1.61e-4,
            weight_decay=0.01,
            appearance=0.5,
        ),
        Variety(plain=1, other_shapes=0, qualities=(0, 1, 0)),
        prompt_length=50,
        literal=True,
    ),
}


@torch.no_grad()
def start_adapter(network: PromptedModel, batch: Batch) -> None:
    """Start the adapter at the least-squares fit of Eq. 12, if that is clearly better."""
    with mixed_precision(network.encoder.device):
        maps = network(batch.image / 255, batch.rays).maps
    known = batch.log_depth.isfinite() & batch.metric
    predicted, true = maps[:, :1][known].cpu().numpy(), batch.log_depth[known].cpu().numpy()
    if fit := fit_scale_and_shift(predicted, true):
        fitted = fit[0] * predicted + fit[1]
        if np.mean(abs(fitted - true)) < _CLEAR_GAIN * np.mean(abs(predicted - true)):
            network.weights.adapter.start_as(*fit)


def depth_loss(gap: Tensor, known: Tensor, recipe: LearnRecipe) -> Tensor:
    """Eq. 17 over alpha, and AbsRel."""
    spread = scale_invariant_loss(gap, known, recipe.variance_focus)
    return spread + recipe.relative_weight * relative_loss(gap, known)


def supervised_loss(prediction: Decoded, batch: Batch, recipe: LearnRecipe) -> Tensor:
    """`depth_loss`, with the terms that keep the decoder's other outputs trained."""
    truth, known = target(prediction, batch)
    total = depth_loss(prediction.maps[:, :1] - truth, known, recipe)
    return total if recipe.literal else total + side_losses(prediction, batch, truth, known)


def fit_domain(
    network: PromptedModel, sources: Sequence[Source], recipe: LearnRecipe, report: Report
) -> None:
    """Train `network.weights` in place."""
    prompts, plan = network.weights.prompts, recipe.plan_for(sources)
    previous = prompts.shared.detach().clone()

    def loss(prediction: Decoded, batch: Batch) -> Tensor:
        total = supervised_loss(prediction, batch, recipe)
        if training.optimisation.step < plan.cached_steps:
            return total
        return overall_loss(total, prompts, previous, recipe.beta, recipe.gamma)

    if plan.adapter_rate and not recipe.literal:
        sample = Views(sources, _ADAPTER_VIEWS, recipe.variety, recipe.seed + 1)[0]
        start_adapter(network, sample.to(network.encoder.device))
    training = Training(
        network, Views(sources, plan.batch, recipe.variety, recipe.seed), plan, loss
    )
    for value in training.steps():
        report(Progress("training", training.optimisation.step, plan.steps, float(value)))
