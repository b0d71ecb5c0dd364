"""Rendered drives: one scene from a moving camera, with its odometry and things that move."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera, Hidden
from adaptive_depth_ros.geometry.poses import Odometry, Pose, displacement, relative
from adaptive_depth_ros.pretraining.rendering.bodies import add_person, add_vehicle
from adaptive_depth_ros.pretraining.rendering.frames import build, photograph
from adaptive_depth_ros.pretraining.rendering.scene import Solid
from adaptive_depth_ros.pretraining.rendering.shading import Weather
from adaptive_depth_ros.pretraining.rendering.viewpoints import camera_pose

_CLEARED_M = 1.7
"""Either side of the path: all of a car in the camera's lane, and none of one in the next."""
_TOO_LONG, _LENGTH_NOISE = 0.02, 0.03
_TURN_NOISE_RAD, _MOUNT_ERROR_RAD = math.radians(0.3), math.radians(2)


@dataclass(frozen=True)
class Mover:
    """Something that moves at a steady speed. Both are given as (right, ahead) of the start."""

    kind: Literal["car", "person"]
    start_m: tuple[float, float]
    velocity_m_s: tuple[float, float]


@dataclass(frozen=True)
class Drive:
    """Along a street for an even seed, and across a room for an odd one."""

    seed: int
    frames: int = 20
    rate_hz: float = 10.0
    speed_m_s: float = 8.0
    look_deg: float = 0.0
    """The camera's heading, to the left of the way ahead."""
    mount_m: float = 1.5
    camera: Camera = Camera.from_hfov(512, 384, 70)  # noqa: RUF009 - it is frozen
    mover: Mover | None = None
    world_scale: float = 1.0
    """A world of this many times the usual size looks the same, and so misleads the network."""


DEMO = Drive(9_000_004, 40, speed_m_s=5, mount_m=0.8, camera=Camera.from_hfov(640, 360, 55))
"""Its seed is beyond those that the shipped weights trained on."""


def _stands_in_the_way(solid: Solid, x: float) -> bool:
    flat = solid.size_m[2] < 0.01 or max(solid.size_m) > 100
    return abs(solid.centre_m[0] - x) < _CLEARED_M and solid.centre_m[2] < 3 and not flat


def render_drive(drive: Drive) -> Iterator[tuple[Frame, Hidden]]:
    """Each frame with true depth and exact odometry, and where it shows the mover."""
    scene, (x, y, _) = build(drive.seed)
    if scene.outdoors:
        scene.solids = [solid for solid in scene.solids if not _stands_in_the_way(solid, x)]
    for number in range(drive.frames):
        # Every frame draws the same light, sky and mover from a copy of the random source.
        now = replace(scene, rng=copy.deepcopy(scene.rng), solids=list(scene.solids))
        time_s = number / drive.rate_hz
        if mover := drive.mover:
            at_m = np.add((x, y), mover.start_m) + np.multiply(mover.velocity_m_s, time_s)
            now.move_to(
                at_m[0], at_m[1], yaw=math.atan2(-mover.velocity_m_s[0], mover.velocity_m_s[1])
            )
            (add_vehicle if mover.kind == "car" else add_person)(now)
        # The vehicle weaves and nods a little.
        heading = math.radians(drive.look_deg) + 0.03 * math.sin(1.7 * time_s)
        pitch = 0.005 * math.sin(7 * time_s) - (0.03 if scene.outdoors else 0.2 * drive.mount_m)
        eye_m = (x, y + drive.speed_m_s * time_s, drive.mount_m)
        pose = camera_pose(eye_m, (heading, pitch, 0))
        frame, hits = photograph(f"{number:06d}", now, drive.camera, pose, Weather())
        pose[:3, 3] *= drive.world_scale
        at_ns = round((1 + time_s) * 1e9)
        truth_m = np.asarray(frame.truth_m) * np.float32(drive.world_scale)
        frame = replace(frame, stamp_ns=at_ns, logged_ns=at_ns, truth_m=truth_m)
        yield replace(frame, odometry=Odometry(pose)), hits.solid >= len(scene.solids)


def with_cheap_odometry(frames: Iterable[Frame], seed: int = 0) -> Iterator[Frame]:
    """Make it 2% long, add 3% and 0.3 degrees of noise a step, and turn the mount by 2 degrees."""
    rng = np.random.default_rng(seed)
    axis = rng.normal(size=3)
    mount = displacement(axis / np.linalg.norm(axis) * _MOUNT_ERROR_RAD, np.zeros(3))
    last: Pose | None = None
    pose = np.eye(4)
    for frame in frames:
        if frame.odometry is None:
            yield frame
            continue
        if last is not None:
            step = relative(last, frame.odometry.pose)
            noise_m = rng.normal(0, _LENGTH_NOISE, 3) * np.linalg.norm(step[:3, 3])
            step[:3, 3] = step[:3, 3] * (1 + _TOO_LONG) + noise_m
            pose = pose @ step @ displacement(rng.normal(0, _TURN_NOISE_RAD, 3), np.zeros(3))
        last = frame.odometry.pose
        yield replace(frame, odometry=frame.odometry._replace(pose=pose @ mount))
