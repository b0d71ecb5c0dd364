"""Rendered frames, from a seed."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import Pose
from adaptive_depth_ros.pretraining.rendering.raycast import Hits, cast
from adaptive_depth_ros.pretraining.rendering.rooms import build_room
from adaptive_depth_ros.pretraining.rendering.scene import Scene, Vector
from adaptive_depth_ros.pretraining.rendering.shading import shade
from adaptive_depth_ros.pretraining.rendering.streets import build_street

MOUNT_RANGE_M = (0.2, 2.5)
_SIZES = ((512, 384), (512, 384), (640, 360), (800, 264))
_LEVEL_FROM_OPTICAL = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def render(
    seed: int, mount_m: float | None = None, furnish: Callable[[Scene], None] | None = None
) -> Frame:
    """A street for an even seed and a room for an odd one, from a random mount unless given.

    The mount changes nothing else, so that heights can be compared on the same scenes.
    `furnish` may add solids, in a frame on the ground below the camera with y ahead.
    """
    scene = Scene(np.random.default_rng(seed), outdoors=seed % 2 == 0)
    x, y, heading = (build_street if scene.outdoors else build_room)(scene)
    width, height = _SIZES[scene.rng.integers(len(_SIZES) - (not scene.outdoors))]
    camera = Camera.from_hfov(width, height, scene.between(45, 95) + 15 * (width > 2 * height))
    # Skewed, because low mounts are what the real training frames lack.
    drawn_m = float(np.interp(scene.between(0, 1) ** 1.5, (0, 1), MOUNT_RANGE_M))
    mount_m = drawn_m if mount_m is None else mount_m
    stoop_deg = 0 if scene.outdoors else scene.between(0, 26) * min(mount_m, 1.7)
    angles = (heading, math.radians(scene.between(-6, 5) - stoop_deg), scene.between(-0.04, 0.04))
    if furnish:
        scene.move_to(x, y, yaw=heading)
        furnish(scene)
    return photograph(f"{seed:07d}", scene, camera, camera_pose((x, y, mount_m), angles))[0]


def camera_pose(eye_m: Vector, angles_rad: Vector) -> Pose:
    """World from optical, for a heading to the left of y, a pitch upwards and a roll."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZXY", angles_rad).as_matrix() @ _LEVEL_FROM_OPTICAL
    pose[:3, 3] = eye_m
    return pose


def photograph(name: str, scene: Scene, camera: Camera, pose: Pose) -> tuple[Frame, Hits]:
    """The scene from one pose, and what each pixel shows."""
    turn, eye_m = pose[:3, :3].astype(np.float32), pose[:3, 3].astype(np.float32)
    hits = cast(scene.solids, camera, eye_m, turn)
    sky = np.isinf(hits.depth_m)
    truth_m = np.where(sky, np.float32(np.nan), hits.depth_m)
    image = shade(scene, hits, eye_m, camera.focal)
    return Frame(name, image, camera, truth_m=truth_m, sky=sky.astype(np.float32)), hits
