"""Which domain a frame belongs to. This stands in for Eq. 19, which needs a second encoder pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.errors import RefusedError
from adaptive_depth_ros.geometry.camera import Floats

NOVEL_BEYOND = 1.0
_SHRINKAGE = 0.1
_RADIUS_MARGIN = 1.6
_LEAST_RADIUS = 1.56
"""Other drives of one camera lie up to 1.54 from its centre; another city and lens, from 1.58."""
_CAPTURE_MARGIN = 1.02
_FEWEST_KEPT = 0.7
_FRAMES_TO_SWITCH = 3
_SURELY_BETTER = 1.5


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
    """The whitening, and each domain's whitened sample and handicap."""
    whitening = base.routing["whitening"].float().numpy()
    samples = [domain.routing["descriptors"].float().numpy() @ whitening for domain in domains]
    return whitening, samples, np.array([d.routing["handicap"].item() for d in domains], np.float32)


def fit_handicap(
    base: Domain, rivals: Sequence[Domain], descriptors: Floats, *, strict: bool
) -> float:
    """The least factor on a new domain's distances at which it takes no rival's stored frames.

    If `strict`, a domain that would then lose many of its own frames is refused.
    """
    if not rivals:
        return 1.0
    whitening, samples, handicaps = _whitened(base, rivals)
    own, centres = descriptors @ whitening, np.array([sample.mean(0) for sample in samples])

    def lead(frames: Floats) -> Floats:
        """How many times nearer each frame is to the new domain than to any other."""
        return (cdist(frames, centres) * handicaps).min(1) / (
            cdist(frames, [own.mean(0)])[:, 0] + 1e-9
        )

    leads = [float(lead(sample).max()) for sample in samples]
    handicap = max(max(leads) * _CAPTURE_MARGIN, 1.0)
    kept = float(np.mean(lead(own) > handicap))
    if strict and kept < _FEWEST_KEPT:
        rival = rivals[int(np.argmax(leads))].name
        raise RefusedError(
            f"these frames look like those of domain {rival!r}: without taking frames from it, "
            f"a new domain would be chosen for only {kept:.0%} of its own. Learn {rival!r} again "
            "from both places' recordings, or give --force and pin the new domain with --domain"
        )
    return handicap


class Router:
    """Finds the nearest domain under a whitening that does not depend on the bank."""

    def __init__(self, base: Domain, domains: Sequence[Domain]) -> None:
        self._names = [domain.name for domain in domains]
        self._whitening, samples, self._handicaps = _whitened(base, domains)
        self._centres = np.array([sample.mean(0) for sample in samples])
        spreads = [np.median(np.linalg.norm(s - s.mean(0), axis=1)) for s in samples]
        self._radii = np.maximum(np.array(spreads) * _RADIUS_MARGIN, _LEAST_RADIUS)

    def match(self, descriptor: Floats) -> Match:
        """Place one descriptor."""
        if not self._names:
            return Match(BASE, float("inf"), {})
        # einsum, not BLAS, whose threads would then spin on the cores that the network needs.
        point = np.einsum("i,ij", descriptor, self._whitening)
        distances = np.linalg.norm(self._centres - point, axis=1)
        ranked = distances * self._handicaps
        nearest = int(ranked.argmin())
        novelty = float(distances[nearest] / self._radii[nearest])
        name = self._names[nearest] if novelty <= NOVEL_BEYOND else BASE
        return Match(name, novelty, dict(zip(self._names, ranked.tolist(), strict=True)))


class Hysteresis:
    """Holds a stream's domain through close calls, so that scale does not flicker."""

    def __init__(self) -> None:
        self._current: str | None = None
        self._frames_outvoted = 0

    def update(self, match: Match) -> str:
        """The domain to use for the newest frame."""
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
