"""Keep what may be moving from being pushed away.

A car ahead at half our speed looks exactly like a parked one twice as far. No picture can tell
them apart. So whatever stands across the line of travel is put no farther than the network has it.
"""

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.poses import Doubles

_RADIUS_DEPTHS, _MOST_RADIUS_M = 0.25, 4.0
"""Around the line of travel, as a share of the scene's depth: three lanes, or one robot indoors."""
_LEAST_FACING = 0.6
_ALLOWED = 0.03
_USUAL_SCALE = 0.2
"""In log depth. A car's size tells the network its distance better than so small a scale does."""


def in_the_way(log_depth: Floats, camera: Camera, travel: Doubles) -> Floats:
    """1 for cells near the line of `travel`, ahead or behind, whose surface faces along it."""
    lens, inverse = camera.resized(*log_depth.shape[::-1]), np.exp(-log_depth)
    (x, y), (dx, dy, dz) = lens.rays(), (travel / np.linalg.norm(travel)).tolist()
    along = x * dx + y * dy + dz
    aside = (x**2 + y**2 + 1 - along**2) / inverse**2
    near = aside < min(_RADIUS_DEPTHS / np.median(inverse[::4, ::4]), _MOST_RADIUS_M) ** 2
    # A plane's inverse depth is (a, b, c) . (x, y, 1), where (a, b, c) is its normal.
    a = cv2.Sobel(inverse, -1, 1, 0, scale=lens.fx / 8)
    b = cv2.Sobel(inverse, -1, 0, 1, scale=lens.fy / 8)
    facing = (
        abs((a * dx + b * dy + (inverse - a * x - b * y) * dz) * along) > _LEAST_FACING * inverse
    )
    square = np.ones((3, 3), np.uint8)
    solid = cv2.morphologyEx((near & facing).astype(np.float32), cv2.MORPH_CLOSE, square)
    return np.asarray(cv2.blur(solid, (3, 3)), np.float32)


def most_correction(log_scale: float) -> float:
    """For what is in the way. It follows a scale that is nearer, or farther beyond doubt."""
    return min(log_scale, max(2 * (log_scale - _USUAL_SCALE), 0)) + _ALLOWED
