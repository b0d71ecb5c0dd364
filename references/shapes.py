"""Scores of shape, which need dense truth and ignore the scale. Both look at 320 columns."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from adaptive_depth_ros.frame import FARTHEST_M
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import resize_nearest

_COLUMNS = 320
_SPAN = np.arange(-5, 6)


def _both(depth_m: Floats, truth_m: Floats) -> list[Floats]:
    rows = round(len(truth_m) * _COLUMNS / truth_m.shape[1])
    return [resize_nearest(one, _COLUMNS, rows).clip(max=FARTHEST_M) for one in (depth_m, truth_m)]


def _grown(mask: NDArray, pixels: int) -> NDArray:
    return ndimage.maximum_filter(mask, 2 * pixels + 1)


def _steps(depth_m: Floats) -> NDArray:
    log = np.pad(np.log(depth_m), 1, constant_values=np.nan)
    return np.fmax(abs(log[2:, 1:-1] - log[:-2, 1:-1]), abs(log[1:-1, 2:] - log[1:-1, :-2])) > 0.1


def edge_f1(depth_m: Floats, truth_m: Floats) -> float:
    """Of steps over 10% across two pixels, matched within two. Holes excuse a step beside them."""
    depth_m, truth_m = _both(depth_m, truth_m)
    ours, true = _steps(depth_m), _steps(truth_m)
    right = ours & _grown(true, 2)
    wrong = ours & ~right & ~_grown(np.isnan(truth_m), 2)
    if not right.any():
        return 0.0
    return float(2 / (1 / _grown(ours, 2)[true].mean() + 1 + wrong.sum() / right.sum()))


def _planes(depth_m: Floats, focal: float) -> tuple[NDArray, NDArray]:
    """The unit normal of the plane that fits 1/z around each pixel, and the pixel's gap to it."""
    level, ramp = np.full(len(_SPAN), 1 / len(_SPAN)), _SPAN / (_SPAN @ _SPAN)
    mean, by_x, by_y = (
        ndimage.correlate(1 / depth_m, np.outer(*axes), mode="mirror")
        for axes in ((level, level), (level, ramp), (ramp, level))
    )
    y, x = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in depth_m.shape), indexing="ij")
    normals = np.array([by_x * focal, by_y * focal, mean - x * by_x - y * by_y])
    return normals / np.linalg.norm(normals, axis=0), abs(1 / (depth_m * mean) - 1)


def tilt_deg(depth_m: Floats, truth_m: Floats, focal_widths: float) -> float:
    """The median angle between normals, where the truth is within 0.3% of a plane all around."""
    (ours, _), (true, gap) = (_planes(z, focal_widths * _COLUMNS) for z in _both(depth_m, truth_m))
    cosines = (ours * true).sum(0)[~_grown(~(gap < 0.003), 3)]
    return float(np.degrees(np.arccos(min(np.nanmedian(cosines), 1))))
