"""Learn a domain from recordings, judge it, and add it to the bank."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import check_name
from adaptive_depth_ros.dssp.selection import describe_frames, fit_distance_factor
from adaptive_depth_ros.errors import RecordingError, RefusedError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.backbone_fit import fit_backbone_domain
from adaptive_depth_ros.learning.domain_fit import PRESETS, LearnRecipe, fit_domain
from adaptive_depth_ros.learning.inheritance import last_shared_prompt, parent
from adaptive_depth_ros.learning.training_set import Request, label, read_split
from adaptive_depth_ros.learning.validation import calibrated
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.networks.dinov2.inputs import input_image
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, PromptedModel
from adaptive_depth_ros.networks.hub_network import HubNetwork
from adaptive_depth_ros.networks.prompts import Prompts
from adaptive_depth_ros.progress import Progress, Report

_MOST_DESCRIPTORS = 240


@dataclass(frozen=True)
class Outcome:
    """A stored domain, with the errors on frames that it did not train on."""

    path: Path
    before: Scores
    after: Scores
    evidence: str
    """What the errors are measured against, and how."""
    faults: Counter[str]

    @property
    def summary(self) -> str:
        """One line for the user."""
        before, after = self.before["abs_rel"], self.after["abs_rel"]
        return (
            f"learned {self.path}: AbsRel {before:.3f} before, {after:.3f} after, {self.evidence}"
        )


def _judge(estimator: DepthEstimator, frames: list[Frame]) -> Scores:
    if not (scores := judge(estimator, frames)):
        raise RecordingError(
            "no truth lies between 0.1 and 80 m, so its unit is probably wrong; see --truth-scale"
        )
    return scores


def _fit(
    estimator: DepthEstimator,
    start: Domain,
    sources: list[Source],
    recipe: LearnRecipe,
    report: Report,
) -> nn.Module:
    """Start as `start`, with the shared prompt carried on, and train."""
    catalogue, encoder = estimator.catalogue, estimator.selector_for().encoder
    last_shared = partial(last_shared_prompt, catalogue)
    torch.manual_seed(recipe.seed)
    if isinstance(network := estimator.network, HubNetwork):
        return fit_backbone_domain(network.backbone, sources, recipe, last_shared, report)
    weights = DomainWeights.of(start)
    # Another place's scale is no start for this one's.
    weights.adapter = DomainWeights.of(catalogue.base).adapter
    weights.to(encoder.device)
    if recipe.prompt_length:
        first = next(iter(sources[0]))
        image = input_image(first.image, first.camera, "balanced", encoder.device)
        weights.prompts = Prompts(
            len(encoder.prompted), recipe.prompt_length, encoder.size.width
        ).to(encoder.device)
        weights.prompts.start_from(encoder.block_inputs(image))
    if (shared := last_shared(weights.prompts.shared.shape[1])) is not None:
        weights.prompts.shared.data.copy_(shared)
    fit_domain(PromptedModel(encoder, weights), sources, recipe, report)
    return weights


def _routing(catalogue: Catalogue, request: Request, descriptors: Tensor) -> dict[str, Tensor]:
    """What will select the domain. It is refused here if it cannot be told from another."""
    rivals = [domain for name, domain in catalogue.domains.items() if name != request.name]
    strict = not request.settings.force
    factor = fit_distance_factor(catalogue.base, rivals, descriptors.numpy(), strict=strict)
    return {"descriptors": descriptors, "handicap": torch.tensor([factor])}


def _about(request: Request, base: Domain, start: Domain, frames: list[Frame]) -> dict[str, Any]:
    truths_m = [f.truth_m for f in frames if f.metric and f.truth_m is not None]
    depths = np.concatenate([truth_m[np.isfinite(truth_m)][::50] for truth_m in truths_m])
    whose = "base model" if start is base else "earlier domain"
    inherited = f"{whose}: {start.about.get('terms') or 'no terms'}"
    return {
        "learned_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "sources": [path.resolve().name for path in request.inputs],
        "frames": len(frames),
        "lens": asdict(frames[0].camera),
        "depth_range_m": [round(float(d), 2) for d in np.percentile(depths, (1, 99))],
        "terms": "; ".join(filter(None, (request.settings.terms, inherited))),
        "preset": request.settings.preset,
        "base": base.digest,
        "ancestors": [] if start is base else [start.name, *start.about.get("ancestors", ())],
    }


def learn_domain(request: Request, report: Report, recipe: LearnRecipe | None = None) -> Outcome:
    """Train and store a domain. Whatever fails, the bank stays as it was."""
    check_name(request.name)
    recipe, faults = recipe or PRESETS[request.settings.preset], Counter[str]()
    estimator = DepthEstimator(**asdict(request.model))
    catalogue, encoder = estimator.catalogue, estimator.selector_for().encoder
    catalogue.bank.check_writable(request.name)
    recordings, held, evidence, is_anchored = read_split(request, recipe, estimator, faults, report)
    recipe = recipe.for_anchored_labels(sum(map(len, recordings))) if is_anchored else recipe
    report(Progress("checking", 0, 1))
    recordings = [
        label(estimator, frames, path)
        for frames, (path, _, _) in zip(recordings, request.parts(request.inputs), strict=True)
    ]
    before = _judge(estimator, held)
    frames = [frame for recording in recordings for frame in recording]
    descriptors = describe_frames(encoder, Source.whole(frames).thinned(_MOST_DESCRIPTORS))
    routing = _routing(catalogue, request, descriptors)
    trains_decoder = recipe.plan.decoder_rate and not catalogue.checkpoint
    start = (
        parent(estimator, request.name, frames, descriptors) if trains_decoder else catalogue.base
    )
    report(Progress("checking", 1, 1))

    weights = _fit(
        estimator, start, [Source.whole(one) for one in recordings if one], recipe, report
    )
    report(Progress("judging", 0, 1))
    about, sha256 = (
        _about(request, catalogue.base, start, frames + held),
        catalogue.base.encoder_sha256,
    )
    domain = Domain.from_weights(request.name, weights, routing, about=about, encoder_sha256=sha256)
    estimator.try_out(domain, pinned=False)
    after = pinned = judge(estimator, held, counting=domain.name)
    evidence = (
        f"camera only, on {len(held)} frames that it did not train on and was selected for "
        f"{after['selected']:.0%} of, against {evidence}"
    )
    if not (after["abs_rel"] < before["abs_rel"] or request.settings.force):
        raise RefusedError(
            f"the new domain does not beat what is in use: AbsRel {after['abs_rel']:.3f} against "
            f"{before['abs_rel']:.3f}, {evidence}; the bank is unchanged"
        )
    if after["selected"] < 1:
        estimator.try_out(domain)
        pinned = judge(estimator, held)
    validation = {"before": before, "after": after, "evidence": evidence}
    domain.about.update(abs_rel=after["abs_rel"], validation=validation)

    def among_todays_rivals(stored: Domain) -> Domain:
        """Another trainer may have added one meanwhile."""
        return stored.with_routing(_routing(catalogue.reloaded(), request, descriptors))

    path = catalogue.bank.add(calibrated(domain, pinned), among_todays_rivals)
    if catalogue.checkpoint:
        catalogue.checkpoint.pin(path.parent)
    report(Progress("judging", 1, 1))
    return Outcome(path, before, after, evidence, faults)
