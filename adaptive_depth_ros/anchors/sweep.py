"""Refine depth between the corners, by trying a few depths in every cell against a keyframe."""

import cv2
import numpy as np

from adaptive_depth_ros.anchors.matching import TEXTURE_LEVELS, pooled, warp_map
from adaptive_depth_ros.anchors.motion import Triangulation
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import median

_STEPS = np.array([-0.75, -0.35, -0.13, 0, 0.13, 0.35], np.float32)
"""In log depth. The first finds poles and signs that the network merged with their background."""
_SHARPNESS = 12.0
"""The log odds against a depth that matches twice as badly as the best."""
_MOST_LOG_ODDS = 7.0
"""From one cell, which may be hidden in the keyframe."""
_MEMORY, _OTHER_SURFACE = 0.6, 0.25
"""The keyframe's share of a cell, and the gap in log depth at which it has halved."""
_LEAST_COST = TEXTURE_LEVELS / 12


def carried(seen: Triangulation, log_depth: Floats) -> Floats:
    """What to add to each cell for the keyframe's depth, so that evidence adds up over frames."""
    pose, lens = seen.pose, seen.view.camera.resized(*log_depth.shape[::-1])
    other = seen.keyframe.view.camera.resized(*seen.keyframe.log_depth.shape[::-1])
    warp = warp_map(lens, np.exp(-log_depth), other, pose)
    then = cv2.remap(seen.keyframe.log_depth, warp, None, cv2.INTER_LINEAR, borderValue=(np.nan,))
    (x, y), (a, b, c, ahead_m) = lens.rays(), pose[2].tolist()
    gaps = np.log(((np.exp(then) - ahead_m) / (a * x + b * y + c)).clip(0.01)) - log_depth
    if not (known := np.isfinite(gaps)).any():
        return np.zeros_like(log_depth)
    gaps = np.where(known, gaps - median(gaps[known][::7]), 0)
    return np.asarray(_MEMORY * gaps / (1 + (gaps / _OTHER_SURFACE) ** 2), np.float32)


def sweep(seen: Triangulation, log_depth: Floats, spread: Floats) -> Floats:
    """The posterior mean of what to add to each cell, under a Laplace prior of `spread`."""
    view, other, inverse = seen.view, seen.keyframe.view, np.exp(-log_depth)
    # Over so few depths a pixel moves nearly in proportion to inverse depth.
    here, nearer = (warp_map(view.camera, n * inverse, other.camera, seen.pose) for n in (1, 1.2))
    costs, warp = [], np.empty_like(here)
    for share in (np.expm1(-_STEPS) / 0.2).tolist():
        cv2.addWeighted(here, 1 - share, nearer, share, 0, warp)
        texture = cv2.remap(other.texture, warp, None, cv2.INTER_LINEAR, borderValue=(128,))
        costs.append(pooled(cv2.absdiff(texture, view.texture)))
    cost = np.array(costs, np.float32)
    best = cost.min(0)
    against = np.minimum((cost - best) * (_SHARPNESS / (best + _LEAST_COST)), _MOST_LOG_ODDS)
    against = np.array([cv2.GaussianBlur(one, (3, 3), 0) for one in against]) / seen.misfit**2
    steps = _STEPS[:, None, None]
    weights = np.exp(-against - abs(steps) / spread)
    return np.asarray((weights * steps).sum(0) / weights.sum(0), np.float32)
