"""What stands on the floor, as the ranges that a laser scanner would give."""

import math
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.pictures import resize_nearest

_COLUMNS = 160
_CLEARANCE_M, _CLEARANCE_SLOPE = 0.04, 0.02
"""How far the floor may seem to rise: at the camera, and more for each metre away."""
_LEAST_POINTS = 3


class Ground(NamedTuple):
    """The plane of the points p with `down` . p = `height_m`."""

    down: Floats
    height_m: float


class Scan(NamedTuple):
    """Beams from right to left, in the plane of the camera's optical axis and its rows."""

    first_rad: float
    step_rad: float
    ranges_m: Floats
    """+inf where the way is clear, and NaN where the camera has no depth."""


def scan_of(
    depth_m: Floats, camera: Camera, ground: Ground | None, top_m: float, reach_m: float
) -> Scan:
    """The nearest thing in each direction that rises from `ground` and is lower than `top_m`.

    With no `ground`, everything is an obstacle.
    """
    size = (_COLUMNS, max(round(_COLUMNS * camera.height / camera.width), 2))
    small = camera.resized(*size)
    small_m = resize_nearest(depth_m, *size)
    points_m = small.unproject(small_m.clip(max=2 * reach_m))[~np.isnan(small_m)]
    down = ground.down if ground else np.array([0, 1, 0], np.float32)
    # Each point slides along the vertical into the beams' plane, so a tilted camera's marks
    # still fall on the right cells of a map.
    right_m, _, ahead_m = (points_m - points_m[:, 1:2] / down[1] * down).T
    right_m, ahead_m = right_m + camera.centre_m[0], ahead_m + camera.centre_m[2]
    distances_m = np.hypot(right_m, ahead_m)
    blocks = distances_m < reach_m
    if ground:
        heights_m = ground.height_m - (points_m * down).sum(1)
        blocks &= (heights_m > _CLEARANCE_M + _CLEARANCE_SLOPE * distances_m) & (heights_m < top_m)
    first, last = (math.atan((small.cx - x) / small.fx) for x in (small.width - 1, 0))
    count = _COLUMNS // 2
    step = (last - first) / (count - 1)
    beams = np.rint((np.arctan2(-right_m, ahead_m) - first) / step).astype(int)
    inside = (beams >= 0) & (beams < count)
    beams, distances_m = beams[inside], np.where(blocks, distances_m, np.inf)[inside]
    counts, order = np.bincount(beams, minlength=count), np.lexsort((distances_m, beams))
    ranges_m, seen = np.full(count, np.nan, np.float32), counts >= _LEAST_POINTS
    ranges_m[seen] = distances_m[order][(counts.cumsum() - counts)[seen] + _LEAST_POINTS - 1]
    return Scan(first, step, ranges_m)
