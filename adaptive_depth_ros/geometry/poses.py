"""Poses. Each is a 4x4 matrix, named `a_from_b`, which takes points from frame b to frame a."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from adaptive_depth_ros.errors import SettingsError

Doubles = NDArray[np.float64]
Pose = Doubles
_FASTEST_M_S, _LEAST_JUMP_M = 100.0, 1.0


class Odometry(NamedTuple):
    """Where odometry puts the camera, in any frame that stands still."""

    pose: Pose
    """Of the optical frame: x right, y down, z forward."""
    mounted: bool = True
    """False if `pose` is the robot's, and the camera's place on it is unknown."""


def pose_matrix(values: Sequence[float]) -> Pose:
    """From x, y, z, qx, qy, qz, qw."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
    return pose


def checked_pose(values: ArrayLike) -> Pose:
    """A caller's pose. One that is not finite passes, since a lost tracker gives those."""
    pose = np.array(values)
    rigid = (
        pose.shape == (4, 4)
        and pose.dtype.kind in "fi"
        and not (
            (abs(pose[:3, :3].T @ pose[:3, :3] - np.eye(3)) > 0.01).any()
            or (abs(pose[3] - (0, 0, 0, 1)) > 1e-6).any()
        )
    )
    if not rigid:
        raise SettingsError("pose must be a 4x4 matrix of a rotation and a translation in metres")
    return pose.astype(np.float64)


def pose_values(pose: Pose) -> list[float]:
    """The inverse of `pose_matrix`."""
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def displacement(turn_rad: Doubles, shift: Doubles) -> Pose:
    """From a rotation vector and a translation."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(turn_rad)[0], shift
    return pose


def translation(shift: ArrayLike) -> Pose:
    """A pose that does not turn."""
    return displacement(np.zeros(3), np.asarray(shift, np.float64))


def roll(turns: int) -> Pose:
    """`turned_from_optical`, for a picture that is turned clockwise by quarter turns."""
    return displacement(np.array([0, 0, turns * math.pi / 2]), np.zeros(3)).round()


def body_from_optical(turns: int) -> Pose:
    """To x forward and z up, for a picture that so many quarter turns clockwise make upright."""
    return np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]) @ roll(turns)


def rotation_vector(pose: Pose) -> Doubles:
    """The pose's axis times its angle, (3,)."""
    return np.asarray(cv2.Rodrigues(pose[:3, :3])[0][:, 0], np.float64)


def length(pose: Pose) -> float:
    """Of its translation."""
    return math.hypot(*pose[:3, 3])


def angle_rad(pose: Pose) -> float:
    """Of its rotation."""
    return math.hypot(*rotation_vector(pose))


def relative(first: Pose, second: Pose) -> Pose:
    """`first_from_second`, for two poses in one frame."""
    return np.linalg.inv(first) @ second


def interpolate(first: Pose, second: Pose, share: float) -> Pose:
    """`share` of the way along a straight line and a steady turn. It may lie outside 0 to 1."""
    step = relative(first, second)
    return first @ displacement(share * rotation_vector(step), share * step[:3, 3])


def scaled(pose: Pose, factor: float) -> Pose:
    """The pose in a unit of length that is `factor` times smaller."""
    pose = pose.copy()
    pose[..., :3, 3] *= factor
    return pose


def moved(a_from_b: Pose, points_m: NDArray) -> NDArray:
    """(N, 3) points of frame b in frame a."""
    # einsum, not BLAS, whose threads would then spin on the cores that the network needs.
    return np.asarray(np.einsum("ij,nj->ni", a_from_b[:3, :3], points_m) + a_from_b[:3, 3])


def is_jump(step: Pose, duration_ns: int) -> bool:
    """Whether odometry moved as no vehicle can."""
    return length(step) > _LEAST_JUMP_M + _FASTEST_M_S * abs(duration_ns) / 1e9
