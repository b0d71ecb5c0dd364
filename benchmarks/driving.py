"""A round robot crosses rendered rooms, and knows them only by its scan and its odometry."""

import math
from collections import Counter
from itertools import count, islice
from typing import NamedTuple

import cv2
import numpy as np
import typer
from numpy.typing import NDArray
from skimage.graph import route_through_array

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.replay import estimate
from adaptive_depth_ros.geometry.poses import body_from_optical
from adaptive_depth_ros.messages.scans import scan_fields
from adaptive_depth_ros.obstacles.surroundings import Surroundings
from adaptive_depth_ros.pretraining.rendering.frames import build
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.viewpoints import camera_pose
from adaptive_depth_ros.settings import OutputSettings
from references.approaches import pitch_rad, seen_from
from references.nav2 import LETHAL, UNKNOWN, ObstacleLayer
from references.plans import CELL_M, SIDE_M, clearances_m

RADIUS_M, _MARGIN_M, _ARRIVED_M = 0.17, 0.08, 0.35
_STEP_M, _TURN_RAD, _AIMED_RAD, _STEP_NS = 0.12, 0.45, 0.3, 250_000_000
_MOST_STEPS, _MOST_IDLE = 80, 14
_RECOVERY_AFTER = 4
"""Steps on the spot, after which the scan may clear the blind zone, as Nav2's recovery would."""
_SOURCE = {
    "topic": "scan",
    "clearing": True,
    "inf_is_valid": True,
    "raytrace_max_range": 4.0,
    "min_obstacle_height": -10,
    "max_obstacle_height": 10,
}
_LAYER = {"observation_sources": "scan", "scan": _SOURCE, "min_obstacle_height": -10}


class Course(NamedTuple):
    """A way that the robot can take, though not in a straight line."""

    scene: Scene
    mount_m: float
    clearances_m: NDArray
    start_m: NDArray
    heading_rad: float
    goal_m: NDArray


def _cells(at_m: NDArray) -> NDArray:
    return ((at_m + SIDE_M / 2) / CELL_M).astype(int)


def _clearance_m(plan_m: NDArray, at_m: NDArray) -> NDArray:
    return plan_m[tuple(_cells(at_m).T)]


def _ahead(heading_rad: float) -> NDArray:
    return np.array([-math.sin(heading_rad), math.cos(heading_rad)])


def _is_passable(plan_m: NDArray, start_m: NDArray, goal_m: NDArray) -> bool:
    """With 15 cm to spare on each side, and within a metre of the straight line."""
    ends = [tuple(_cells(one)[::-1].tolist()) for one in (start_m, goal_m)]
    near = cv2.line(np.zeros(plan_m.shape, np.uint8), ends[0], ends[1], (1,), round(2 / CELL_M))
    regions = cv2.connectedComponents(near & (plan_m > RADIUS_M + 0.15))[1]
    return bool(regions[ends[0][::-1]] == regions[ends[1][::-1]] != 0)


def course(seed: int) -> Course | None:
    """The blind zone is clear at the start, and something but a wall hides the goal."""
    (scene, (x, y, _)), mount_m = build(seed), (0.3, 0.8)[seed // 2 % 2]
    plan_m, start_m, rng = (
        clearances_m(scene, mount_m + 0.1),
        np.array([x, y]),
        np.random.default_rng(seed),
    )
    walls_m = clearances_m(scene, 2.35, climbed_m=2.3)
    for _ in range(200):
        heading = rng.uniform(-math.pi, math.pi)
        goal_m = start_m + rng.uniform(2.5, 4) * _ahead(heading + rng.uniform(-0.5, 0.5))
        lane_m = np.linspace(start_m, start_m + (0.2 + mount_m) * _ahead(heading))
        if (
            _clearance_m(plan_m, goal_m) > 0.45
            and _clearance_m(plan_m, lane_m).min() > RADIUS_M + 0.15
            and _clearance_m(plan_m, line_m := np.linspace(start_m, goal_m)).min() < RADIUS_M
            and _clearance_m(walls_m, line_m).min() > RADIUS_M
            and _is_passable(plan_m, start_m, goal_m)
        ):
            return Course(scene, mount_m, plan_m, start_m, heading, goal_m)
    return None


def _room_m(layer: ObstacleLayer) -> NDArray:
    """From each cell to the nearest mark."""
    return (
        cv2.distanceTransform((layer.costs != LETHAL).view(np.uint8), cv2.DIST_L2, 5) * layer.cell_m
    )


def _aim_rad(layer: ObstacleLayer, room_m: NDArray, at_m: NDArray, goal_m: NDArray) -> float:
    """The heading along the cheapest route, which shuns marks, and less so the unknown."""
    here, goal = layer.cells(at_m), layer.cells(goal_m)
    low, high = np.minimum(here, goal) - 50, np.maximum(here, goal) + 50
    window = np.s_[low[0] : high[0], low[1] : high[1]]
    unknown, near_m = cv2.blur((layer.costs[window] == UNKNOWN) * 1.0, (7, 7)), room_m[window]
    costs = 1 + 2 * unknown + 12 * (0.5 - near_m).clip(0)
    costs += 1e3 * (near_m < RADIUS_M + _MARGIN_M + layer.cell_m) / (near_m + 0.05)
    route = route_through_array(costs, here - low, goal - low)[0]
    x, y = np.subtract(route[:6][-1], route[0])
    return math.atan2(-x, y)


def drive(estimator: DepthEstimator, way: Course, trail: list | None = None) -> str:
    """How the run ends. The robot turns on the spot until it faces its route."""
    estimator.reset()
    around, settings = Surroundings([""]), OutputSettings(scan_top=way.mount_m + 0.15)
    layer, at_m, heading, idle = ObstacleLayer(_LAYER, SIDE_M + 12), way.start_m, way.heading_rad, 0
    aim: float | None = None
    for step in range(_MOST_STEPS):
        pose = camera_pose(np.append(at_m, way.mount_m), (heading, pitch_rad(way.mount_m), 0))
        frame, _ = seen_from(way.scene, pose, (1 + step) * _STEP_NS)
        depth = estimate(estimator, frame, Counter(), stream=True, floor=True)
        scan = (
            around.see("", frame, depth, settings).within("", body := body_from_optical(0)).scan()
        )
        layer.sources[0]["raytrace_min_range"] = scan.blind_m if idle < _RECOVERY_AFTER else 0
        layer.update({"scan": (scan_fields(scan), pose @ body.T)})
        if trail is not None:
            trail.append((at_m, frame, depth, scan, layer))
        room_m, idle = _room_m(layer), idle + 1
        if aim is None:
            aim = _aim_rad(layer, room_m, at_m, way.goal_m)
        turn = (aim - heading + math.pi) % math.tau - math.pi
        heading += float(np.clip(turn, -_TURN_RAD, _TURN_RAD))
        if abs(turn) < _AIMED_RAD:
            next_m, aim = at_m + _STEP_M * _ahead(heading), None
            now_m, then_m = (room_m[tuple(layer.cells(one))] for one in (at_m, next_m))
            if then_m > min(RADIUS_M + _MARGIN_M, now_m):
                at_m, idle = next_m, 0
        if _clearance_m(way.clearances_m, at_m) < RADIUS_M:
            return "collided"
        if math.dist(at_m, way.goal_m) < _ARRIVED_M:
            return "arrived"
        if idle > _MOST_IDLE:
            break
    return "stalled"


@with_settings
def main(runs: int = 100, first_seed: int = 1_000_001, *, settings: Settings) -> None:
    """Odd seeds are rooms. Every straight line to a goal would be a collision."""
    estimator, endings = DepthEstimator(settings), Counter[tuple[float, str]]()
    ways = ((seed, way) for seed in count(first_seed, 2) if (way := course(seed)))
    for seed, way in islice(ways, runs):
        endings[way.mount_m, ending := drive(estimator, way)] += 1
        console.print(f"room {seed}, from {way.mount_m} m: {ending}")
    kinds = ("arrived", "stalled", "collided")
    print_table(("mount (m)", *kinds), [(m, *(endings[m, k] for k in kinds)) for m in (0.3, 0.8)])


if __name__ == "__main__":
    typer.run(main)
