"""Correct log depth by measured points: a Kalman filter, plus a Gaussian process for each frame.

At a point i, the measured less the predicted log depth is modelled as

    y_i = h_i . w  +  v  +  a_i f(s_i)  +  c  +  e_i

    h_i  (D,)  1, then the network's frozen features there. With no features, D is 1
    w    (D,)  the lasting error, N(m, P): the filter's state, which outlives the sensor
    v          this frame's own error of scale, N(0, q)
    f          what features cannot tell: a Gaussian process, k(s, t) = exp(-|s - t|)
    a_i        its size, which follows the error that the network expects there
    s_i  (3,)  the place in the view and the predicted log depth, in correlation lengths
    c          the error that all of one sensor's points share, such as odometry's scale
    e_i        the point's noise, N(0, R_i)

With H (N, D), K = a a' k and C over a frame's N points, and P0 the prior of w:

    P  <- (1 - forgetting) P + forgetting P0           predict
    r   = y - H m                                      innovation, (N,)
    S   = H P H' + q + K + C + R                       its covariance, (N, N)
    m  <- m + P H' S^-1 r                              update
    P  <- P - P H' S^-1 H P

A cell then gets its posterior mean, h . m + (q + a k(s, points) a) S^-1 r. Neighbouring views
share their errors, so only one in a few updates m and P. The others take m as known.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import median, resized, values_at
from adaptive_depth_ros.geometry.points import Points

# Standard deviations, in log depth.
_LASTING_SCALE = 0.1
"""A new camera or place shifts all depth by about the network's usual error."""
_LASTING_FEATURES = 0.06
"""Less for kinds of surface. Features have unit length, so this too is in log depth."""
_FRAME_SCALE = 0.12
"""Indoors, the scale swings by this much from one view to another."""
_LOCAL = 1.1
"""Times the expected error: what is left once the scale is right is nearly all of it."""
_RANGE_NOISE = 0.03
"""Not the sensor's own, but that of its calibration and timing, and of a cell's width."""

_LENGTH_VIEWS, _LENGTH_LOG_DEPTH = 0.2, 0.3
"""About one object: a fifth of the view, and not the background 35% behind it."""
_VIEWS_AN_UPDATE = 3
_FORGETTING = 0.01
"""Certainty fades over about 300 views, or the filter would stop following a changing place."""
_SURPRISE_BEYOND = 0.25
"""A scale this far off is outside the prior, which is then widened to twice as much."""
_WILD_BEYOND = math.log(3)
"""No prior explains such an error. It comes from another unit, or a wrong transform."""
_OUTLIER_SIGMAS = 2.0
_UNCHECKED_SCALE, _UNCHECKED_DETAIL = 0.07, 0.2
"""How far the lasting error of one stretch is from that of the next."""
_UNSUPPORTED, _ENOUGH_COVERAGE = 0.3, 0.6
"""Far from any point, only a correction beyond this puts things farther."""


class Fit(NamedTuple):
    """What a frame's points give, for each cell."""

    correction: Floats
    coverage: Floats
    """From 0 far from any point, to about 1 among sure ones."""
    innovation: float
    """The mean absolute one."""
    scale_variance: float
    """The least c among the sensors."""
    missed: Floats
    """For each point, how far the other points' correction is from it."""


def choose_points(range_m: Floats, most: int) -> Points | None:
    """At most `most` of a sparse depth image's points, drawn at random but alike on every run."""
    if not len(measured := np.flatnonzero((range_m > 0) & (range_m < np.inf))):
        return None
    rng = np.random.default_rng(len(measured))
    chosen = rng.choice(measured, min(most, len(measured)), replace=False)
    rows, columns = np.unravel_index(chosen, range_m.shape)
    places = ((np.stack([columns, rows], 1) + 0.5) / range_m.shape[::-1]).astype(np.float32)
    return Points(places, np.log(range_m[rows, columns]), np.full(len(chosen), _RANGE_NOISE**2))


def without_wild(points: Points, log_depth: Floats) -> Points | None:
    """The points that some prior explains; None unless those are most."""
    sane = abs(points.log_depth - values_at(log_depth, points.places)) < _WILD_BEYOND
    return points.where(sane) if sane.mean() > 0.5 else None


def significant(correction: Any, sigma: Any) -> Any:
    """Keep a correction that is well beyond its own error, and drop one that is well within it."""
    return correction * (1 - np.exp2(-((correction / (sigma + 1e-6)) ** 2)))


def scale_update(innovation: float, sigma: float, fit: Fit | None) -> float:
    """What a measure of the scale alone adds to every cell, after any points have had their say."""
    if fit is None:
        return float(significant(innovation, sigma))
    return innovation * fit.scale_variance / (fit.scale_variance + sigma**2)


class Correction:
    """The filter's state."""

    def __init__(self) -> None:
        self._state: tuple[Floats, Floats] | None = None
        """m (D,) and P (D, D), once there have been points."""
        self._views, self._lengths = 0, list[float]()
        self.log_scale: float | None = None
        """The mean of the last correction."""

    def inherit(self, other: "Correction", log_ratio: float) -> None:
        """Until it has points of its own, keep the scale of a network `log_ratio` nearer."""
        if self._state is None and other.log_scale is not None:
            self.log_scale = other.log_scale - log_ratio

    def lasting(self, features: Sequence[Tensor], shape: tuple[int, ...]) -> Floats | None:
        """What is significant of h . m in each cell, for a frame without points."""
        if self._state:
            linear = _linear(features, self._lengths, self._state[0], shape)
            self.log_scale = float(linear.mean())
            detail = significant(linear - self.log_scale, _UNCHECKED_DETAIL)
        elif self.log_scale is None:
            return None
        else:
            detail = np.zeros(shape, np.float32)
        return detail + significant(np.float32(self.log_scale), _UNCHECKED_SCALE)

    def update(
        self,
        features: Sequence[Tensor],
        log_depth: Floats,
        error: Floats,
        sensors: Sequence[Points],
        *,
        is_new: bool = True,
    ) -> Fit:
        """Fit a frame, whose `error` the network expects. Only a view that `is_new` counts."""
        shape, local = log_depth.shape, _LOCAL * error
        places, measured, noise = (
            np.concatenate(parts, dtype=np.float32)
            for parts in list(zip(*sensors, strict=True))[:3]
        )
        linear = (
            _linear(features, self._lengths, self._state[0], shape)
            if self._state
            else np.zeros_like(local)
        )
        predicted, sizes = values_at(log_depth, places), values_at(local, places)
        innovation = measured - predicted - values_at(linear, places)
        inputs = _kernel_inputs(places, predicted, shape)
        kernel = _kernel(inputs, inputs)
        signal = kernel * (sizes[:, None] * sizes) + np.float32(_FRAME_SCALE**2)
        for one, end in zip(sensors, np.cumsum([len(one.places) for one in sensors]), strict=True):
            signal[end - len(one.places) : end, end - len(one.places) : end] += one.common

        shift = median(innovation)
        surprise = (2 * shift) ** 2 if abs(shift) > _SURPRISE_BEYOND else 0
        self._views += is_new
        if not self._state or surprise or (is_new and self._views % _VIEWS_AN_UPDATE == 0):
            self._lengths = self._lengths or _lengths(features)
            design = _design(features, self._lengths, places)
            mean, covariance = self._predicted(design.shape[1], surprise)
            cross = covariance @ design.T
            precision, noise = _robust_precision(signal + design @ cross, noise, innovation)
            gain = cross @ precision
            mean, covariance = mean + gain @ innovation, covariance - gain @ cross.T
            self._state = (mean, (covariance + covariance.T) / 2)
            linear = _linear(features, self._lengths, mean, shape)
        else:
            precision, noise = _robust_precision(signal, noise, innovation)

        weighted, sureness = precision @ innovation, 1 / (kernel.sum(1) + noise / sizes**2)
        own, coverage = _spread(log_depth, inputs, np.stack([weighted * sizes, sureness]))
        correction = linear + _FRAME_SCALE**2 * float(weighted.sum()) + own * local
        self.log_scale = float(correction.mean())
        doubt = _UNSUPPORTED * (1 - coverage / _ENOUGH_COVERAGE).clip(0) * (correction > 0)
        return Fit(
            significant(correction, doubt),
            coverage.clip(0, 1),
            float(abs(innovation).mean()),
            min(one.common for one in sensors),
            abs(weighted / precision.diagonal()),
        )

    def _predicted(self, size: int, surprise: float) -> tuple[Floats, Floats]:
        prior = np.diag(
            np.array([_LASTING_SCALE] + [_LASTING_FEATURES] * (size - 1), np.float32) ** 2
        )
        mean, covariance = self._state or (np.zeros(size, np.float32), prior)
        covariance = covariance + np.float32(_FORGETTING) * (prior - covariance)
        covariance[0, 0] += surprise
        return mean, covariance


def _lengths(features: Sequence[Tensor]) -> list[float]:
    """What to divide each map by for a joint length of about 1, whatever the network."""
    samples = (one[0, :, ::4, ::4] for one in features)
    return [
        (float(torch.linalg.vector_norm(one)) + 1e-6) * math.sqrt(len(features) / one[0].numel())
        for one in samples
    ]


def _design(features: Sequence[Tensor], lengths: list[float], places: Floats) -> Floats:
    """H, (N, D). The features stay on their device."""
    grid, columns = torch.from_numpy(2 * places - 1)[None, None], [np.ones_like(places[:, :1])]
    for one, length in zip(features, lengths, strict=True):
        values = functional.grid_sample(
            one, grid.to(one), padding_mode="border", align_corners=False
        )
        columns.append((values[0, :, 0].T / length).cpu().numpy())
    return np.concatenate(columns, 1)


def _linear(
    features: Sequence[Tensor], lengths: list[float], weights: Floats, shape: tuple[int, ...]
) -> Floats:
    """The product of `weights` with each cell's h, (h, w)."""
    total = np.full(shape, weights[0], np.float32)
    parts = torch.from_numpy(weights[1:]).split([one.shape[1] for one in features])
    for one, length, part in zip(features, lengths, parts, strict=True):
        plane = (part.to(one) / length) @ one[0].flatten(1)
        total += resized(plane.view(one.shape[2:]).cpu().numpy(), shape)
    return total


@lru_cache(8)
def _cell_places(shape: tuple[int, ...]) -> Floats:
    return ((np.indices(shape)[::-1].reshape(2, -1).T + 0.5) / shape[::-1]).astype(np.float32)


def _kernel_inputs(places: Floats, log_depth: Floats, shape: tuple[int, ...]) -> Floats:
    """The s of each point or cell, (N, 3)."""
    sides = np.array(shape[::-1]) / (_LENGTH_VIEWS * math.sqrt(math.prod(shape)))
    return np.column_stack([(places - 0.5) * sides, log_depth / _LENGTH_LOG_DEPTH]).astype(
        np.float32
    )


def _kernel(first: Floats, second: Floats) -> Floats:
    """k, (N, M). An exponential kernel lets the error break at an object's edge."""
    first, second = first - second[0], second - second[0]
    # |s - t|^2 as one product of (s, |s|^2, 1) with (-2 t, 1, |t|^2).
    left = np.column_stack([first, (first**2).sum(1), np.ones_like(first[:, 0])])
    right = np.column_stack([-2 * second, np.ones_like(second[:, 0]), (second**2).sum(1)])
    values = left @ right.T
    np.sqrt(np.abs(values, out=values), out=values)
    return np.exp(np.negative(values, out=values), out=values)


def _spread(log_depth: Floats, inputs: Floats, rows: Floats) -> list[Floats]:
    """K from each cell to the points, times each of (C, N) `rows`, found at half size."""
    small = resized(log_depth, tuple((n + 1) // 2 for n in log_depth.shape))
    cells = _kernel_inputs(_cell_places(small.shape), small.ravel(), small.shape)
    products = rows @ _kernel(cells, inputs).T
    return [resized(one.reshape(small.shape), log_depth.shape) for one in products]


def _robust_precision(signal: Floats, noise: Floats, innovation: Floats) -> tuple[Floats, Floats]:
    """S^-1, and its R: raised for a point by how far the others' prediction misses it."""
    precision = _inverse(signal + np.diag(noise))
    expected = 1 / precision.diagonal()
    leave_one_out = precision @ innovation * expected
    noise = noise + leave_one_out**4 / (np.float32(_OUTLIER_SIGMAS**4) * expected)
    return _inverse(signal + np.diag(noise)), noise


def _inverse(covariance: Floats) -> Floats:
    """By Cholesky in single precision, where numpy would take double."""
    root, _ = lapack.strtri(lapack.spotrf(covariance, lower=True)[0], lower=True)
    return np.asarray(root.T @ root)
