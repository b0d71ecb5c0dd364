"""What one frame shows in each direction: the nearest obstacle, and how far the floor is seen."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.ground import LEVEL, Ground
from adaptive_depth_ros.geometry.poses import Pose, length
from adaptive_depth_ros.obstacles.profile import COLUMNS, Profile, profile_of
from adaptive_depth_ros.obstacles.relief import relief_of

_DROP_MARK_M = 0.05
"""How high the edge of a drop is marked, since costmaps ignore what lies under the floor."""
_LOW_M, _LEAST_FACE_M = 0.15, 0.035
"""Noise makes small bumps in the floor, most of all right before the camera."""
_OUTLINE_COLUMNS, _OUTLINE_STEP = 3, 1.3
_BOTTOMLESS_M = 1e3
_BLIND_SPREAD, _FACE_SPREAD = 1.6, 1.15


class Sector(NamedTuple):
    """In the level frame on the floor under a camera. Most fields have a value for each column."""

    optical_from_level: Pose
    azimuths_rad: Floats
    near_m: Floats
    """Where the floor comes into view; +inf if it does not."""
    seen_m: Floats
    """How far from there on it is seen to be free; 0 behind a cover."""
    horizon_m: float
    """Where the picture's top meets the floor."""
    marks_m: Floats
    """The top of each nearest obstacle, (N, 3), at the near end of its uncertainty."""

    @property
    def height_m(self) -> float:
        """Of the camera."""
        return length(self.optical_from_level)

    @property
    def blind_m(self) -> float:
        """The radius of the blind zone. Directions with a far longer one stay unknown."""
        usual = self.near_m <= _BLIND_SPREAD * np.median(self.near_m)
        return float(self.near_m[usual].max())

    @property
    def is_uncovered(self) -> Hidden:
        """For each mark, whether no cover may hide something nearer."""
        return self.seen_m[self.columns(*self.marks_m[:, :2].T)[0]] > 0

    def columns(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Hidden]:
        """The column of each place, and whether it has one."""
        first, last = self.azimuths_rad[[0, -1]].tolist()
        exact = np.rint((np.arctan2(y, x) - first) * ((COLUMNS - 1) / (last - first))).astype(int)
        return (columns := exact.clip(0, COLUMNS - 1)), columns == exact


def _first(where: Hidden, values_m: Floats) -> Floats:
    """In each column, the least of the values `where` it is true; +inf if it is nowhere."""
    return np.where(where, values_m, np.float32(np.inf)).min(0)


def _faces(profile: Profile, nearest_m: Floats, heights_m: Floats) -> Floats:
    """The range by which a column holds two high cells, or a few centimetres of low ones."""
    first, second = np.arctan(profile.slopes[:2, 0])
    extents = nearest_m * (second - first) / _LEAST_FACE_M
    weights = np.where(heights_m > _LOW_M, 0.5, extents.clip(max=0.5))
    order = np.argsort(nearest_m, 0)
    enough = np.take_along_axis(weights, order, 0).cumsum(0) >= 1
    faces_m = _first(enough, np.take_along_axis(nearest_m, order, 0))
    # Beside an outline, depth hangs between the thing and its background, where nothing stands.
    around_m = sliding_window_view(
        np.pad(faces_m, _OUTLINE_COLUMNS, "edge"), 2 * _OUTLINE_COLUMNS + 1
    )
    fore_m, back_m = around_m.min(1), around_m.max(1)
    return np.where(
        (_OUTLINE_STEP * fore_m < faces_m) & (_OUTLINE_STEP * faces_m < back_m), back_m, faces_m
    )


def _floor_in_sight(profile: Profile, top_m: float) -> tuple[Floats, Floats]:
    """In each column, from where to where nothing hides the floor. A mask only adds blind zone."""
    on_floor_m, unknown = profile.on_floor_m, np.isnan(profile.ranges_m)
    begun = np.maximum.accumulate(~unknown | profile.covered, 0)
    near_m = _first(begun, on_floor_m)
    far_m = np.minimum(_first(begun & unknown, on_floor_m), on_floor_m[-1])
    # Behind a cover anything may hang, at any range, unless all that it hides is overhead.
    is_low = profile.floor.height_m + profile.slopes * near_m.clip(max=_BOTTOMLESS_M) < top_m
    return near_m, np.where((profile.covered & is_low).any(0), np.float32(0), far_m)


def sector_of(depth: Depth, top_m: float) -> Sector:
    """The robot passes under what is higher than `top_m`. With no floor, everything is marked."""
    mount = depth.mount
    if seen := depth.floor:
        floor = mount.ground or seen._replace(height_m=mount.height_m or seen.height_m)
    else:
        seen = floor = Ground(LEVEL if mount.down is None else mount.down, _BOTTOMLESS_M)
    profile = profile_of(depth, floor)
    is_measured = depth.corners is not None or depth.anchors is not None
    heights_m, rises, nearest_m, edges_m = relief_of(profile, seen, is_measured=is_measured)
    if not depth.floor:
        floor, heights_m = floor._replace(height_m=0), heights_m - _BOTTOMLESS_M

    blocks = rises & (heights_m < top_m) & np.isfinite(profile.ranges_m)
    nearest_m = np.where(blocks, nearest_m, np.float32(np.inf))
    faces_m, edge_m = _faces(profile, nearest_m, heights_m), edges_m.min(0)
    tops_m = np.where(nearest_m <= _FACE_SPREAD * faces_m, heights_m, -np.inf).max(0)
    drops, ends_m = edge_m < faces_m, np.minimum(faces_m, edge_m)
    marked, azimuths = np.isfinite(ends_m), profile.azimuths_rad
    ways = np.stack([np.cos(azimuths), np.sin(azimuths)], 1)[marked]
    marks_m = np.c_[ways * ends_m[marked, None], np.where(drops, _DROP_MARK_M, tops_m)[marked]]
    near_m, far_m = _floor_in_sight(profile, top_m)
    return Sector(
        np.linalg.inv(floor.level_from_optical),
        azimuths,
        near_m if depth.floor else np.full_like(near_m, np.inf),
        np.minimum(far_m, ends_m),
        float(profile.on_floor_m[profile.top_row, 0]),
        marks_m,
    )
