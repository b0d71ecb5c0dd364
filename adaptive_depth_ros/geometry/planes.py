"""Find a level surface in a depth image. Every threshold is relative, so it scales with depth."""

import math
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.ground import Ground
from adaptive_depth_ros.geometry.pictures import resize_nearest

ANY_TILT_RAD = math.radians(50)
"""Between a floor's normal and the picture's down. A wall's is 90 degrees, less the pitch."""
_SAMPLES = 2500
_TRIALS = 96
_THICKNESS = 0.06
"""As a share of the camera's height."""
_LEAST_SHARE, _MOST_BELOW, _OVERHANG_SHARE = 0.05, 0.04, 0.005
_REACH_HEIGHTS, _TABLE_HEIGHTS = 20.0, 6.0


class Points(NamedTuple):
    """A sample of a view's finite points, (N, 3), and planes through some, as normal / distance."""

    points_m: Floats
    planes: Floats


class Plane(NamedTuple):
    """A surface that was found."""

    ground: Ground
    nearest_m: Floats
    """The nearer half of its points, (N, 3)."""
    reach_m: float
    """How far away it still goes on."""
    overhangs: bool
    """Whether anything nearby lies well beneath it, as beside a table."""


def sampled_points(depth_m: Floats, camera: Camera) -> Points:
    """The same places on every run."""
    factor = math.sqrt(_SAMPLES / depth_m.size)
    size = [max(round(side * factor), 2) for side in depth_m.shape[::-1]]
    small_m = resize_nearest(depth_m, *size)
    cloud_m = camera.resized(*size).unproject(small_m)
    # Triangles of nearby points in the lower half, which lie on one surface more often than not.
    corner = np.random.default_rng(0).uniform((0.55, 0), (1, 1), (_TRIALS, 1, 2))
    spots = (corner + np.array([[0, -0.12], [0, 0.12], [-0.12, 0]])).clip(0, 0.999)
    triangles_m = cloud_m[tuple((spots * small_m.shape).astype(int).transpose(2, 0, 1))]
    return Points(cloud_m[np.isfinite(small_m)], _planes(triangles_m))


def scattered_points(points_m: Floats, down: Floats) -> Points:
    """From (N, 3) points in no order, such as a LiDAR's."""
    rng = np.random.default_rng(0)
    points_m = rng.choice(points_m, _SAMPLES * bool(len(points_m)))
    low_m = points_m[np.argsort(points_m @ down / -points_m[:, 2])[: _SAMPLES // 3]]
    return Points(points_m, _planes(rng.choice(low_m, (2 * _TRIALS * bool(len(low_m)), 3))))


def _planes(triangles_m: Floats) -> Floats:
    triangles_m = triangles_m[np.isfinite(triangles_m).all((1, 2))]
    triangles_m = triangles_m[abs(np.linalg.det(triangles_m)) > 1e-9]
    return np.linalg.solve(triangles_m, np.ones_like(triangles_m[..., :1]))[..., 0]


def _sunk(points_m: Floats, planes: Floats, reach: float = _REACH_HEIGHTS) -> Floats:
    """How far each point lies beneath each plane, in camera heights; -inf beyond `reach`."""
    near = points_m[:, 2] * np.linalg.norm(planes, axis=1, keepdims=True) < reach
    # einsum, not BLAS, whose threads would then spin on the cores that the network needs.
    levels = np.einsum("pi,in->pn", planes, np.ascontiguousarray(points_m.T))
    return np.where(near, levels - 1, np.float32(-np.inf))


def level_plane(points: Points, down: Floats, most_tilt_rad: float) -> Plane | None:
    """The largest plane about square to `down` that has little beneath it, if there is one."""

    def is_level(planes: Floats) -> np.ndarray:
        return planes @ down > math.cos(most_tilt_rad) * np.linalg.norm(planes, axis=1)

    points_m, planes = points
    if not len(planes := planes[is_level(planes)]):
        return None
    sunk = _sunk(points_m, planes)
    support = abs(sunk) < _THICKNESS
    below = (sunk > 4 * _THICKNESS).sum(1) > _MOST_BELOW * _SAMPLES
    on = support[np.argmax(support.sum(1) * ~below)] & ~below.all()
    for _ in range(3):
        if on.sum() < _LEAST_SHARE * _SAMPLES:
            return None
        plane = np.linalg.lstsq(points_m[on], np.ones(on.sum(), np.float32), rcond=None)[0][None]
        on = abs(_sunk(points_m, plane)[0]) < _THICKNESS
    if not (on.any() and is_level(plane)[0]):
        return None
    height_m, own_m = 1 / float(np.linalg.norm(plane)), points_m[on]
    middle_m, reach_m = np.percentile(own_m[:, 2], (50, 90))
    beneath = (_sunk(points_m, plane, _TABLE_HEIGHTS) > 4 * _THICKNESS).sum()
    return Plane(
        Ground(plane[0] * height_m, height_m),
        own_m[own_m[:, 2] <= middle_m],
        float(reach_m),
        bool(beneath > _OVERHANG_SHARE * _SAMPLES),
    )
