"""Learn from range points: a last linear layer on the frozen features, in log depth.

Its loss is the robust squared error at the points. That is minimised exactly, as in a Kalman
filter, because a gradient step a frame would take hundreds of frames to get as far. The layer has
a lasting part, which stays when the sensor stops, and a part that fits one frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.geometry.camera import Floats

_WILD_BEYOND = np.log(3.0)
_REWEIGHTINGS = 3


@dataclass(frozen=True)
class Priors:
    """Standard deviations in log depth, and the reach of a point."""

    lasting_scale: float = 0.1
    lasting_features: float = 0.1
    renewal: float = 0.003
    """The share of the lasting part's certainty that each frame gives up."""
    frame_scale: float = 0.08
    frame_features: float = 0.05
    frame_local: float = 0.08
    reach_views: float = 0.2
    reach_log_depth: float = 0.3
    noise: float = 0.03


class Points(NamedTuple):
    """Measured depths."""

    places: Floats
    """(N, 2) shares of the view's width and height."""
    log_depth: Floats


def sample(values: Floats, places: Floats) -> Floats:
    """Bilinear samples, (N, ...), of an (h, w, ...) map at shares of its width and height."""
    size = np.array(values.shape[1::-1])
    at = (places * size - 0.5).clip(0, size - 1.001)
    (x, y), (across, down) = at.astype(int).T, (at % 1).astype(np.float32).T
    across, down = (share.reshape(-1, *[1] * (values.ndim - 2)) for share in (across, down))
    upper, lower = (
        values[row, x] * (1 - across) + values[row, x + 1] * across for row in (y, y + 1)
    )
    return upper * (1 - down) + lower * down


def _normalised(maps: list[Floats]) -> list[Floats]:
    """Maps whose vectors have a joint length of about 1, whatever the network."""
    return [m / np.sqrt(np.square(m[::2, ::2]).sum(-1).mean() * len(maps) + 1e-12) for m in maps]


class Correction:
    """What range points have taught, to be added to the decoder's log depth.

    The products run in torch: numpy's BLAS threads would spin on the cores that the network needs.
    """

    def __init__(self, priors: Priors | None = None) -> None:
        self._priors = priors or Priors()
        self._lasting: tuple[Tensor, Tensor] | None = None
        """The weights, and their covariance."""

    @property
    def has_learned(self) -> bool:
        """Whether any points have been taken in."""
        return self._lasting is not None

    def lasting(self, features: list[Floats], log_depth: Floats) -> Floats:
        """The correction for a frame without points."""
        if self._lasting is None:
            return np.zeros_like(log_depth)
        return _apply(_normalised(features), self._lasting[0], log_depth.shape)

    def learn(
        self, features: list[Floats], log_depth: Floats, points: Points
    ) -> tuple[Floats, float] | None:
        """The correction for this frame, and the mean error at the points before it.

        None if most points are wild, as from a sensor in another unit or a wrong transform.
        """
        priors, maps = self._priors, _normalised(features)
        predicted = sample(log_depth, points.places)
        sane = abs(points.log_depth - predicted) < _WILD_BEYOND
        if sane.mean() <= 0.5:
            return None
        places, predicted = points.places[sane], predicted[sane]
        columns: list[np.ndarray] = [
            np.ones((len(places), 1)),
            *(sample(one, places) for one in maps),
        ]
        design = torch.from_numpy(np.concatenate(columns, 1, dtype=np.float64))
        prior = _variances(priors.lasting_scale, priors.lasting_features, design.shape[1]).diag()
        passing = _variances(priors.frame_scale, priors.frame_features, design.shape[1])
        weights, covariance = self._lasting or (torch.zeros_like(passing), prior)
        covariance = covariance.lerp(prior, priors.renewal)
        gaps = torch.from_numpy(points.log_depth[sane] - predicted) - design @ weights

        spots = self._spots(places, predicted)
        reach = covariance @ design.T
        signal = design @ reach + (design * passing) @ design.T + self._nearness(spots, spots)
        pulls, inverse = _robust_solve(signal, gaps, priors.noise)
        weights = weights + reach @ pulls
        self._lasting = (weights, covariance - reach @ inverse @ reach.T)

        height, width = log_depth.shape
        grid = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / n for n in (width, height)))
        cells = self._spots(np.stack(grid, -1).reshape(-1, 2), log_depth.ravel())
        local = torch.cat(
            [self._nearness(part, spots) @ pulls.float() for part in cells.split(2048)]
        )
        linear = _apply(maps, weights + passing * (design.T @ pulls), log_depth.shape)
        return linear + local.view(height, width).numpy(), float(gaps.abs().mean())

    def _spots(self, places: Floats, log_depth: Floats) -> Tensor:
        priors = self._priors
        parts = [places / priors.reach_views, log_depth[:, None] / priors.reach_log_depth]
        return torch.from_numpy(np.concatenate(parts, 1, dtype=np.float32))

    def _nearness(self, first: Tensor, second: Tensor) -> Tensor:
        """Errors go together where cells are close both in the view and in depth."""
        return torch.cdist(first, second).neg_().exp_() * self._priors.frame_local**2


def _variances(scale: float, features: float, count: int) -> Tensor:
    return torch.tensor([scale] + [features] * (count - 1), dtype=torch.float64).square()


def _robust_solve(signal: Tensor, gaps: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """Each point's pull, and the inverse covariance. Points that the rest deny count less."""
    variances = torch.full_like(gaps, noise**2)
    for _ in range(_REWEIGHTINGS):
        inverse = torch.linalg.inv(signal + variances.diag())
        pulls = inverse @ gaps
        left_out = pulls / inverse.diagonal()
        variances = noise**2 + (left_out.square() / (4 * noise)).square()
    return pulls, inverse


def _apply(maps: list[Floats], weights: Tensor, shape: tuple[int, ...]) -> Floats:
    offset, *parts = weights.float().split([1, *(one.shape[2] for one in maps)])
    planes = (torch.from_numpy(one) @ part for one, part in zip(maps, parts, strict=True))
    return float(offset) + np.sum([cv2.resize(p.numpy(), shape[::-1]) for p in planes], axis=0)
