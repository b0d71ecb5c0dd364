"""Depth in upright slices around the camera, where the floor can be followed outwards."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.frame import USUAL_ERROR, Depth
from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden
from adaptive_depth_ros.geometry.ground import Ground
from adaptive_depth_ros.geometry.poses import moved

COLUMNS, _ROWS = 160, 128
_STEEPEST_RAD = 1.55


class Profile(NamedTuple):
    """Maps of (rows, COLUMNS): rows rise in elevation, and columns run from right to left."""

    floor: Ground
    """Whose level frame it is in."""
    azimuths_rad: Floats
    slopes: Floats
    """The tangent of each row's elevation, (rows, 1)."""
    ranges_m: Floats
    """Along the floor: +inf for sky, and NaN if out of view, masked or covered."""
    error: Floats
    """Relative."""
    covered: Hidden
    corners: tuple[NDArray, NDArray, Floats]
    """The row, the column and the height over the floor of each corner that motion triangulated."""
    top_row: int
    """The last in view, in the middle column."""

    @property
    def on_floor_m(self) -> Floats:
        """The range at which each row meets the floor, (rows, 1); +inf above the horizon."""
        ranges_m = self.floor.height_m / -self.slopes.clip(max=-1e-6)
        return np.where(self.slopes < 0, ranges_m, np.float32(np.inf))

    def dips(self, down: Floats) -> Floats:
        """How far each ray goes along `down`, a vector of the optical frame, per metre of range."""
        vector = self.floor.level_from_optical[:3, :3] @ down
        return _along(vector, self.azimuths_rad, self.slopes)


def _along(vector: NDArray, azimuths_rad: Floats, slopes: Floats) -> Floats:
    x, y, z = vector.tolist()
    return np.asarray(x * np.cos(azimuths_rad) + y * np.sin(azimuths_rad) + z * slopes)


def _spans(camera: Camera, turn: NDArray) -> tuple[Floats, Floats]:
    """The azimuths and elevations that cover the view."""
    x, y = np.meshgrid(np.linspace(0, camera.width - 1, 9), np.linspace(0, camera.height - 1, 9))
    rays = [(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones_like(x)]
    ahead, left, up = turn @ np.reshape(rays, (3, -1))
    azimuths, elevations = np.arctan2(left, ahead), np.arctan2(up, np.hypot(ahead, left))
    if ahead.min() < 0:
        azimuths = np.array([-math.pi, math.pi])
        elevations = np.append(elevations, math.copysign(_STEEPEST_RAD, up.mean()))
    return (
        np.linspace(azimuths.min(), azimuths.max(), COLUMNS, dtype=np.float32),
        np.linspace(elevations.min(), elevations.max(), _ROWS, dtype=np.float32),
    )


def _corners(
    depth: Depth, floor: Ground, azimuths: Floats, elevations: Floats
) -> tuple[NDArray, NDArray, Floats]:
    camera = depth.camera
    across, down, z = (np.zeros((0, 3)) if depth.corners is None else depth.corners).T
    x = (across * camera.width - 0.5 - camera.cx) / camera.fx
    y = (down * camera.height - 0.5 - camera.cy) / camera.fy
    ahead, left, up = moved(floor.level_from_optical, np.stack([x * z, y * z, z], 1)).T
    rows = np.searchsorted(elevations[:-1], np.arctan2(up - floor.height_m, np.hypot(ahead, left)))
    return rows, np.searchsorted(azimuths[:-1], np.arctan2(left, ahead)), up


def profile_of(depth: Depth, floor: Ground) -> Profile:
    """Sample a frame's depth."""
    camera, turn = depth.camera, floor.level_from_optical[:3, :3]
    azimuths, elevations = _spans(camera, turn)
    slopes = np.tan(elevations.clip(-_STEEPEST_RAD, _STEEPEST_RAD))[:, None]
    x, y, z = (_along(axis, azimuths, slopes) for axis in turn.T)
    z = z.clip(1e-3)
    across = (x / z * camera.fx + (camera.cx + 0.5)) / camera.width
    down = (y / z * camera.fy + (camera.cy + 0.5)) / camera.height

    def sampled(values: NDArray | None, outside: float) -> NDArray:
        if values is None:
            return np.full_like(z, outside)
        places = (across * values.shape[1] - 0.5, down * len(values) - 0.5)
        return cv2.remap(values, *places, cv2.INTER_NEAREST, borderValue=(outside,))

    in_view = np.maximum(abs(across - 0.5), abs(down - 0.5))[:, COLUMNS // 2] < 0.5
    return Profile(
        floor,
        azimuths,
        slopes,
        sampled(depth.metres, np.nan) / z,
        sampled(depth.coarse_error, USUAL_ERROR),
        sampled(None if depth.covered is None else depth.covered.view(np.uint8), 0) > 0,
        _corners(depth, floor, azimuths, elevations),
        _ROWS - 1 - int(in_view[::-1].argmax()),
    )
