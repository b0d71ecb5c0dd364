"""Correct one frame by all the points that there are."""

import numpy as np

from adaptive_depth_ros.anchors.correction import Correction, Fit
from adaptive_depth_ros.anchors.motion import Triangulation
from adaptive_depth_ros.anchors.sweep import carried, sweep
from adaptive_depth_ros.anchors.traffic import Traffic
from adaptive_depth_ros.frame import USUAL_ERROR
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.inverse_depth import fit_line
from adaptive_depth_ros.geometry.pictures import median, resized, values_at
from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.networks.protocol import Prediction

_ERROR_RANGE = (0.03, 0.5)
_OVERLAP_SHARE = 0.05
"""Of the corners' common variance, beside range points. Corners lie on near edges, so much of what
differs where the two overlap is no error of scale."""
_SHIFT_SIGMA, _MOST_BEND = 0.2, 1.5
"""Of a relative model's shift, in median inverse depths; and how much farther it may put a cell."""
_EXPLAINED = 0.4
"""The share of the network's squared error that sure points nearby take away."""
_POINTS_TO_TELL = 8
"""So many range points say as much about the error as the network does."""
_LEAST_SPREAD = 0.07
"""In shares of the picture. A scan's line cannot vouch for a change above or below it."""


def fuse(
    correction: Correction,
    prediction: Prediction,
    frozen: Floats,
    log_depth: Floats,
    ranged: Points | None,
    seen: Triangulation | None,
) -> tuple[Fit, Points | None]:
    """The fit of a range sensor's points and motion's, and new ones that are safe to learn from.

    `log_depth` is `frozen` after adaptation. What may be moving is held by the frozen depth, so
    that no push away can be learned and then repeated.
    """
    error = np.full_like(log_depth, USUAL_ERROR)
    if prediction.error is not None:
        error = resized(prediction.error, log_depth.shape).clip(*_ERROR_RANGE)
    sensors, traffic = [ranged] if ranged else [], seen and Traffic.of(seen, frozen)
    if seen and traffic:
        corners = seen.points.where(traffic.standing)
        sensors.append(corners._replace(common=corners.common * (_OVERLAP_SHARE if ranged else 1)))
    bend = _shifted(log_depth, sensors[0]) if prediction.is_relative else 0
    is_new = bool(ranged or (seen and seen.own))
    fit = correction.update(prediction.features, log_depth + bend, error, sensors, is_new=is_new)
    fit, adapted = fit._replace(correction=fit.correction + bend), log_depth - frozen
    labels = ranged if ranged and not _is_a_line(ranged) else None
    if not (seen and traffic):
        return fit, labels

    dense, total = (
        _between_points(seen, log_depth + fit.correction, error),
        adapted + fit.correction,
    )
    # Range points are right on what moves, and better than pictures that fit badly.
    cells = (
        traffic.held(total + dense / seen.misfit**2, total)
        if ranged
        else traffic.held(total + dense)
    )
    fit = fit._replace(correction=cells - adapted, coverage=fit.coverage * (1 - traffic.in_the_way))
    if not labels and seen.confirmed and seen.own:
        labels = traffic.held_points(corners, frozen)
    return fit, labels


def _is_a_line(points: Points) -> bool:
    return bool(np.linalg.eigvalsh(np.cov(points.places.T, bias=True))[0] < _LEAST_SPREAD**2)


def _shifted(log_depth: Floats, points: Points) -> Floats:
    """What the points' shift of inverse depth adds to each cell, apart from its scale."""
    inverse, measured = np.exp(-log_depth), np.exp(-points.log_depth)
    own, sigma = values_at(inverse, points.places), np.sqrt(points.variance + USUAL_ERROR**2)
    scale, shift = fit_line(own, measured, sigma, _SHIFT_SIGMA * median(measured))
    bend = -np.log(np.maximum(scale * inverse + shift, scale * inverse / _MOST_BEND)) - log_depth
    return np.asarray(bend - median(values_at(bend, points.places)), np.float32)


def _between_points(seen: Triangulation, log_depth: Floats, error: Floats) -> Floats:
    """What the keyframe's depth and picture add to each cell. A new keyframe keeps the result."""

    def in_odometrys_metres(cells: Floats) -> Floats:
        """Other evidence moves the scale, but must not move the one that is carried on."""
        gaps = values_at(cells, seen.points.places) - seen.points.log_depth
        return cells - np.float32(median(gaps))

    start = in_odometrys_metres(log_depth)
    dense = carried(seen, start) if seen.keyframe.refined else np.zeros_like(start)
    dense += sweep(seen, start + dense, error)
    if seen.own:
        seen.own.log_depth, seen.own.refined = in_odometrys_metres(start + dense), True
    return dense


def remaining_error(
    prediction: Prediction, fit: Fit | None, ranged: Points | None
) -> Floats | None:
    """The error to expect in all. Points narrow its local part, and bring their own scale."""
    if (error := prediction.error) is None:
        return None
    if fit is None:
        return np.hypot(error, np.float32(prediction.scale_error))
    coverage = resized(fit.coverage, error.shape)
    narrowed = error * np.sqrt(1 - _EXPLAINED * coverage**2)
    if ranged:
        # Each range point tests the others' fit, which says little of what is far from them all.
        count = len(ranged.places)
        ratio = fit.missed[:count].mean() / values_at(narrowed, ranged.places).mean()
        nearness = (coverage / values_at(coverage, ranged.places).mean()).clip(max=1)
        narrowed *= 1 + (ratio - 1) * nearness**2 * (count / (count + _POINTS_TO_TELL))
    return np.hypot(narrowed, np.float32(min(prediction.scale_error, fit.scale_variance**0.5)))
