"""What a new domain takes over from those before it: the shared prompt, and perhaps a decoder."""

import numpy as np
from torch import Tensor

from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.dssp.selection import Router
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.views import Source

_CANDIDATES, _FRAMES_TRIED = 2, 8


def _kin(catalogue: Catalogue, prompt_length: int) -> list[Domain]:
    """The domains that grew from this base model. A checkpoint's bank holds no others."""
    return [
        domain
        for domain in catalogue.domains.values()
        if domain.tensors
        and (catalogue.checkpoint or domain.about.get("base") == catalogue.base.digest)
        and domain.prompt_length == prompt_length
    ]


def last_shared_prompt(catalogue: Catalogue, length: int) -> Tensor | None:
    """That of the newest domain whose prompts have this `length`."""
    kin = _kin(catalogue, length)
    return max(kin, key=lambda d: d.learned_at).tensors["prompts.shared"] if kin else None


def parent(
    estimator: DepthEstimator, name: str, frames: list[Frame], descriptors: Tensor
) -> Domain:
    """Of the base model and the nearest domains, the one with the best shape on training `frames`.

    An earlier domain of this `name`, or its heirs, may know the frames that will judge this one.
    """
    base = (catalogue := estimator.catalogue).base
    kin = {
        one.name: one
        for one in _kin(catalogue, base.prompt_length)
        if name not in (one.name, *one.about.get("ancestors", ()))
    }
    if not kin:
        return base
    distances = Router(base, list(kin.values())).match(np.asarray(descriptors.mean(0))).distances
    trial, sample = DepthEstimator(sharing=estimator), Source.whole(frames).thinned(_FRAMES_TRIED)

    def shape_error(domain: Domain) -> float:
        trial.try_out(domain)
        return judge(trial, sample).get("si_log", np.inf)

    nearest = sorted(kin, key=distances.__getitem__)[:_CANDIDATES]
    return min([base, *map(kin.__getitem__, nearest)], key=shape_error)
