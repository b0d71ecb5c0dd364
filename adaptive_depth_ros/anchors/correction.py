"""Correct log depth by measured points: a Kalman filter, plus a Gaussian process for each frame.

At a point i, the measured less the predicted log depth is modelled as

    y_i = h_i . w  +  h_i . v  +  f(s_i)  +  e_i

    h_i  (D,)  1, then the network's frozen features there. With no features, D is 1
    w    (D,)  the lasting error, N(m, P): the filter's state, which outlives the sensor
    v    (D,)  this frame's own error, N(0, Q)
    f          what features cannot tell: a Gaussian process, k(s, t) = local^2 exp(-|s - t|)
    s_i  (3,)  the place in the view and the predicted log depth, in correlation lengths
    e_i        the point's noise, N(0, R_i)

With H (N, D) and K (N, N) over a frame's N points, and P0 the prior of w:

    P  <- (1 - forgetting) P + forgetting P0           predict
    r   = y - H m                                      innovation, (N,)
    S   = H P H' + H Q H' + K + R                      its covariance, (N, N)
    m  <- m + P H' S^-1 r                              update
    P  <- P - P H' S^-1 H P

A cell then gets its posterior mean, h . (m + Q H' S^-1 r) + k(s, points) S^-1 r. This is exact
after one frame, where a gradient step a frame would take hundreds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Floats

# Standard deviations, in log depth.
_LASTING_SCALE = 0.1
"""A new camera or place shifts all depth by about the network's usual error."""
_LASTING_FEATURES = 0.1
"""As much again for kinds of surface. Features have unit length, so this too is in log depth."""
_FRAME_SCALE = 0.08
"""One frame's scale is nearly as unsure, so a single frame moves the lasting scale by only half."""
_FRAME_FEATURES = 0.05
"""Half the lasting prior: a kind of surface is mostly wrong in the same way in every frame."""
_LOCAL = 0.08
"""Single objects are misplaced by about the error that is left once the scale is right."""
_RANGE_NOISE = 0.03
"""Not the sensor's own, but that of its calibration and timing, and of a cell's width."""

_LENGTH_VIEWS, _LENGTH_LOG_DEPTH = 0.2, 0.3
"""About one object: a fifth of the view, and not the background 35% behind it."""
_FORGETTING = 0.003
"""Certainty fades over about 300 frames, or the filter would stop following a changing place."""
_WILD_BEYOND = math.log(3)
"""No prior explains such an error. It comes from another unit, or a wrong transform."""
_REWEIGHTINGS = 3
_CELLS_AT_ONCE = 2048


class Points(NamedTuple):
    """Measured depths."""

    places: Tensor
    """(N, 2) shares of the view's width and height."""
    log_depth: Tensor
    variance: Tensor
    """R, (N,)."""


def choose_points(range_m: Floats, most: int) -> Points | None:
    """At most `most` of a sparse depth image's points, drawn at random but alike on every run."""
    if not len(measured := np.flatnonzero((range_m > 0) & (range_m < np.inf))):
        return None
    rng = np.random.default_rng(len(measured))
    chosen = rng.choice(measured, min(most, len(measured)), replace=False)
    rows, columns = np.unravel_index(chosen, range_m.shape)
    places = (np.stack([columns, rows], 1) + 0.5) / range_m.shape[::-1]
    parts = (places, np.log(range_m[rows, columns]), np.full(len(chosen), _RANGE_NOISE**2))
    return Points(*(torch.tensor(part, dtype=torch.float32) for part in parts))


def sample(maps: Tensor, places: Tensor) -> Tensor:
    """Bilinear samples, (N, C), of (1, C, h, w) maps at (N, 2) shares of the width and height."""
    grid = 2 * places.to(maps)[None, None] - 1
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[0, :, 0].T


class Correction:
    """The filter's state. The products run in torch, since numpy's BLAS threads would spin."""

    def __init__(self) -> None:
        self._state: tuple[Tensor, Tensor] | None = None
        """m (D,) and P (D, D), once there have been points."""
        self.log_scale: float | None = None
        """The mean of the last correction."""

    def inherit(self, other: "Correction", log_ratio: float) -> None:
        """Until it has points of its own, keep the scale of a network `log_ratio` nearer."""
        if self._state is None and other.log_scale is not None:
            self.log_scale = other.log_scale - log_ratio

    def lasting(self, features: Sequence[Tensor], log_depth: Tensor) -> Tensor | None:
        """The correction of each cell, h . m, for a frame without points."""
        if self._state is None:
            return None if self.log_scale is None else torch.full_like(log_depth, self.log_scale)
        return self._given(_linear(_unit_length(features), self._state[0], log_depth.shape))

    def _given(self, correction: Tensor) -> Tensor:
        self.log_scale = float(correction.mean())
        return correction

    def update(
        self, features: Sequence[Tensor], log_depth: Tensor, points: Points
    ) -> tuple[Tensor, float] | None:
        """The correction of each cell, and the mean absolute innovation; None if half are wild."""
        points = Points(*(part.to(log_depth) for part in points))
        predicted = sample(log_depth[None, None], points.places)[:, 0]
        sane = (points.log_depth - predicted).abs() < _WILD_BEYOND
        if sane.float().mean() <= 0.5:
            return None
        places, measured, noise, predicted = (part[sane] for part in (*points, predicted))
        maps, inputs = _unit_length(features), _kernel_inputs(places, predicted)
        columns = [torch.ones_like(places[:, :1]), *(sample(one, places) for one in maps)]
        design = torch.cat(columns, 1).double()
        prior = _variances(_LASTING_SCALE, _LASTING_FEATURES, design).diag()
        transient = _variances(_FRAME_SCALE, _FRAME_FEATURES, design)

        mean, covariance = self._state or (torch.zeros_like(transient), prior)
        covariance = covariance.lerp(prior, _FORGETTING)
        innovation = measured - predicted - design @ mean
        cross = covariance @ design.T
        signal = design @ cross + (design * transient) @ design.T + _kernel(inputs, inputs)
        precision = _robust_precision(signal, noise.double(), innovation)
        weighted = precision @ innovation
        mean = mean + cross @ weighted
        self._state = (mean, covariance - cross @ precision @ cross.T)

        linear = _linear(maps, mean + transient * (design.T @ weighted), log_depth.shape)
        correction = self._given(linear + _local(log_depth, inputs, weighted))
        return correction, float(innovation.abs().mean())


def _unit_length(features: Sequence[Tensor]) -> list[Tensor]:
    """Maps whose vectors have a joint length of about 1, whatever the network."""
    squares = (one[..., ::2, ::2].square().sum(1).mean() * len(features) for one in features)
    return [one / (square + 1e-12).sqrt() for one, square in zip(features, squares, strict=True)]


def _variances(scale: float, features: float, design: Tensor) -> Tensor:
    """The diagonal of P0 or Q, (D,)."""
    return design.new_tensor([scale] + [features] * (design.shape[1] - 1)).square()


def _kernel_inputs(places: Tensor, log_depth: Tensor) -> Tensor:
    """The s of each point or cell, (N, 3)."""
    return torch.cat([places / _LENGTH_VIEWS, log_depth[:, None] / _LENGTH_LOG_DEPTH], 1)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    """k, (N, M). An exponential kernel lets the error break at an object's edge."""
    return torch.cdist(first, second).neg_().exp_() * _LOCAL**2


def _robust_precision(signal: Tensor, noise: Tensor, innovation: Tensor) -> Tensor:
    """S^-1, with R raised for a point by how far the others' prediction misses it."""
    variances = noise
    for _ in range(_REWEIGHTINGS):
        precision = torch.linalg.inv(signal + variances.diag())
        leave_one_out = precision @ innovation / precision.diagonal()
        variances = noise + leave_one_out**4 / (16 * noise)
    return precision


def _linear(maps: list[Tensor], weights: Tensor, shape: torch.Size) -> Tensor:
    """The product of `weights` with each cell's h, (h, w)."""
    offset, *parts = weights.float().split([1, *(one.shape[1] for one in maps)])
    total = offset.expand(shape)
    for one, part in zip(maps, parts, strict=True):
        plane = (one.movedim(1, -1) @ part)[None]
        total = total + functional.interpolate(plane, shape, mode="bilinear")[0, 0]
    return total


def _local(log_depth: Tensor, inputs: Tensor, weighted: Tensor) -> Tensor:
    """The mean of f at each cell, (h, w), given the points' s and S^-1 r."""
    axes = ((torch.arange(n, device=log_depth.device) + 0.5) / n for n in log_depth.shape)
    cells = _kernel_inputs(torch.cartesian_prod(*axes).flip(1), log_depth.flatten())
    parts = [_kernel(part, inputs) @ weighted.float() for part in cells.split(_CELLS_AT_ONCE)]
    return torch.cat(parts).view_as(log_depth)
