"""The ground in a depth image, and the scale that puts it at a known height."""

import math
from collections import deque

import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.obstacles import Ground
from adaptive_depth_ros.geometry.pictures import resize_nearest

_LASTING_SIGMA, _FRAME_SIGMA = 0.11, 0.2
"""Of the scale that a known height gives, in log depth. Part of a predicted floor's tilt lasts."""
_SAMPLES = 2500
_TRIALS = 96
_MOST_TILT = math.radians(50)
"""Between the ground's normal and the image's down. A wall's is 90 degrees, less the pitch."""
_THICKNESS = 0.06
"""As a share of the camera's height."""
_LEAST_SHARE, _MOST_BELOW = 0.05, 0.04
_REACH_HEIGHTS = 20.0
_MOST_FACTOR = 4.0
_FRAMES_AVERAGED = 30
"""One frame's ground is tilted by a few degrees, which costs more than the model's own scale."""
_FRAMES_KEPT = 100
_TABLE_BEYOND = 0.3
"""In log metres. The camera is fixed to the robot, so a plane this much nearer is no floor."""


def _sunk(points_m: Floats, planes: Floats) -> Floats:
    """How far each point lies beneath each plane, in camera heights; -inf if it is far away."""
    near = points_m[:, 2] * np.linalg.norm(planes, axis=1, keepdims=True) < _REACH_HEIGHTS
    # einsum, not BLAS, whose threads would then spin on the cores that the network needs.
    levels = np.einsum("pi,in->pn", planes, np.ascontiguousarray(points_m.T))
    return np.where(near, levels - 1, np.float32(-np.inf))


def fit_ground(depth_m: Floats, camera: Camera) -> Ground | None:
    """The largest plane under the camera that has next to nothing beneath it, if there is one.

    That last condition tells the floor from a table top. Every threshold is relative, so the
    result scales with the depth.
    """
    factor = math.sqrt(_SAMPLES / depth_m.size)
    size = [max(round(side * factor), 2) for side in depth_m.shape[::-1]]
    small_m = resize_nearest(depth_m, *size)
    cloud_m = camera.resized(*size).unproject(small_m)
    points_m = cloud_m[np.isfinite(small_m)]
    rng = np.random.default_rng(0)
    # Triangles of nearby points in the lower half, which lie on one surface more often than not.
    corner = rng.uniform((0.55, 0), (1, 1), (_TRIALS, 1, 2))
    spots = (corner + np.array([[0, -0.12], [0, 0.12], [-0.12, 0]])).clip(0, 0.999)
    triangles_m = cloud_m[tuple((spots * small_m.shape).astype(int).transpose(2, 0, 1))]
    triangles_m = triangles_m[np.isfinite(triangles_m).all((1, 2))]
    triangles_m = triangles_m[abs(np.linalg.det(triangles_m)) > 1e-12]
    # A plane is its normal over its distance, so that plane . p is 1 on it.
    planes = np.linalg.solve(triangles_m, np.ones_like(triangles_m[..., :1]))[..., 0]
    if not len(planes := planes[_is_level(planes)]):
        return None
    sunk = _sunk(points_m, planes)
    support = abs(sunk) < _THICKNESS
    below = (sunk > 4 * _THICKNESS).sum(1) > _MOST_BELOW * small_m.size
    on = support[np.argmax(support.sum(1) * ~below)] & ~below.all()
    for _ in range(3):
        if on.sum() < _LEAST_SHARE * small_m.size:
            return None
        plane = np.linalg.lstsq(points_m[on], np.ones(on.sum(), np.float32), rcond=None)[0][None]
        on = abs(_sunk(points_m, plane)[0]) < _THICKNESS
    height_m = 1 / float(np.linalg.norm(plane))
    return Ground(plane[0] * height_m, height_m) if _is_level(plane)[0] else None


def _is_level(planes: Floats) -> np.ndarray:
    return planes[:, 1] > math.cos(_MOST_TILT) * np.linalg.norm(planes, axis=1)


class Floor:
    """The floors that one camera has seen, which serve both `camera_height` and the scan.

    They are kept in the network's own metres. A `scale` is what anchors have multiplied those by,
    so a floor that is out of view still follows the depth.
    """

    def __init__(self) -> None:
        self._heights_m: deque[float] = deque(maxlen=_FRAMES_KEPT)
        self._last: Ground | None = None

    def observe(self, depth_m: Floats, camera: Camera, scale: float, known_m: float = 0) -> bool:
        """Take in a frame, and say whether it shows ground that a `known_m` high camera could."""
        ground = fit_ground(depth_m, camera)
        if not ground or (
            known_m and not 1 / _MOST_FACTOR < known_m / ground.height_m < _MOST_FACTOR
        ):
            return False
        self._heights_m.append(height_m := ground.height_m / scale)
        # A lower plane is always believed: under too high a floor, obstacles would be clear.
        if math.log(np.median(self._heights_m) / height_m) < _TABLE_BEYOND:
            self._last = ground._replace(height_m=height_m)
        return True

    def rescale(self, ratio: float) -> None:
        """Follow a network that now puts everything `ratio` times as far."""
        self._heights_m = deque((ratio * one for one in self._heights_m), _FRAMES_KEPT)
        self._last = self.plane(ratio)

    def innovation(self, known_m: float, scale: float) -> tuple[float, float]:
        """What log depth lacks for a floor `known_m` under the camera, and the error of that."""
        if not (recent_m := list(self._heights_m)[-_FRAMES_AVERAGED:]):
            return 0.0, _FRAME_SIGMA
        sigma = math.sqrt(_LASTING_SIGMA**2 + _FRAME_SIGMA**2 / len(recent_m))
        return math.log(known_m / (float(np.median(recent_m)) * scale)), sigma

    def plane(self, scale: float) -> Ground | None:
        """The last floor. It holds while none is in view, or a table fills the view."""
        return self._last and self._last._replace(height_m=self._last.height_m * scale)
