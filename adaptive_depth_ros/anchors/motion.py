"""Metres from the camera's own motion: the pictures give the shape, and odometry one length."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.anchors.matching import View
from adaptive_depth_ros.anchors.odometry_check import Baseline, Fault, OdometryCheck, Scale
from adaptive_depth_ros.anchors.triangulation import Keyframe, Solution, Structure
from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.geometry.poses import (
    Doubles,
    Odometry,
    Pose,
    angle_rad,
    displacement,
    interpolate,
    length,
    relative,
    scaled,
)

_KEYFRAME_DEPTHS, _KEYFRAME_RAD = 0.025, 0.15
"""A new keyframe follows this much travel, as a share of the scene's depth, or this turn."""
_KEYFRAMES = 4
_MOST_RETIMING = 10
_JUMP_STEPS, _LEAST_JUMP_M = 5, 0.2
_LEVEL_WAYS = np.array([[0, 0, 1], [0, 0, -1], [1, 0, 0], [-1, 0, 0]], float)
"""How a camera whose mount is unknown may be moving."""
_LOST_SIGMA = 0.1
"""How far the network's scale moves between two frames that cannot be matched."""
_POSE_INFLATION, _MOST_POSE_SIGMA = 2.0, 0.2


class Triangulation(NamedTuple):
    """What motion shows of one frame."""

    points: Points
    log_scale: float
    """What odometry multiplies the network's metres by."""
    confirmed: bool
    """Whether the scale has enough support to outlast this frame."""
    view: View
    keyframe: Keyframe
    """The newest one before this frame."""
    pose: Pose
    """That keyframe from this frame, in metres."""
    travel: Doubles
    """The direction that the camera goes in, or last went in."""
    misfit: float
    own: Keyframe | None
    """This frame, if it has become a keyframe."""


class Motion:
    """One camera's keyframes."""

    def __init__(self, check: OdometryCheck) -> None:
        self.check, self._keyframes = check, deque[Keyframe](maxlen=_KEYFRAMES)
        self._pose = self._step = np.eye(4)
        """The last frame by the pictures, and the step to it."""
        self._odometry, self._reported_m, self._jumped = Odometry(np.eye(4), False), 0.0, False
        self._stamp_ns: int | None = None
        self._interval_ns = 0

    def __call__(
        self,
        view: View,
        log_depth: Floats,
        unusable: Hidden,
        odometry: Odometry | None,
        stamp_ns: int,
    ) -> Triangulation | None:
        """Take in a frame, with the network's depth for each cell of `view`."""
        self._retime(stamp_ns)
        steps = [self._step, np.eye(4)] if odometry is None else self._take(odometry)
        structure = Structure.of(view, log_depth, unusable)
        if structure and self._keyframes and (solution := self._solve(structure, steps)):
            return self._follow(structure, solution)
        if self._keyframes:
            self._lose(Fault.RESET if self._jumped else Fault.NO_TEXTURE)
        self._keep(view, log_depth)
        return None

    def _take(self, odometry: Odometry) -> list[Pose]:
        if not np.isfinite(odometry.pose).all():
            # The pictures still carry the scale, as through any other fault.
            odometry = self._odometry
            self._blame(Fault.NO_POSE)
        if odometry.mounted != self._odometry.mounted:
            self._keyframes.clear()
        return self._advance(odometry)

    def _retime(self, stamp_ns: int) -> None:
        """Fit the last step to this frame's interval. A start that is far off can match falsely."""
        last_ns, self._stamp_ns, before_ns = self._stamp_ns, stamp_ns, self._interval_ns
        self._interval_ns = 0 if last_ns is None else stamp_ns - last_ns
        if before_ns > 0 and self._interval_ns > 0:
            ratio = min(max(self._interval_ns / before_ns, 1 / _MOST_RETIMING), _MOST_RETIMING)
            self._step = interpolate(np.eye(4), self._step, ratio)

    def _advance(self, odometry: Odometry) -> list[Pose]:
        """The steps that the camera may have made, the likeliest first."""
        step, self._odometry = relative(self._odometry.pose, odometry.pose), odometry
        usual_m, self._reported_m = self._reported_m, length(step) if self._keyframes else 0
        is_long = self._reported_m > max(_JUMP_STEPS * usual_m, _LEAST_JUMP_M)
        self._jumped = is_long and len(self._keyframes) > 1
        if not odometry.mounted:
            onwards = scaled(self._step, length(step) / (length(self._step) + 1e-9))
            level = (displacement(np.zeros(3), length(step) * way) for way in _LEVEL_WAYS)
            return [onwards, self._step] if self.check.confirmed else [onwards, *level]
        return [self._step, step] if self.check.doubted else [step, self._step]

    def _reported(self, keyframe: Keyframe) -> Pose | None:
        """A keyframe from this frame, by odometry."""
        return (
            None if keyframe.reported is None else relative(keyframe.reported, self._odometry.pose)
        )

    def _solve(self, structure: Structure, steps: list[Pose]) -> Solution | None:
        """Match the newest keyframe, and then, knowing the pose, the oldest."""
        newest, oldest, scale = self._keyframes[-1], self._keyframes[0], self.check.scale
        trusted, unit = self._odometry.mounted and not self.check.doubted, math.exp(-scale.log)
        turns = [self._reported(one) if trusted else None for one in (newest, oldest)]
        starts = [scaled(relative(newest.pose, self._pose @ step), unit) for step in steps]
        first = structure.located(newest, starts, turns[0], scale_known=scale.variance < math.inf)
        if first is None or oldest is newest:
            return first
        pose = scaled(relative(oldest.pose, newest.pose), unit) @ first.bundle.poses[0]
        return structure.widened(first, oldest, pose, turns)

    def _follow(self, structure: Structure, solution: Solution) -> Triangulation | None:
        """Find the scale, move on, and give the points if both they and the scale are sure."""
        (keyframes, _, bundle), check = solution, self.check
        sigmas, nearest = _POSE_INFLATION * bundle.misfit * bundle.shift_sigmas, bundle.poses[0]
        is_due = (
            length(nearest) > _KEYFRAME_DEPTHS * structure.depth
            or angle_rad(nearest) > _KEYFRAME_RAD
        )
        baselines = [
            Baseline(seen, sigma, reported)
            for one, seen, sigma in zip(keyframes, bundle.poses, sigmas, strict=True)
            if (reported := self._reported(one)) is not None
        ]
        check.carry(structure.carried_scale(solution))
        if fault := check(
            baselines, bundle.misfit, mounted=self._odometry.mounted, is_keyframe=is_due
        ):
            self._blame(Fault.RESET if self._jumped else fault)

        poses = [scaled(pose, math.exp(check.scale.log)) for pose in bundle.poses]
        pose = keyframes[0].pose @ poses[0]
        self._pose, self._step = pose, relative(self._pose, pose)
        keyframes[-1].pose = pose @ np.linalg.inv(poses[-1])
        own = self._keep(structure.view, structure.log_depth) if is_due or fault else None
        is_sure = any(sigmas < [_MOST_POSE_SIGMA * length(one) for one in bundle.poses])
        if not (check.is_usable and is_sure and (points := structure.points(bundle, check.scale))):
            return None
        way = poses[0] if is_due else max(poses, key=length)
        against = (keyframes[0], poses[0], way[:3, 3] @ way[:3, :3], bundle.misfit)
        return Triangulation(
            points, check.scale.log, check.confirmed, structure.view, *against, own
        )

    def _blame(self, fault: Fault) -> None:
        self.check.blame(fault)
        for one in self._keyframes:
            one.reported = None

    def _lose(self, fault: Fault) -> None:
        self.check.blame(fault)
        self.check.carry(Scale(self.check.scale.log, self.check.scale.variance + _LOST_SIGMA**2))
        self._keyframes.clear()

    def _keep(self, view: View, log_depth: Floats) -> Keyframe:
        (log_scale, variance), reported = self.check.scale, self._odometry.pose
        keyframe = Keyframe(view, self._pose, reported, log_depth + np.float32(log_scale), variance)
        self._keyframes.append(keyframe)
        return keyframe
