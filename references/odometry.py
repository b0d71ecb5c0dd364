"""Ways in which odometry goes wrong, applied to frames that have the right one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.poses import (
    Odometry,
    Pose,
    displacement,
    interpolate,
    relative,
    scaled,
)

_Change = Callable[[Pose, int], Pose]
"""A step as it is reported, given how many frames ago the fault began."""
_QUARTER = displacement(np.array([0, np.pi / 2, 0]), np.zeros(3))


def _wandering(step: Pose, number: int) -> Pose:
    rng = np.random.default_rng(number)
    return displacement(rng.normal(0, 0.05, 3), rng.normal(0, np.linalg.norm(step[:3, 3]), 3))


FAULTS: dict[str, _Change] = {
    "stuck": lambda _step, _number: np.eye(4),
    "wheels spin, x2": lambda step, _number: scaled(step, 2),
    "wheels slip, x1.4": lambda step, _number: scaled(step, 1.4),
    "reset": lambda step, n: (
        step if n else displacement(np.array([0, 1.0, 0]), np.array([3.0, 0, -9]))
    ),
    "wrong sign": lambda step, _number: scaled(step, -1),
    "mount 90 degrees off": lambda step, _number: relative(_QUARTER, step @ _QUARTER),
    "tracker wanders": _wandering,
    "tracker gives NaN": lambda step, _number: step * np.nan,
}


def _poses(frames: Sequence[Frame]) -> list[Pose]:
    return [frame.odometry.pose for frame in frames if frame.odometry]


def _with(frames: Sequence[Frame], poses: Sequence[Pose], *, mounted: bool = True) -> list[Frame]:
    pairs = zip(frames, poses, strict=True)
    return [replace(frame, odometry=Odometry(pose, mounted)) for frame, pose in pairs]


def faulty(frames: Sequence[Frame], fault: str, start: int) -> list[Frame]:
    """The frames with one of `FAULTS` from the step after frame `start` on."""
    poses = _poses(frames)
    steps = [relative(*pair) for pair in pairwise(poses)]
    steps[start:] = [FAULTS[fault](step, n) for n, step in enumerate(steps[start:])]
    return _with(frames, list(accumulate(steps, np.matmul, initial=poses[0])))


def late(frames: Sequence[Frame], seconds: float) -> list[Frame]:
    """With odometry whose stamps are so much too late."""
    poses, stamps_ns = _poses(frames), np.array([frame.stamp_ns for frame in frames])
    wanted_ns = stamps_ns - round(seconds * 1e9)
    afters = np.searchsorted(stamps_ns, wanted_ns).clip(1, len(poses) - 1)
    shares = (wanted_ns - stamps_ns[afters - 1]) / (stamps_ns[afters] - stamps_ns[afters - 1])
    pairs = zip(afters, shares, strict=True)
    return _with(frames, [interpolate(poses[n - 1], poses[n], share) for n, share in pairs])


def unmounted(frames: Sequence[Frame]) -> list[Frame]:
    """With the pose of a body that is turned from the camera, and 0.4 m from it."""
    body = displacement(np.array([1.2, -1.2, 1.2]), np.array([0, 0.3, -0.26]))
    return _with(frames, [pose @ body for pose in _poses(frames)], mounted=False)


def planar(frames: Sequence[Frame]) -> list[Frame]:
    """A rendered drive as wheels know it: with the first frame's height, pitch and roll."""
    poses, levelled = _poses(frames), []
    for pose in poses:
        heading = np.arctan2(pose[1, 0], pose[0, 0]) - np.arctan2(poses[0][1, 0], poses[0][0, 0])
        level = displacement(np.array([0, 0, heading]), np.zeros(3)) @ poses[0]
        level[:2, 3] = pose[:2, 3]
        levelled.append(level)
    return _with(frames, levelled)
