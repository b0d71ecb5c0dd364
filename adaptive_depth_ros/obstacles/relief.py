"""What rises from the floor, and where the floor falls away.

A network's floor is bent by more than a small box is high. So each point is compared with the floor
just before it, which is bent alike. The constants were chosen on renders and on training frames.
"""

from typing import NamedTuple

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.ground import Ground
from adaptive_depth_ros.geometry.pictures import grown, regions_of
from adaptive_depth_ros.obstacles.profile import Profile

_BEFORE = (0.5, 0.75)
"""The floor before a point lies between these shares of its range."""
_BEFORE_COLUMNS, _PLANE_WEIGHT = 9, 3.0
_DROP_WINDOW = (21, 3)
"""Columns and rows. An edge is long, and noise is not."""
_DROP_SURROUNDS, _FEWEST_CORNERS = (9, 15), 2
_BORNE_OUT_DROPS, _UNMEASURED_DROPS = 0.75, 3.0
"""Times the usual depth: if corners must agree, and if the network alone shows the step."""
_EDGE_SHARE = 0.9
"""Depth rounds an edge off, so a drop shows only a little beyond it."""
_MOST_ERROR = 0.1
"""The stated error is far larger at outlines, but only because they may be the background."""
_FARTHEST_M = 1e3


class Relief(NamedTuple):
    """For each cell of a profile."""

    heights_m: Floats
    rises: Hidden
    nearest_m: Floats
    """The near end of its range."""
    edges_m: Floats
    """If it lies in a drop, the range by which the floor has ended; else +inf."""


def _floor_before(profile: Profile, heights_m: Floats, is_floor: Hidden) -> Floats:
    """The mean height of the floor a little nearer than each cell, and a little to both sides."""
    stacked = np.stack([np.where(is_floor, heights_m, 0), is_floor], -1, dtype=np.float32)
    sums = np.cumsum(cv2.blur(stacked, (_BEFORE_COLUMNS, 1)), 0)
    sums, rows_m = np.concatenate([np.zeros_like(sums[:1]), sums]), profile.on_floor_m[:, 0]
    first, last = (np.searchsorted(rows_m, share * rows_m) for share in _BEFORE)
    total, count = np.moveaxis(sums[last] - sums[first], -1, 0)
    return np.asarray(total / (count + _PLANE_WEIGHT), np.float32)


def _steps_down(profile: Profile, heights_m: Floats, is_floor: Hidden, caution: float) -> Hidden:
    """Where the floor lies lower than it did before, by more than a slope would explain."""
    height_m, on_floor_m = profile.floor.height_m, profile.on_floor_m
    if len(nearest_m := heights_m[is_floor][: 4 * heights_m.shape[1]]):
        heights_m = heights_m - np.median(nearest_m)
    steps_m = (heights_m - _floor_before(profile, heights_m, is_floor)).clip(-0.3 * height_m)
    steps_m[~is_floor] = 0
    means_m = cv2.blur(steps_m, _DROP_WINDOW, borderType=cv2.BORDER_CONSTANT)
    least_m = 0.07 * height_m + 0.002 * on_floor_m**2
    return np.asarray(means_m < -caution * least_m)


def _borne_out(profile: Profile, drops: Hidden, is_floor: Hidden) -> Hidden:
    """The regions of `drops` in which a quarter of the corners lie under the mount's floor.

    Corners show a drop's full depth. The depth between them is only nudged, and keeps the bends
    that the network gave it.
    """
    rows, columns, heights_m = profile.corners
    least_m = 0.03 + 0.03 * profile.floor.height_m + 0.01 * profile.on_floor_m[rows, 0]
    regions = regions_of(grown(drops, *_DROP_SURROUNDS))
    counted, count = regions[rows, columns] * is_floor[rows, columns], int(regions.max()) + 1
    under, every = (np.bincount(counted, w, count) for w in (heights_m < -least_m, None))
    return drops & ((under >= _FEWEST_CORNERS) & (under >= 0.25 * every))[regions]


def relief_of(profile: Profile, seen: Ground, *, is_measured: bool) -> Relief:
    """Over the floor as `seen` in the depth, which `is_measured` if points gave its metres."""
    height_m, on_floor_m = profile.floor.height_m, profile.on_floor_m
    scale, ranges_m = height_m / seen.height_m, profile.ranges_m.clip(max=_FARTHEST_M)
    dips = profile.dips(seen.down)
    heights_m = height_m - ranges_m * dips * np.float32(scale)
    high = heights_m > np.minimum(0.18 + 0.03 * ranges_m, 0.45)
    deep = heights_m < -(0.1 + 0.01 * height_m + 0.06 * on_floor_m)
    is_floor = np.isfinite(profile.ranges_m) & ~(high | deep)
    before_m = _floor_before(profile, heights_m, is_floor)
    rises = high | (heights_m - before_m > 0.055 + 0.04 * height_m**2 + 0.004 * ranges_m)

    nearest_m = profile.ranges_m * np.exp(-profile.error.clip(max=_MOST_ERROR))
    if not is_measured:
        nearest_m *= (scale / (1 - before_m / height_m).clip(0.5)).clip(max=1)
    is_floor &= ~rises
    drops = _steps_down(profile, heights_m, is_floor, _UNMEASURED_DROPS)
    if len(profile.corners[0]):
        # A fitted plane would lean across the step, and hide it.
        steps = _steps_down(
            profile, height_m + ranges_m * profile.slopes, is_floor, _BORNE_OUT_DROPS
        )
        drops |= _borne_out(profile, steps, ~rises)
    drops |= cv2.blur(deep.astype(np.float32), (5, 5)) > 0.7
    edges_m = np.where(drops, _EDGE_SHARE * on_floor_m, np.float32(np.inf))
    # What stands on the floor is no farther than the floor that it hides.
    return Relief(heights_m, rises, np.minimum(nearest_m, height_m / dips.clip(1e-6)), edges_m)
