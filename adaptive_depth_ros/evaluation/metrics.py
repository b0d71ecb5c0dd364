"""Depth errors, without scale alignment."""

import math
from collections.abc import Iterable
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import resize_nearest

SCORED_RANGE_M = (0.1, 80.0)
MEASURES = ("abs_rel", "sq_rel", "rmse", "rmse_log", "si_log", "delta1", "delta2", "delta3")
Scores = dict[str, float]


def without_anchors(truth_m: Floats, anchors: Floats | None) -> Floats:
    """The truth but for the points that the estimator was given."""
    if anchors is None:
        return truth_m
    columns, rows = (anchors * truth_m.shape[::-1]).astype(int).T
    rest_m = truth_m.copy()
    rest_m[rows, columns] = np.nan
    return rest_m


def scored_pixels(
    depth_m: Floats, truth_m: Floats, range_m: tuple[float, float] = SCORED_RANGE_M
) -> tuple[NDArray[np.bool_], Floats, Floats]:
    """Where the truth is in range, with the prediction and the truth there.

    Predictions are clipped to the range. A NaN becomes twice the truth, an error of 100%.
    """
    truth_m = resize_nearest(truth_m, *depth_m.shape[1::-1])
    scored = (truth_m >= range_m[0]) & (truth_m <= range_m[1])
    predicted, true = depth_m[scored].clip(*range_m), truth_m[scored]
    return scored, np.where(np.isnan(predicted), 2 * true, predicted), true


def median_aligned(
    depth_m: Floats, truth_m: Floats, range_m: tuple[float, float] = SCORED_RANGE_M
) -> Floats:
    """The depth scaled to the truth's median. This hides the error that matters most to a robot."""
    scored, _, true = scored_pixels(depth_m, truth_m, range_m)
    given = np.isfinite(predicted := depth_m[scored])
    return depth_m * (np.median(true[given]) / np.median(predicted[given]) if given.any() else 1)


def errors(predicted: Floats, true: Floats) -> Scores:
    """The usual measures over paired depths in metres; empty if there are none."""
    if not len(true):
        return {}
    gap, ratio = predicted - true, np.log(predicted / true)
    return {
        "abs_rel": float(np.mean(abs(gap) / true)),
        "sq_rel": float(np.mean(gap**2 / true)),
        "rmse": math.sqrt(np.mean(gap**2)),
        "rmse_log": math.sqrt(np.mean(ratio**2)),
        "si_log": 100 * float(np.std(ratio)),
        **{f"delta{n}": float(np.mean(abs(ratio) < n * math.log(1.25))) for n in (1, 2, 3)},
    }


def score(depth_m: Floats, truth_m: Floats) -> Scores:
    """One frame's errors."""
    return errors(*scored_pixels(depth_m, truth_m)[1:])


def average(frames: Iterable[Scores]) -> Scores:
    """The mean of per-frame values, each over the frames that have it."""
    columns: dict[str, list[float]] = {}
    for scores in frames:
        for name, value in scores.items():
            columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}
