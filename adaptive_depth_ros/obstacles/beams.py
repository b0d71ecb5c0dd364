"""Sectors as the ranges that one laser scanner would give."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden
from adaptive_depth_ros.geometry.poses import Doubles, Pose, length, moved
from adaptive_depth_ros.obstacles.memory import CELL_M
from adaptive_depth_ros.obstacles.sector import Sector

_CAMERA_BEAMS, _RIG_BEAMS = 80, 360
_BESIDE_M, _ALIGNED = 0.2, 0.99
_NEAREST_M = 0.01
_STEPS = np.geomspace(0.02, 1, 64)
"""Where along a beam the floor is looked up, as shares of its reach."""
_SLACK = 1.15
"""Two of those steps."""


class Fan(NamedTuple):
    """Beams from right to left, in the xy plane of a frame with x forward and z up."""

    first_rad: float
    step_rad: float
    size: int

    @classmethod
    def of(cls, camera: Camera, scan_from_optical: Pose) -> "Fan":
        """The camera's view, in a frame that is at the camera and looks its way; else `around`."""
        if length(scan_from_optical) > _BESIDE_M or scan_from_optical[0, 2] < _ALIGNED:
            return cls.around()
        across = (np.array([0, camera.width - 1]) - camera.cx) / camera.fx
        down = (np.array([0, camera.height - 1]) - camera.cy) / camera.fy
        x, y, _ = scan_from_optical[:3, :3] @ [[*across, 0, 0], [0, 0, *down], [1, 1, 1, 1]]
        first, last = np.sort(np.arctan2(y, x))[[0, -1]].tolist()
        step = (last - first) / _CAMERA_BEAMS
        return cls(first + step / 2, step, _CAMERA_BEAMS)

    @classmethod
    def around(cls) -> "Fan":
        """The full circle."""
        return cls(-math.pi, math.tau / _RIG_BEAMS, _RIG_BEAMS)

    @property
    def angles_rad(self) -> Doubles:
        """Of each beam."""
        return self.first_rad + self.step_rad * np.arange(self.size, dtype=float)

    def coordinates(self, points_m: NDArray, up: NDArray) -> tuple[NDArray, NDArray]:
        """Of (N, 3) points: the beam, as a real number from -0.5 on, and the range.

        Each point slides along `up` into the beams' plane, so that the marks of a tilted scan still
        fall on the right cells of a map.
        """
        x, y, _ = (points_m - points_m[:, 2:] / up[2] * up).T
        turned = (np.arctan2(y, x) - self.first_rad + self.step_rad / 2) % math.tau
        return turned / self.step_rad - 0.5, np.hypot(x, y)

    def beams(self, points_m: NDArray, up: NDArray) -> tuple[NDArray, NDArray, Hidden]:
        """The nearest beam and the range of each point, and whether the fan has that beam."""
        exact, ranges_m = self.coordinates(points_m, up)
        return (beams := (exact + 0.5).astype(int)), ranges_m, beams < self.size


class Placed(NamedTuple):
    """A sector, and where it lies in a scan's frame."""

    sector: Sector
    scan_from_level: Pose

    @property
    def scan_from_optical(self) -> Pose:
        """The pose of its camera's lens."""
        return self.scan_from_level @ np.linalg.inv(self.sector.optical_from_level)

    @property
    def marks_m(self) -> NDArray:
        """Its obstacles in that frame."""
        return moved(self.scan_from_level, self.sector.marks_m)


class Scan(NamedTuple):
    """Most fields are those of a LaserScan."""

    fan: Fan
    ranges_m: Floats
    """+inf where the floor is seen to be free up to `reach_m`, and NaN where it is unknown."""
    reach_m: float
    blind_m: float
    """Nearer than this along the floor, a beam says nothing of what is low."""

    @property
    def least_m(self) -> float:
        """The blind zone's end, but nearer than every mark, since readers drop what is not."""
        nearest_m = 0.99 * float(np.fmin.reduce(self.ranges_m, initial=self.reach_m))
        return min(self.blind_m, nearest_m)


def _is_seen(placed: Placed, points_m: Doubles) -> Hidden:
    sector = placed.sector
    x, y, _ = moved(np.linalg.inv(placed.scan_from_level), points_m).T
    (columns, inside), away_m = sector.columns(x, y), np.hypot(x, y)
    return inside & (sector.near_m[columns] <= away_m) & (away_m <= sector.seen_m[columns])


def _blind_m(placed: Placed) -> float:
    origin_m = np.linalg.inv(placed.scan_from_level)[:2, 3]
    return placed.sector.blind_m + math.hypot(*origin_m)


def _marks_by_beam(placed: Placed, fan: Fan, up: NDArray) -> Doubles:
    """Ranges, (beams, marks); +inf beside the beam. A mark may fill several fine beams."""
    marks_m, azimuths = placed.sector.marks_m, placed.sector.azimuths_rad
    away_m = np.hypot(*marks_m[:, :2].T).clip(_NEAREST_M)[:, None]
    widths_m = away_m * float(azimuths[1] - azimuths[0])
    # Remembered marks are a cell apart, and no beam may pass between them.
    widths_m = np.where(away_m < placed.sector.blind_m, widths_m.clip(1.5 * CELL_M), widths_m)
    aside_m = marks_m[:, [1, 0, 2]] * (-1, 1, 0) / away_m * widths_m / 2
    (right, _), (middle, ranges_m), (left, _) = (
        fan.coordinates(moved(placed.scan_from_level, marks_m + side * aside_m), up)
        for side in (-1, 0, 1)
    )
    circle = math.tau / fan.step_rad
    widths = abs((left - right + circle / 2) % circle - circle / 2).clip(1)
    gaps = abs((np.arange(fan.size)[:, None] - middle + circle / 2) % circle - circle / 2)
    return np.where(gaps <= widths / 2, ranges_m.clip(_NEAREST_M), np.inf)


def scan_of(sectors: Sequence[Placed], fan: Fan, range_m: float) -> Scan:
    """A beam is marked or clear only if the floor is seen all the way from the blind zone.

    Its reach is less than `range_m` if the cameras look down so far that they see less.
    """
    angles, up = fan.angles_rad, sectors[0].scan_from_level[:3, 2]
    ways = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    along_floor = np.sqrt(1 - (ways @ up) ** 2)
    horizon_m = max(one.sector.horizon_m for one in sectors) / _SLACK
    reach_m = min(range_m, horizon_m / float(along_floor.max()))
    steps_m, blinds_m = reach_m * _STEPS, [_blind_m(one) for one in sectors]
    points_m = (ways[:, None] * steps_m[:, None]).reshape(-1, 3)

    seen = np.zeros((fan.size, len(steps_m)), bool)
    begun, marks_m = seen.copy(), np.full(fan.size, np.inf)
    is_close = np.zeros(fan.size, bool)
    for one, blind_m in zip(sectors, blinds_m, strict=True):
        seen |= (here := _is_seen(one, points_m).reshape(seen.shape))
        begun |= here & (along_floor[:, None] * steps_m <= _SLACK * blind_m)
        own_m = _marks_by_beam(one, fan, up)
        marks_m = np.minimum(marks_m, own_m.min(1, initial=np.inf))
        own_m = own_m[:, one.sector.is_uncovered].min(1, initial=np.inf)
        is_close |= np.isfinite(own_m) & (own_m * along_floor <= _SLACK * blind_m)

    ends_m = np.where(np.maximum.accumulate(begun, 1) & ~seen, steps_m, np.inf).min(1)
    ends_m[~begun.any(1)] = 0
    is_marked = (marks_m < reach_m) & (is_close | (marks_m <= _SLACK * ends_m))
    ranges_m = np.where(is_marked, marks_m, np.where(np.isinf(ends_m), np.inf, np.nan))
    blind_m = max(filter(math.isfinite, blinds_m), default=reach_m)
    return Scan(fan, ranges_m.astype(np.float32), reach_m, blind_m)
