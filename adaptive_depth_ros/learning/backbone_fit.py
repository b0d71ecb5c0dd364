"""Train a domain for a hub backbone: prompts and the adapter, under a frozen decoder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.dssp.losses import fit_scale_and_shift, frame_means, overall_loss
from adaptive_depth_ros.errors import RefusedError
from adaptive_depth_ros.learning.appearance import vary_appearance
from adaptive_depth_ros.learning.domain_fit import LearnRecipe, depth_loss
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.learning.views import Batch, Source, Views
from adaptive_depth_ros.networks.dinov2.decoder import OUTPUT_PATCH
from adaptive_depth_ros.networks.dinov2.inputs import patch_grid
from adaptive_depth_ros.networks.heads import FOCAL_UNIT_PX
from adaptive_depth_ros.networks.hub import Backbone, BackboneWeights
from adaptive_depth_ros.progress import Progress, Report

_PROMPT_LENGTH = 16
_STEPS_FACTOR = 3
"""With no decoder to train, the prompts get more steps than the preset gives them."""
_ADAPTER_BATCHES = 4


def _truth(batch: Batch) -> tuple[Tensor, Tensor]:
    """The truth as log depth less `log_zoom`, and where it is known."""
    shift = math.log(math.sqrt(math.prod(batch.image.shape[2:])) / FOCAL_UNIT_PX)
    return batch.log_depth.nan_to_num(0, 0, 0) + shift, batch.log_depth.isfinite()


def fit_backbone_domain(
    backbone: Backbone,
    sources: Sequence[Source],
    recipe: LearnRecipe,
    last_shared: Callable[[int], Tensor | None],
    report: Report,
) -> BackboneWeights:
    """DSSP Eq. 2-18. The shared prompt carries on from the `last_shared` of its length."""
    plan, aspect = recipe.plan_for(sources), next(iter(sources[0])).camera.aspect
    size = backbone.input_size(aspect)
    grid = patch_grid(aspect, math.prod(size) / OUTPUT_PATCH**2)
    # No zooms: a frozen decoder that ignores the lens could not learn what they do to depth.
    views = Views(sources, plan.batch, replace(recipe.variety, plain=1), recipe.seed, grid)
    steps = plan.prompt_steps * (1 if recipe.literal else _STEPS_FACTOR)

    def seen(batch: Batch, strength: float = 0.0) -> Tensor:
        image = vary_appearance(batch.image, strength)
        return functional.interpolate(image, size, mode="bilinear", antialias=True)

    def relative(batch: Batch, strength: float = 0.0) -> Tensor:
        output = backbone(seen(batch, strength), weights.prompts.complementary())
        log_depth = backbone.as_log_depth(output)
        return functional.interpolate(log_depth, batch.log_depth.shape[2:], mode="bilinear")

    samples = list(views.load(range(steps, steps + _ADAPTER_BATCHES), backbone.device))
    tokens, length = backbone.block_inputs(seen(samples[0])), recipe.prompt_length or _PROMPT_LENGTH
    weights = BackboneWeights(len(tokens), length, tokens.shape[2]).to(backbone.device)
    prompts = weights.prompts
    prompts.start_from(tokens)
    with torch.no_grad():
        if (shared := last_shared(length)) is not None:
            prompts.shared.copy_(shared)
        _start_adapter(weights, [(relative(batch), batch) for batch in samples])
    previous = prompts.shared.detach().clone()
    groups = [Group(prompts, plan.prompt_rate), Group(weights.adapter, plan.adapter_rate)]
    optimisation = Optimisation(groups, steps, plan.weight_decay, muon=False)

    def loss(batch: Batch) -> Tensor:
        truth, known = _truth(batch)
        gap = weights.adapter(relative(batch, plan.appearance)) - truth
        gap = gap - frame_means(gap.detach(), known) * ~batch.metric
        depth = depth_loss(gap, known, recipe)
        return overall_loss(depth, prompts, previous, recipe.beta, recipe.gamma)

    for batch in views.load(range(steps), backbone.device):
        value = float(optimisation.descend(partial(loss, batch)))
        report(Progress("training", optimisation.step, steps, value))
    return weights


def _start_adapter(weights: BackboneWeights, samples: list[tuple[Tensor, Batch]]) -> None:
    pairs = []
    for predicted, batch in samples:
        truth, known = _truth(batch)
        pairs.append(torch.stack([predicted, truth])[:, known & batch.metric])
    if not (fit := fit_scale_and_shift(*torch.cat(pairs, 1).cpu().numpy())):
        raise RefusedError("the backbone gives no depth that could be fitted to metric truth")
    weights.adapter.start_as(*fit)
