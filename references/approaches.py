"""A robot that drives up to something small, in rendered scenes."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera, Hidden
from adaptive_depth_ros.geometry.ground import Ground, Mount
from adaptive_depth_ros.geometry.poses import Odometry, Pose
from adaptive_depth_ros.pretraining.rendering.frames import build, photograph
from adaptive_depth_ros.pretraining.rendering.raycast import Boxes, Hits, nearest
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.shading import Weather
from adaptive_depth_ros.pretraining.rendering.viewpoints import camera_pose

CAMERA = Camera.from_hfov(448, 336, 70)
LOW_M, DROP_AT_M = 0.15, 1.5
_FRAMES, _STEP_M, _STEP_NS = 5, 0.08, 200_000_000
_LANE = Camera.from_hfov(16, 3, 24)
_FREE_M, _TRIES = 3.2, 40


class Approach(NamedTuple):
    """Frames with odometry and a mount, and the scene's planted solids in the last of them."""

    frames: list[Frame]
    planted: list[Hidden]


def pitch_rad(mount_m: float) -> float:
    """Upwards. A higher camera looks further down, so that it sees the floor from within 1.1 m."""
    return -math.radians(15 * mount_m)


def seen_from(scene: Scene, pose: Pose, stamp_ns: int, floor_m: float = 0) -> tuple[Frame, Hits]:
    """A frame with exact odometry and its mount. The light is the same at every call."""
    lit = replace(scene, rng=copy.deepcopy(scene.rng))
    frame, hits = photograph(str(stamp_ns), lit, CAMERA, pose, Weather())
    floor = Ground(-pose[2, :3].astype(np.float32), float(pose[2, 3] - floor_m))
    times = {"stamp_ns": stamp_ns, "logged_ns": stamp_ns}
    return replace(frame, odometry=Odometry(pose), mount=Mount(*floor), **times), hits  # type: ignore[arg-type]


def add_box_and_pole(scene: Scene) -> float:
    """A 15 cm box at 2 m, and a 4 cm pole at 1.5 m. Gives the height of the robot's floor."""
    side = scene.pick(-1, 1)
    box_m = (side * scene.between(0.1, 0.3), 2 + LOW_M / 2, 0)
    scene.add(box_m, (LOW_M,) * 3, scene.material())
    pole = scene.pick(scene.material, scene.metal, scene.wood)()
    scene.add((-side * scene.between(0.1, 0.25), 1.52, 0), (0.04, 0.04, 1), pole, "post")
    return 0.0


def add_drop(scene: Scene) -> float:
    """Raise all up to 1.5 m ahead by 15 cm, on a floor of the same material as that beyond."""
    down = camera_pose(scene.world((0, 2.5, 0.05)), (0, -math.pi / 2, 0))
    material = scene.solids[nearest(Boxes(scene.solids), _LANE, down)[1][1, 8]].material
    for number, solid in enumerate(scene.solids):
        is_near = ((solid.centre_m - scene.origin_m) @ scene.turn)[1] < DROP_AT_M
        if is_near and max(solid.size_m) < 2.3:
            scene.solids[number] = solid._replace(centre_m=np.add(solid.centre_m, (0, 0, LOW_M)))
    scene.add((0, DROP_AT_M - 2, 0), (12, 4, LOW_M), material)
    return LOW_M


def approach(seed: int, mount_m: float, plant: Callable[[Scene], float]) -> Approach | None:
    """None if the seed's scene has no free lane."""
    scene, (x, y, heading) = build(seed)
    boxes, run_m = Boxes(scene.solids), _STEP_M * (_FRAMES - 1)
    for _ in range(_TRIES):
        levels = (camera_pose((x, y, z), (heading, 0, 0)) for z in (0.12, 0.25, 0.5, 0.8, 1.1))
        if all(nearest(boxes, _LANE, pose)[0][:2].min() > _FREE_M + run_m for pose in levels):
            break
        heading = scene.around(math.pi)
    else:
        return None
    scene.move_to(x, y, yaw=heading)
    scene.origin_m = scene.world((0, run_m, 0))
    count, floor_m, frames = len(scene.solids), plant(scene), []
    for number in range(_FRAMES):
        eye_m = scene.world((0, number * _STEP_M - run_m, floor_m + mount_m))
        pose = camera_pose(eye_m, (heading, pitch_rad(mount_m), 0))
        frame, hits = seen_from(scene, pose, 10**9 + number * _STEP_NS, floor_m)
        frames.append(frame)
    return Approach(frames, [hits.solid == n for n in range(count, len(scene.solids))])
