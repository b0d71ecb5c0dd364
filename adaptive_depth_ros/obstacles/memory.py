"""Keep what has sunk beneath the view, so that driving up to a low obstacle does not erase it."""

import math

import numpy as np

from adaptive_depth_ros.geometry.poses import Pose, moved
from adaptive_depth_ros.obstacles.sector import Sector

_MARGIN_RAD, _MARGIN_M = math.radians(6), 0.17
"""Within both of the picture's lower edge, too little of a thing shows for it to be found."""
_LEAST_SINKING_RAD = math.radians(0.5)
"""What vanishes before the robot has come this much nearer has moved away by itself."""
_PATIENCE_NS = 2 * 10**9
_KEPT_BLIND_ZONES, CELL_M = 1.5, 0.02


class Memory:
    """One camera's marks in and near its blind zone, in odometry's frame."""

    def __init__(self) -> None:
        self._points_m, self._elevations = np.zeros((0, 3)), np.zeros(0)
        self._stamps_ns = np.zeros(0, np.int64)

    def __call__(self, sector: Sector, odom_from_level: Pose, stamp_ns: int) -> Sector:
        """The sector with the remembered marks that lie before the camera."""
        old_m = moved(np.linalg.inv(odom_from_level), self._points_m)
        x, y, z = (points_m := np.concatenate([sector.marks_m, old_m])).T
        away_m, (columns, ahead) = np.hypot(x, y), sector.columns(x, y)
        now, fresh = np.arctan2(z - sector.height_m, away_m), len(sector.marks_m)
        then = np.concatenate([now[:fresh], self._elevations])
        stamps_ns = np.concatenate([np.full(fresh, stamp_ns), self._stamps_ns])

        margins = np.arctan2(_MARGIN_M, away_m).clip(max=_MARGIN_RAD)
        is_low = now < np.arctan2(-sector.height_m, sector.near_m[columns]) + margins
        has_sunk = now < then - _LEAST_SINKING_RAD
        kept = is_low & (away_m < _KEPT_BLIND_ZONES * sector.blind_m)
        kept &= has_sunk | (abs(stamp_ns - stamps_ns) < _PATIENCE_NS)
        # A fast robot may bring any mark under the view by the next frame.
        kept[:fresh] = True
        # The oldest in each cell, since it has sunk the most.
        order = np.flatnonzero(kept)[np.argsort(stamps_ns[kept], kind="stable")]
        world_m = moved(odom_from_level, points_m[order])
        _, firsts = np.unique(np.rint(world_m / CELL_M), return_index=True, axis=0)
        self._points_m, order = world_m[firsts], order[firsts]
        self._elevations, self._stamps_ns = then[order], stamps_ns[order]
        shown = order[(has_sunk & ahead)[order]]
        return sector._replace(marks_m=np.concatenate([sector.marks_m, points_m[shown]]))
