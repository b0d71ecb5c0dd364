"""How Nav2's obstacle layer marks and clears, as its source has it in Humble and Jazzy.

The rules are those of nav2_costmap_2d's obstacle_layer.cpp, observation_buffer.cpp and
costmap_2d.hpp. Where the two releases differ, it is by less than a cell.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.poses import Pose, moved
from adaptive_depth_ros.messages.fields import Fields

FREE, LETHAL, UNKNOWN = 0, 254, 255
LAYER_DEFAULTS = {"min_obstacle_height": 0.0, "max_obstacle_height": 2.0}
SOURCE_DEFAULTS = {
    "data_type": "LaserScan",
    "sensor_frame": "",
    "observation_persistence": 0.0,
    "expected_update_rate": 0.0,
    "min_obstacle_height": 0.0,
    "max_obstacle_height": 0.0,
    "inf_is_valid": False,
    "marking": True,
    "clearing": False,
    "obstacle_max_range": 2.5,
    "obstacle_min_range": 0.0,
    "raytrace_max_range": 3.0,
    "raytrace_min_range": 0.0,
}
Observation = tuple[Fields | NDArray, Pose]
"""A LaserScan's fields or (N, 3) points, and the pose of their frame in the map."""


def _points(data: Fields | NDArray, source: Mapping[str, Any]) -> NDArray:
    if isinstance(data, np.ndarray):
        return data
    ranges_m = np.array(data["ranges"], float)
    if source["inf_is_valid"]:
        ranges_m[np.isposinf(ranges_m)] = data["range_max"] - 1e-4
    (beams,) = np.nonzero((ranges_m >= data["range_min"]) & (ranges_m < data["range_max"]))
    angles = data["angle_min"] + beams * data["angle_increment"]
    return ranges_m[beams, None] * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)


def _within(points_m: NDArray, limits: Mapping[str, Any]) -> NDArray:
    low_m, high_m = limits["min_obstacle_height"], limits["max_obstacle_height"]
    return points_m[(low_m <= points_m[:, 2]) & (points_m[:, 2] <= high_m)]


class ObstacleLayer:
    """A square map about the origin, indexed by x and then y. No ray may leave it."""

    def __init__(self, parameters: Mapping[str, Any], side_m: float, cell_m: float = 0.05) -> None:
        self._limits, self.cell_m = LAYER_DEFAULTS | dict(parameters), cell_m
        names = parameters["observation_sources"].split()
        self.sources = [SOURCE_DEFAULTS | parameters[name] for name in names]
        self.costs = np.full((round(side_m / cell_m),) * 2, UNKNOWN, np.uint8)

    def cells(self, points_m: NDArray) -> NDArray:
        """The indices of (..., 2 or more) points."""
        return np.floor(points_m[..., :2] / self.cell_m).astype(int) + len(self.costs) // 2

    def update(self, heard: Mapping[str, Observation]) -> None:
        """With the last message on each topic: all clearing first, and then all marking."""
        buffered = [
            (source, pose[:3, 3], _within(moved(pose, _points(data, source)), source))
            for source in self.sources
            for topic, (data, pose) in heard.items()
            if topic == source["topic"]
        ]
        for source, origin_m, points_m in buffered:
            for end in self.cells(points_m) if source["clearing"] else ():
                self._raytrace(self.cells(origin_m), end, source)
        for source, origin_m, points_m in buffered:
            low_m = _within(points_m, self._limits) if source["marking"] else points_m[:0]
            away_m = np.hypot(*(low_m - origin_m)[:, :2].T)
            near = (source["obstacle_min_range"] <= away_m) & (
                away_m <= source["obstacle_max_range"]
            )
            self.costs[tuple(self.cells(low_m[near]).T)] = LETHAL

    def _raytrace(self, start: NDArray, end: NDArray, source: Mapping[str, Any]) -> None:
        least, most = (
            math.ceil(source[f"raytrace_{k}_range"] / self.cell_m) for k in ("min", "max")
        )
        if (length := math.dist(start, end)) < least or not length:
            return
        first = (start + (end - start) / length * least).astype(int)
        steps = max(int(abs(end - first).max()), 1)
        shares = np.arange(int(min(most / length, 1) * steps) + 1)[:, None] / steps
        self.costs[tuple(np.rint(first + shares * (end - first)).astype(int).T)] = FREE
