"""Correct one frame by all the points that there are."""

import numpy as np

from adaptive_depth_ros.anchors.correction import USUAL_ERROR, Correction, Fit, Points
from adaptive_depth_ros.anchors.motion import Triangulation
from adaptive_depth_ros.anchors.sweep import carried, sweep
from adaptive_depth_ros.anchors.traffic import in_the_way, most_correction
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import median, resized, values_at
from adaptive_depth_ros.networks.protocol import Prediction

_ERROR_RANGE = (0.03, 0.5)
_EXPLAINED = 0.4
"""The share of the network's squared error that sure points nearby take away."""


def fuse(
    correction: Correction,
    prediction: Prediction,
    log_depth: Floats,
    ranged: Points | None,
    seen: Triangulation | None,
) -> Fit:
    """The fit of a range sensor's points and motion's, of which there is at least one."""
    error = np.full_like(log_depth, USUAL_ERROR)
    if prediction.error is not None:
        error = resized(prediction.error, log_depth.shape).clip(*_ERROR_RANGE)
    sensors = [ranged] if ranged else []
    if seen is None:
        return correction.update(prediction.features, log_depth, error, sensors)

    points = seen.points
    corrections = points.log_depth - values_at(log_depth, points.places)
    most = most_correction(seen.log_scale, corrections)
    risk = in_the_way(log_depth + np.float32(seen.log_scale), seen.view.camera, seen.travel)
    farther = corrections - seen.log_scale > USUAL_ERROR
    sensors.append(points.where(~(farther & (values_at(risk, points.places) > 0.5))))
    is_new = bool(seen.own or ranged)
    fit = correction.update(prediction.features, log_depth, error, sensors, is_new=is_new)
    cells = _densified(seen, log_depth + fit.correction, error) - log_depth
    # A range sensor measures a moving thing rightly, so it may put one farther.
    ceiling = np.maximum(fit.correction, most) if ranged else most
    cells -= risk * (cells - ceiling).clip(0)
    return fit._replace(correction=cells, coverage=fit.coverage * (1 - risk))


def _densified(seen: Triangulation, log_depth: Floats, error: Floats) -> Floats:
    """The depth refined between the points. A new keyframe keeps it."""
    # Other evidence may have moved the scale from odometry's, which the baseline is in.
    places = seen.points.places
    shift = np.float32(median(values_at(log_depth, places) - seen.points.log_depth))
    dense = carried(seen, log_depth - shift) if seen.keyframe.refined else np.zeros_like(log_depth)
    dense += sweep(seen, log_depth - shift + dense, error)
    if seen.own:
        seen.own.log_depth, seen.own.refined = log_depth + dense, True
    return log_depth + dense


def narrowed(error: Floats, coverage: Floats) -> Floats:
    """The error to expect after a fit."""
    return error * resized(np.sqrt(1 - _EXPLAINED * coverage**2), error.shape)
