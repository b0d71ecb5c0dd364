"""Keep what may be moving from being pushed away.

A car ahead at half our speed looks exactly like a parked one twice as far. No picture can tell
them apart. So near the line of travel, motion may bring things nearer, but hardly farther.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.anchors.motion import Triangulation
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import median, values_at
from adaptive_depth_ros.geometry.points import Points

_RADIUS_DEPTHS, _MOST_RADIUS_M = 0.5, 3.5
"""Of what is in the way: a share of the scene's depth, and at most into the next lanes."""
_LEAST_FACING = 0.8
_SQUARE, _THIN, _STANDS_OUT = np.ones((3, 3), np.uint8), np.ones((1, 9), np.uint8), 1.1
# In log depth.
_ALLOWED, _ALLOWED_BESIDE, _MOVING_BEYOND = 0.03, 0.15, 0.3
_USUAL_SCALE = 0.2
"""A car's size tells the network its distance better than so small a scale does."""
_LEAST_STANDING, _SCATTER = 0.15, 0.2
"""The share of corners that is taken to stand still, and how far under the scale they may lie."""


class Traffic(NamedTuple):
    """Where one frame may show things that move along with the camera."""

    in_the_way: Floats
    """1 for cells near the line of travel, ahead or behind, that face along it or stand out."""
    most: float
    """Their largest correction."""
    beside: Floats
    """1 for every cell within twice that distance."""
    most_beside: float
    standing: NDArray[np.bool_]
    """Which of the corners are believed."""

    @classmethod
    def of(cls, seen: Triangulation, log_depth: Floats) -> "Traffic":
        """From the network's `log_depth` for each cell."""
        in_the_way, beside = _corridor(seen, np.exp(-log_depth - np.float32(seen.log_scale)))
        corrections = seen.points.log_depth - values_at(log_depth, seen.points.places)
        moving = (corrections > seen.log_scale + _MOVING_BEYOND) & (
            values_at(beside, seen.points.places) > 0.5
        )
        most = _most_correction(seen.log_scale, corrections)
        return cls(in_the_way, most, beside, seen.log_scale + _ALLOWED_BESIDE, ~moving)

    def held(self, correction: Floats, measured: Floats | float = -np.inf) -> Floats:
        """The correction within its limits, or within what a range sensor has `measured`."""
        for where, most in ((self.beside, self.most_beside), (self.in_the_way, self.most)):
            correction = correction - where * (
                correction - np.maximum(measured, most, dtype=np.float32)
            ).clip(0)
        return correction

    def held_points(self, points: Points, log_depth: Floats) -> Points:
        """The points, no farther than `held` would let them put the network's `log_depth`."""
        here = self._replace(
            in_the_way=values_at(self.in_the_way, points.places),
            beside=values_at(self.beside, points.places),
        )
        own = values_at(log_depth, points.places)
        return points._replace(log_depth=own + here.held(points.log_depth - own))


def _corridor(seen: Triangulation, inverse: Floats) -> tuple[Floats, Floats]:
    lens = seen.view.camera.resized(*inverse.shape[::-1])
    (x, y), (dx, dy, dz) = lens.rays(), (seen.travel / np.linalg.norm(seen.travel)).tolist()
    along = x * dx + y * dy + dz
    radius_m = min(_RADIUS_DEPTHS / median(inverse[::4, ::4].ravel()), _MOST_RADIUS_M)
    # By the nearest neighbour, since the network blends a thin thing with its background.
    radii = np.sqrt(abs(x**2 + y**2 + 1 - along**2)) / (radius_m * cv2.dilate(inverse, _SQUARE))
    # A plane's inverse depth is (a, b, c) . (x, y, 1), where (a, b, c) is its normal.
    b, a = np.gradient(inverse, 1 / lens.fy, 1 / lens.fx)
    along_normal = a * dx + b * dy + (inverse - a * x - b * y) * dz
    facing = abs(along_normal * along) > _LEAST_FACING * inverse
    # The sides of a thin thing are blurred into slopes, which can pass for walls.
    thin = inverse > _STANDS_OUT * cv2.morphologyEx(inverse, cv2.MORPH_OPEN, _THIN)
    upright = ((radii < 1) & (facing | thin)).astype(np.float32)
    return _softened(cv2.morphologyEx(upright, cv2.MORPH_CLOSE, _SQUARE)), _softened(radii < 2)


def _softened(mask: NDArray) -> Floats:
    return np.asarray(np.minimum(2 * cv2.blur(mask.astype(np.float32), (3, 3)), 1), np.float32)


def _most_correction(log_scale: float, corrections: NDArray) -> float:
    """It follows a scale that is nearer, or farther beyond doubt.

    A lorry that fills the view sets the scale itself. Then the corners' `corrections` disagree.
    """
    nearest = float(np.sort(corrections)[int(_LEAST_STANDING * len(corrections))])
    supported = min(log_scale, nearest + _SCATTER)
    return min(log_scale, max(2 * (supported - _USUAL_SCALE), 0)) + _ALLOWED
