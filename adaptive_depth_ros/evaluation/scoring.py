"""One frame's figures under the chosen rules, with those that a robot cares about."""

import numpy as np

from adaptive_depth_ros.evaluation.metrics import Scores, errors, median_aligned, scored_pixels
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.settings import ScoringSettings

CROPS = {
    "garg": (0.40810811, 0.99189189, 0.03594771, 0.96405229),
    "eigen": (45 / 480, 471 / 480, 41 / 640, 601 / 640),
}
"""Top, bottom, left and right, as shares of the picture."""
BANDS = ("0-1", "1-2", "2-4", "4-8", "8-16", "16-32", "32-64", "64+")
"""Metres."""
TOO_FAR_RATIO = 1.25


def _window(crop: str, height: int, width: int) -> tuple[slice, slice]:
    shares = CROPS.get(crop, (0, 1, 0, 1))
    top, bottom, left, right = (
        int(share * side + 1e-6)
        for share, side in zip(shares, (height, height, width, width), strict=True)
    )
    return slice(top, bottom), slice(left, right)


def frame_scores(depth_m: Floats, truth_m: Floats, rules: ScoringSettings) -> Scores:
    """The figures of one frame; empty if it has no true point to score."""
    range_m = (rules.min_depth, rules.max_depth)
    if rules.crop != "none":
        window, inside_m = _window(rules.crop, *truth_m.shape), np.full_like(truth_m, np.nan)
        inside_m[window] = truth_m[window]
        truth_m = inside_m
    if rules.align == "median":
        depth_m = median_aligned(depth_m, truth_m, range_m)
    _, predicted, true = scored_pixels(depth_m, truth_m, range_m)
    if not len(true):
        return {}
    ratio = predicted / true
    scores = errors(predicted, true) | {"log_scale": float(np.log(ratio).mean())}
    if (near := true < rules.near).any():
        scores["near_too_far"] = np.count_nonzero(
            near & (ratio > TOO_FAR_RATIO)
        ) / np.count_nonzero(near)
    # A float's exponent is the number of its band.
    bands = np.frexp(true)[1].clip(0, len(BANDS) - 1).astype(np.intp)
    sums, counts = np.bincount(bands, abs(ratio - 1)), np.bincount(bands)
    return scores | {
        f"abs_rel_{BANDS[n]}m": float(sums[n] / counts[n]) for n in np.flatnonzero(counts)
    }
