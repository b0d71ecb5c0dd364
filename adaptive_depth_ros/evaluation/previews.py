"""Depth and error as colour pictures."""

import math
from pathlib import Path

import cv2
import numpy as np

from adaptive_depth_ros.evaluation.metrics import scored_pixels
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import resize_nearest

PREVIEW_RANGE_M = (0.5, 80.0)
WORST_SHOWN_ERROR = 0.5


def _colours(shares: Floats, colour_map: int) -> Pixels:
    levels = (np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)
    picture = np.asarray(
        cv2.cvtColor(cv2.applyColorMap(levels, colour_map), cv2.COLOR_BGR2RGB), np.uint8
    )
    picture[~np.isfinite(shares)] = 0
    return picture


def colour_depth(depth_m: Floats, range_m: tuple[float, float] = PREVIEW_RANGE_M) -> Pixels:
    """RGB: red is near and blue far, on a logarithmic scale; black is sky or unknown."""
    near, far = range_m
    shares = (math.log(far) - np.log(depth_m.clip(near))) / math.log(far / near)
    return _colours(shares, cv2.COLORMAP_TURBO)


def own_range_m(depth_m: Floats) -> tuple[float, float]:
    """A little more than nearly all of a frame's depths span."""
    finite = depth_m[::4, ::4][np.isfinite(depth_m[::4, ::4])]
    near, far = np.percentile(finite, (1, 99)) if len(finite) else PREVIEW_RANGE_M
    return float(near) / 1.05, float(far) * 1.05


def colour_still(depth_m: Floats) -> Pixels:
    """`colour_depth` over the frame's own range. In a stream that would flicker."""
    return colour_depth(depth_m, own_range_m(depth_m))


def as_dots(values: Floats) -> Floats:
    """Widen sparse values so that they can be seen."""
    side = 1 if np.isfinite(values).mean() > 0.3 else max(values.shape[1] // 300, 3)
    grown = cv2.dilate(np.nan_to_num(values, nan=-1), np.ones((side, side), np.uint8))
    return np.where(grown < 0, np.float32(np.nan), grown)


def colour_error(depth_m: Floats, truth_m: Floats) -> Pixels:
    """RGB: relative error from dark purple (none) to yellow (50%); black has no truth."""
    scored, predicted, true = scored_pixels(depth_m, truth_m)
    error = np.full(depth_m.shape, np.nan, np.float32)
    error[scored] = abs(predicted - true) / true
    return _colours(as_dots(error) / WORST_SHOWN_ERROR, cv2.COLORMAP_VIRIDIS)


def overlay_truth(image: Pixels, truth_m: Floats) -> Pixels:
    """The truth's colours over the image, where a bad calibration shows as a shift."""
    dots = as_dots(resize_nearest(truth_m, *image.shape[1::-1]))
    mixed = cv2.addWeighted(image, 0.45, colour_depth(dots), 0.55, 0)
    return np.where(np.isfinite(dots)[..., None], mixed, image)


def with_points(image: Pixels, points: Floats | None) -> Pixels:
    """A copy with a dot at each place, given first in a row as shares of the width and height."""
    marked, size = image.copy(), image.shape[1::-1]
    for x, y in (points[:, :2] * size).astype(int).tolist() if points is not None else ():
        cv2.circle(marked, (x, y), max(size[0] // 200, 2), (0, 255, 0), cv2.FILLED)
    return marked


def side_by_side(pictures: list[Pixels]) -> Pixels:
    """Pictures of one size in a row, or in a column if they are wide."""
    return np.concatenate(pictures, axis=int(pictures[0].shape[1] < 2 * pictures[0].shape[0]))


def write_picture(path: Path, picture: Pixels) -> None:
    """Save RGB in the format that the path's ending names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        cv2.imencode(path.suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
    )
