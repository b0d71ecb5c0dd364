"""Keep what may be moving from being pushed away.

A car ahead at half our speed looks exactly like a parked one twice as far. No picture can tell
them apart. So whatever stands across the line of travel is put no farther than the network has it.
"""

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.pictures import median
from adaptive_depth_ros.geometry.poses import Doubles

_RADIUS_DEPTHS, _MOST_RADIUS_M = 0.5, 3.5
"""Around the line of travel: a share of the scene's depth, and at most into the next lanes."""
_LEAST_FACING = 0.8
_THIN, _STANDS_OUT = np.ones((1, 9), np.uint8), 1.1
_LEAST_STANDING, _SCATTER = 0.15, 0.2
"""The share of corners that is taken to stand still, and how far under the scale they may lie."""
_ALLOWED = 0.03
_USUAL_SCALE = 0.2
"""In log depth. A car's size tells the network its distance better than so small a scale does."""


def in_the_way(log_depth: Floats, camera: Camera, travel: Doubles) -> Floats:
    """1 for cells near the line of `travel`, ahead or behind, that face along it or stand out."""
    lens, inverse = camera.resized(*log_depth.shape[::-1]), np.exp(-log_depth)
    (x, y), (dx, dy, dz) = lens.rays(), (travel / np.linalg.norm(travel)).tolist()
    square = np.ones((3, 3), np.uint8)
    along = x * dx + y * dy + dz
    # By the nearest neighbour, since the network blends a thin thing with its background.
    aside = (x**2 + y**2 + 1 - along**2) / cv2.dilate(inverse, square) ** 2
    near = aside < min(_RADIUS_DEPTHS / median(inverse[::4, ::4].ravel()), _MOST_RADIUS_M) ** 2
    # A plane's inverse depth is (a, b, c) . (x, y, 1), where (a, b, c) is its normal.
    b, a = np.gradient(inverse, 1 / lens.fy, 1 / lens.fx)
    along_normal = a * dx + b * dy + (inverse - a * x - b * y) * dz
    facing = abs(along_normal * along) > _LEAST_FACING * inverse
    # The sides of a thin thing are blurred into slopes, which can pass for walls.
    thin = inverse > _STANDS_OUT * cv2.morphologyEx(inverse, cv2.MORPH_OPEN, _THIN)
    risk = (near & (facing | thin)).astype(np.float32)
    solid = cv2.morphologyEx(risk, cv2.MORPH_CLOSE, square)
    return np.asarray(np.minimum(2 * cv2.blur(solid, (3, 3)), 1), np.float32)


def most_correction(log_scale: float, corrections: Doubles) -> float:
    """For what is in the way. It follows a scale that is nearer, or farther beyond doubt.

    A lorry that fills the view sets the scale itself. Then the corners' `corrections` disagree.
    """
    nearest = float(np.sort(corrections)[int(_LEAST_STANDING * len(corrections))])
    supported = min(log_scale, nearest + _SCATTER)
    return min(log_scale, max(2 * (supported - _USUAL_SCALE), 0)) + _ALLOWED
