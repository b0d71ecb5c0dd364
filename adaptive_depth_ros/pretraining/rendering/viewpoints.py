"""Where a camera looks at a scene from: a robot's mount, close up, from above, or blocked."""

import math

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import Pose
from adaptive_depth_ros.pretraining.rendering.bodies import add_hand
from adaptive_depth_ros.pretraining.rendering.raycast import Boxes, nearest
from adaptive_depth_ros.pretraining.rendering.scene import Scene, Vector, rotation

_LEVEL_FROM_OPTICAL = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_PROBE = Camera.from_hfov(12, 9, 40)
_TRIES = 8


def camera_pose(eye_m: Vector | NDArray, angles_rad: Vector) -> Pose:
    """World from optical, for a heading to the left of y, a pitch upwards and a roll."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation(*angles_rad) @ _LEVEL_FROM_OPTICAL, eye_m
    return pose


def mounted(scene: Scene, place: Vector, mount_m: float | None) -> Pose:
    """On a robot or in a hand, at the x, y and heading of `place`."""
    usual = (1.3, 1.95) if scene.outdoors else (1.05, 1.65)
    drawn_m = scene.between(*usual) if scene.chance(0.65) else scene.scaled(0.15, 2.6)
    mount_m = drawn_m if mount_m is None else mount_m
    stoop_deg = 0 if scene.outdoors else scene.between(0, 17) * min(mount_m, 1.7)
    pitch = math.radians(scene.between(-5, 4) - stoop_deg)
    return camera_pose((place[0], place[1], mount_m), (place[2], pitch, scene.around(0.04)))


def _close_up(scene: Scene, boxes: Boxes, lens: float) -> Pose | None:
    """Looking at some small thing. A long `lens` stands farther back."""
    away_m = scene.scaled(*((0.6, 4) if scene.outdoors else (0.25, 1.8))) * math.sqrt(lens)
    pitch = -1.57 if scene.chance(0.08) else -scene.between(0, 1.05)
    pose = camera_pose((0, 0, 0), (scene.around(3.2), pitch, scene.around(0.1)))
    aside_m = np.array([scene.around(0.15 * away_m) for _ in "xyz"])
    pose[:3, 3] = scene.pick(*scene.spots_m) + aside_m - pose[:3, 2] * away_m
    is_in_sight = 0.7 < np.median(nearest(boxes, _PROBE, pose)[0]) / away_m < 2.5
    return pose if is_in_sight else None


def _blocked(scene: Scene, boxes: Boxes, pose: Pose) -> Pose | None:
    """Driven up to whatever lies in some direction."""
    pose = camera_pose(
        pose[:3, 3], (scene.around(3.2), scene.between(-0.9, 0.1), scene.around(0.1))
    )
    away_m = float(np.median(nearest(boxes, _PROBE, pose)[0][3:6, 4:8]))
    if away_m > 30:
        return None
    pose[:3, 3] += pose[:3, 2] * (away_m - scene.scaled(0.1, 0.45))
    return pose


def roaming(scene: Scene, start: Pose, lens: float) -> Pose:
    """Often `start`; otherwise a view that a level mount never gives."""
    boxes, draw = Boxes(scene.solids), scene.between(0, 1) * (3 if scene.outdoors else 1)
    if draw < 0.02:
        scene.origin_m, scene.turn = start[:3, 3], start[:3, :3] @ _LEVEL_FROM_OPTICAL.T
        away_m = scene.scaled(0.1, 0.4)
        with scene.at(
            scene.around(0.1 * away_m), away_m, -0.03, *(scene.around(a) for a in (0.4, 0.4, 1.5))
        ):
            add_hand(scene)
        return start
    for _ in range(_TRIES if draw < 0.52 else 0):
        pose: Pose | None
        if draw < 0.1:
            pose = _blocked(scene, boxes, start)
        elif draw < 0.2 or not scene.spots_m:
            eye_m = start[:3, 3] + (0, 0, scene.between(0, 8 if scene.outdoors else 0.6))
            pitch = max(scene.between(-1.8, 0.5), -1.57)
            pose = camera_pose(eye_m, (scene.around(1.5), pitch, scene.around(0.3)))
        else:
            pose = _close_up(scene, boxes, lens)
        if pose is not None and boxes.clearance_m(pose[:3, 3]) > 0.06:
            return pose
    return start
