"""Which domain a frame belongs to. By default, not by Eq. 19, which needs a second pass."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.literal import (
    select_by_prompts,
    under_papers_rule,
    with_newest_shared_prompt,
)
from adaptive_depth_ros.errors import RefusedError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import PATCH_BUDGETS, input_image
from adaptive_depth_ros.networks.dinov2.model import describe
from adaptive_depth_ros.networks.protocol import Network, Prediction, Started, Weights
from adaptive_depth_ros.settings import Settings

NOVEL_BEYOND = 1.0
_SHRINKAGE = 0.1
_RADIUS_MARGIN = 1.6
_LEAST_RADIUS = 1.56
"""Wide enough for other drives of one camera, however alike the frames that were learned."""
_CAPTURE_MARGIN = 1.02
_FEWEST_KEPT = 0.7
_CLOSE_CALL = 1.15
"""Two learned domains whose distances are within this ratio are told apart by `discriminant`."""
_FRAMES_TO_SWITCH = 3
_SURELY_BETTER = 1.5
_HELD_WITHIN = 1.15
"""In radii. A stream along a domain's rim would otherwise go in and out."""
_REACHING_SHARE, _OUT_OF_PLACE = 0.1, 1.3
"""The factor is on distances. Rooms of unseen cameras lay up to 1.11 times nearer to the roads."""
_NOVELTIES, _DOUBT_FACTORS = (0.5, 2.0), (1.0, 1.75)
"""Fitted on held-back training frames: clean, blurred, dazzled and turned."""


@torch.no_grad()
def describe_frames(encoder: Encoder, frames: Iterable[Frame]) -> Tensor:
    """One descriptor a frame, at each quality in turn, since one domain file serves them all."""
    descriptors = []
    for frame, quality in zip(map(Frame.rectified, frames), cycle(PATCH_BUDGETS)):
        with mixed_precision(encoder.device):
            tokens = encoder.first_tap(
                input_image(frame.image, frame.camera, quality, encoder.device)
            )
        descriptors.append(describe(tokens))
    return torch.cat(descriptors).cpu()


def fit_whitening(descriptor_sets: Sequence[Floats]) -> Floats:
    """The matrix under which the frames of one set lie about 1 from their centre."""
    covariance = np.mean([np.cov(d.T, bias=True) for d in descriptor_sets], axis=0)
    variances, axes = np.linalg.eigh(covariance)
    shrunk = (1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean() + 1e-12
    return np.asarray(axes / np.sqrt(shrunk * max(np.sum(variances / shrunk), 1)), np.float32)


@dataclass(frozen=True)
class Match:
    """Where one frame lies among the domains."""

    name: str
    """The domain with the nearest centre, or BASE if the frame is novel."""
    novelty: float
    """The distance to the nearest centre in that domain's radii. Above 1 is novel."""
    distances: dict[str, float]


def _whitened(base: Domain, domains: Sequence[Domain]) -> tuple[Floats, list[Floats], Floats]:
    """The whitening, and each domain's whitened sample and distance factor."""
    whitening = base.routing["whitening"].float().numpy()
    samples = [domain.routing["descriptors"].float().numpy() @ whitening for domain in domains]
    return whitening, samples, np.array([d.routing["handicap"].item() for d in domains], np.float32)


def fit_distance_factor(
    base: Domain, rivals: Sequence[Domain], descriptors: Floats, *, strict: bool
) -> float:
    """The least factor on a new domain's distances at which it takes no rival's stored frames.

    If `strict`, a domain that would then lose many of its own frames is refused.
    """
    if not rivals:
        return 1.0
    whitening, samples, factors = _whitened(base, rivals)
    own, centres = descriptors @ whitening, np.array([sample.mean(0) for sample in samples])

    def lead(frames: Floats) -> Floats:
        """How many times nearer each frame is to the new domain than to any other."""
        return (cdist(frames, centres) * factors).min(1) / (
            cdist(frames, [own.mean(0)])[:, 0] + 1e-9
        )

    leads = [float(lead(sample).max()) for sample in samples]
    factor = max(max(leads) * _CAPTURE_MARGIN, 1.0)
    kept = float(np.mean(lead(own) > factor))
    if strict and kept < _FEWEST_KEPT:
        rival = rivals[int(np.argmax(leads))].name
        raise RefusedError(
            f"these frames look like those of domain {rival!r}: without taking frames from it, "
            f"a new domain would be chosen for only {kept:.0%} of its own. Learn {rival!r} again "
            "from both places' recordings, or give --force and pin the new domain with --domain"
        )
    return factor


def discriminant(first: Floats, second: Floats) -> tuple[Floats, float] | None:
    """Fisher's w and b, if x . w > b for all of one (N, D) sample and none of the other.

    The covariance Z' Z has a low rank, so it is shrunk, and inverted by Woodbury's identity.
    """
    spread = np.concatenate([(one - one.mean(0)) / math.sqrt(len(one)) for one in (first, second)])
    gram, gap = spread @ spread.T, first.mean(0) - second.mean(0)
    ridge = (gram.trace() / len(gram) + 1e-9) * np.eye(len(gram))
    direction = gap - spread.T @ np.linalg.solve(gram + ridge, spread @ gap)
    threshold = float(direction @ (first.mean(0) + second.mean(0))) / 2
    separates = (first @ direction).min() > threshold > (second @ direction).max()
    return (direction, threshold) if separates else None


class Router:
    """Finds the nearest domain under a whitening that does not depend on the bank."""

    def __init__(self, base: Domain, domains: Sequence[Domain]) -> None:
        self._names = [domain.name for domain in domains]
        self._whitening, samples, self._factors = _whitened(base, domains)
        self._centres = np.array([sample.mean(0) for sample in samples])
        spreads = [np.median(np.linalg.norm(s - s.mean(0), axis=1)) for s in samples]
        self._radii = np.maximum(np.array(spreads) * _RADIUS_MARGIN, _LEAST_RADIUS)
        self._reaches_m = np.array([domain.reach_m for domain in domains], np.float32)
        self._is_learned = np.array([bool(domain.tensors) for domain in domains])
        self._discriminant = cache(lambda a, b: discriminant(samples[a], samples[b]))

    def _settled(self, point: Floats, ranked: Floats) -> Floats:
        """The distances, with the least two swapped if a close call goes the other way."""
        pair = ranked.argsort()[:2]
        if self._is_learned[pair].sum() == 2 and ranked[pair[1]] < _CLOSE_CALL * ranked[pair[0]]:
            rule = self._discriminant(*pair.tolist())
            if rule and np.einsum("i,i", point, rule[0]) < rule[1]:
                ranked[pair] = ranked[pair[::-1]]
        return ranked

    def match(self, descriptor: Floats, depth_m: Floats | None = None) -> Match:
        """Place one descriptor. A domain falls back if the frame's depth is short of its reach."""
        if not self._names:
            return Match(BASE, float("inf"), {})
        # einsum, not BLAS, whose threads would then spin on the cores that the network needs.
        point = np.einsum("i,ij", descriptor, self._whitening)
        distances = np.linalg.norm(self._centres - point, axis=1)
        ranked = self._settled(point, distances * self._factors)
        if depth_m is not None:
            shares = (depth_m[::16, ::16, None] < self._reaches_m).mean((0, 1))
            ranked[shares > 1 - _REACHING_SHARE] *= _OUT_OF_PLACE
        nearest = int(ranked.argmin())
        novelty = float(distances[nearest] / self._radii[nearest])
        name = self._names[nearest] if novelty <= NOVEL_BEYOND else BASE
        return Match(name, novelty, dict(zip(self._names, ranked.tolist(), strict=True)))

    def doubt_factor(self, descriptor: Tensor, inverse_m: Tensor) -> Tensor:
        """`Selection.doubt_factor` after `match`, without branches, for an exported graph."""
        if not self._names:
            return torch.ones(())
        whitening, centres, factors, radii, reaches_m = (
            torch.from_numpy(one.astype(np.float32))
            for one in (self._whitening, self._centres, self._factors, self._radii, self._reaches_m)
        )
        distances = (centres - descriptor[None] @ whitening).square().sum(1).sqrt()
        shares = (inverse_m[::16, ::16, None] * reaches_m > 1).float().mean((0, 1))
        factors = torch.where(shares > 1 - _REACHING_SHARE, factors * _OUT_OF_PLACE, factors)
        novelty = (distances / radii).index_select(0, (distances * factors).argmin(0, True))
        (low, high), (least, most) = _NOVELTIES, _DOUBT_FACTORS
        return least + (most - least) * ((novelty - low) / (high - low)).clamp(0, 1)


class Hysteresis:
    """Holds a stream's domain through close calls, so that scale does not flicker."""

    def __init__(self) -> None:
        self._current: str | None = None
        self._frames_outvoted = 0

    def release(self) -> None:
        """Let the next frame decide alone."""
        self._current = None

    def update(self, match: Match) -> str:
        """The domain to use for the newest frame."""
        nearest = min(match.distances, key=match.distances.__getitem__, default=BASE)
        if nearest == self._current and match.novelty <= _HELD_WITHIN:
            match = replace(match, name=nearest)
        self._frames_outvoted = 0 if match.name == self._current else self._frames_outvoted + 1
        if (
            self._current is None
            or self._frames_outvoted >= _FRAMES_TO_SWITCH
            or self._is_clear(match)
        ):
            self._current, self._frames_outvoted = match.name, 0
        return self._current

    def _is_clear(self, match: Match) -> bool:
        if self._current == BASE:
            return False
        held = match.distances.get(self._current or "")
        if held is None or match.novelty > NOVEL_BEYOND * _SURELY_BETTER:
            return True
        return held > _SURELY_BETTER * min(match.distances.values())


class Selection(NamedTuple):
    """Which weights a frame got."""

    weights: Weights
    name: str
    novel: bool
    novelty: float
    log_ratio: float = 0.0
    """How much farther this frame is under them than under the last frame's weights."""

    @property
    def doubt_factor(self) -> float:
        """The network is too sure of its scale on pictures that are unlike any it knows."""
        is_known = math.isfinite(self.novelty)
        return float(np.interp(self.novelty, _NOVELTIES, _DOUBT_FACTORS)) if is_known else 1.0


NO_DOMAIN = Selection(Weights(), BASE, novel=False, novelty=math.nan)
"""For a network that takes none."""


class Selector:
    """The domains that some settings allow, and the choice among them.

    It is replaced and never changed, so that a frame on another thread sees one state. A domain
    that the settings name outlives its file, as the one that `earlier` had.
    """

    def __init__(
        self,
        settings: Settings,
        catalogue: Catalogue,
        encoder: Encoder,
        earlier: "Selector | None" = None,
    ) -> None:
        self.settings, self.catalogue, self.encoder = settings, catalogue, encoder
        stored = catalogue.domains | with_newest_shared_prompt(
            under_papers_rule(catalogue.domains, settings.shared_prompt)
        )
        present = catalogue.contents.domains | stored
        known = (earlier.named if earlier else {}) | present
        listed = settings.domains.replace(",", " ").split()
        self.named: dict[str, Domain] = {
            name: known.get(name) or catalogue.get(name)
            for name in filter(None, [settings.domain, *listed])
        }
        self.pinned = self.named.get(settings.domain)
        self._candidates = {name: known[name] for name in listed or stored if name != BASE}
        self.router = Router(catalogue.base, list(self._candidates.values()))
        self._by_prompts = under_papers_rule(self._candidates, settings.selection)
        self.problems = list(catalogue.contents.problems.values()) + [
            f"domain {name!r} has left the bank, but stays in use while a setting names it"
            for name in sorted(self.named.keys() - {BASE, *present})
        ]

    def expected(self, last: Weights | None) -> Weights:
        """What to run a frame under before its domain is known."""
        return last or self.catalogue.weights_of(self._domain(BASE))

    def __call__(
        self, network: Network, frame: Frame, first_pass: Started, hysteresis: Hysteresis
    ) -> tuple[Selection, Prediction]:
        """One pass under the `expected` weights, and a second only if others are selected."""
        weights_of, prediction = self.catalogue.weights_of, first_pass.prediction()
        _, _, expected, quality = first_pass.query
        match = self.router.match(np.asarray(prediction.descriptor), prediction.depth_m)
        if self._by_prompts and (
            self.settings.selection == "prompts" or match.name in self._by_prompts
        ):
            domains = {name: weights_of(domain) for name, domain in self._by_prompts.items()}
            match = Match(
                select_by_prompts(network, self.encoder, frame, quality, domains), 0.0, {}
            )
        domain, log_ratio = self._domain(chosen := hysteresis.update(match)), 0.0
        if (weights := weights_of(domain)) is not expected:
            before = prediction.log_depth
            prediction = network(frame.image, frame.camera, weights, quality)
            log_ratio = float((prediction.log_depth - before).median().nan_to_num())
        return Selection(weights, domain.name, chosen == BASE, match.novelty, log_ratio), prediction

    def novelty(self, prediction: Prediction) -> float:
        """A frame's distance to the nearest domain, in its radii."""
        return self.router.match(np.asarray(prediction.descriptor)).novelty

    def _domain(self, name: str) -> Domain:
        return self.pinned or self._candidates.get(name, self.catalogue.base)
