"""Metres from the camera's own motion: the pictures give the shape, and odometry one length."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.anchors.bundle import Bundle, adjust
from adaptive_depth_ros.anchors.correction import Points
from adaptive_depth_ros.anchors.matching import (
    Corners,
    Matches,
    View,
    find_corners,
    match,
    warp_map,
)
from adaptive_depth_ros.anchors.odometry_check import Baseline, Fault, OdometryCheck, Scale
from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.pictures import values_at
from adaptive_depth_ros.geometry.poses import (
    Doubles,
    Odometry,
    Pose,
    angle_rad,
    length,
    relative,
    scaled,
)

_KEYFRAME_DEPTHS, _KEYFRAME_RAD = 0.025, 0.15
"""A new keyframe follows this much travel, as a share of the scene's depth, or this turn."""
_KEYFRAMES = 4
_FEWEST_MATCHES, _FEWEST_POINTS = 25, 10
_JUMP_STEPS, _LEAST_JUMP_M = 5, 0.2
_DRIFT, _DRIFT_AHEAD = 0.008, 0.2
"""Of a scale carried to the next keyframe: always, and for each scene depth driven towards it."""
_LOST_SIGMA = 0.1
_POSE_INFLATION, _MOST_POSE_SIGMA = 2.0, 0.2
_ODOMETRY_BIAS = 0.04
"""No averaging removes a worn tyre."""
_POINT_NOISE, _POINT_INFLATION, _MOST_POINT_SIGMA = 0.03, 1.5, 0.2
_MOST_MISS, _WILD_RATIO = 3.0, 3.0


class Triangulation(NamedTuple):
    """What motion shows of one frame."""

    points: Points
    log_scale: float
    """What odometry multiplies the network's metres by."""
    view: View
    keyframe: "Keyframe"
    """The newest one before this frame."""
    pose: Pose
    """That keyframe from this frame, in metres."""
    travel: Doubles
    """The direction that the camera goes in, or last went in."""
    misfit: float
    """1 if geometry explains the pictures; more under blur, a rolling shutter or a wrong lens."""
    own: "Keyframe | None"
    """This frame, if it has become a keyframe."""
    confirmed: bool
    """Whether the scale has enough support to outlast this frame."""


@dataclass
class Keyframe:
    """An earlier frame to triangulate against."""

    view: View
    pose: Pose
    """By the pictures, in metres."""
    reported: Pose | None
    """By odometry; None once that has had a fault."""
    log_depth: Floats
    """In metres."""
    variance: float
    refined: bool = False
    """Whether its own points have corrected `log_depth`."""

    def reported_from(self, odometry: Odometry) -> Pose | None:
        """This keyframe from a later frame, by odometry."""
        return None if self.reported is None else relative(self.reported, odometry.pose)


class _Scene(NamedTuple):
    """A frame's corners, at the network's depth."""

    view: View
    log_depth: Floats
    corners: Corners
    places: Floats
    rays: Doubles
    inverse: Doubles

    @property
    def depth(self) -> float:
        return 1 / float(np.median(self.inverse))

    def match(self, keyframe: Keyframe, pose: Pose, levels: int) -> Matches:
        warp = warp_map(self.view.camera, np.exp(-self.log_depth), keyframe.view.camera, pose)
        return match(self.view, self.corners, keyframe.view, warp, levels)


def _scene(view: View, log_depth: Floats, unusable: Hidden) -> _Scene | None:
    if (corners := find_corners(view, unusable)) is None:
        return None
    places = view.camera.places(corners.pixels)
    rays = np.linalg.solve(view.camera.matrix, np.c_[corners.pixels, np.ones(len(places))].T)
    inverse = np.exp(-values_at(log_depth, places), dtype=float)
    return _Scene(view, log_depth, corners, places, rays, inverse)


class Motion:
    """One camera's keyframes."""

    def __init__(self) -> None:
        self.check, self._keyframes = OdometryCheck(), deque[Keyframe](maxlen=_KEYFRAMES)
        self._reported: Pose | None = None
        self._mounted = True
        self._pose = self._step = self._reported_step = np.eye(4)
        """By the pictures: the last frame, and its step. Then that step by odometry."""

    def __call__(
        self, view: View, log_depth: Floats, unusable: Hidden, odometry: Odometry
    ) -> Triangulation | None:
        """Take in a frame, with the network's depth for each cell of `view`."""
        if not np.isfinite(odometry.pose).all():
            self._lose(Fault.NO_POSE)
            return None
        if odometry.mounted != self._mounted:
            self._mounted = odometry.mounted
            self._keyframes.clear()
        guesses, jumped = self._advance(odometry)
        scene = _scene(view, log_depth, unusable)
        if scene and self._keyframes and (solved := self._solve(scene, guesses, odometry)):
            return self._follow(scene, *solved, odometry, jumped=jumped)
        if self._keyframes:
            self._lose(Fault.RESET if jumped else Fault.NO_TEXTURE)
        self._keep(view, log_depth)
        return None

    def _lose(self, fault: Fault) -> None:
        self.check.blame(fault)
        self.check.carry(Scale(self.check.scale.log, self.check.scale.variance + _LOST_SIGMA**2))
        self._keyframes.clear()

    def _advance(self, odometry: Odometry) -> tuple[list[Pose], bool]:
        """Steps that the camera may have made, the likeliest first, and whether odometry jumped."""
        last, self._reported = self._reported, odometry.pose
        step = np.eye(4) if last is None else relative(last, odometry.pose)
        earlier_m, self._reported_step = length(self._reported_step), step
        jumped = (
            length(step) > max(_JUMP_STEPS * earlier_m, _LEAST_JUMP_M) and len(self._keyframes) > 1
        )
        if not odometry.mounted:
            return [
                scaled(self._step, length(step) / (length(self._step) + 1e-9)),
                self._step,
            ], jumped
        return [self._step, step] if self.check.doubted else [step, self._step], jumped

    def _solve(
        self, scene: _Scene, guesses: list[Pose], odometry: Odometry
    ) -> tuple[list[Keyframe], Matches, Bundle] | None:
        """Match the newest keyframe, and then, knowing the pose, the oldest."""
        newest, oldest = self._keyframes[-1], self._keyframes[0]
        unit, turns = math.exp(-self.check.scale.log), list[Pose | None]([None, None])
        if odometry.mounted and not self.check.doubted:
            turns = [one.reported_from(odometry) for one in (newest, oldest)]
        starts = [scaled(relative(newest.pose, self._pose @ step), unit) for step in guesses]
        settled = math.isfinite(self.check.scale.variance)
        if not (found := _first_pose(scene, newest, starts, turns[0], settled=settled)):
            return None
        nearest, bundle = found
        poses = [
            bundle.poses[0],
            scaled(relative(oldest.pose, newest.pose), unit) @ bundle.poses[0],
        ]
        if (
            oldest is newest
            or (farthest := scene.match(oldest, poses[1], 2)).found < _FEWEST_MATCHES
        ):
            return [newest], nearest, bundle
        bundle = adjust(
            scene.rays, scene.inverse, [nearest, farthest], poses, turns, 2, bundle.shrunk
        )
        return [newest, oldest], nearest, bundle

    def _follow(
        self,
        scene: _Scene,
        keyframes: list[Keyframe],
        nearest: Matches,
        bundle: Bundle,
        odometry: Odometry,
        *,
        jumped: bool,
    ) -> Triangulation | None:
        """Find the scale, move on, and give the points if both they and the scale are sure."""
        check, misfit, travel = self.check, bundle.misfit, bundle.poses[0]
        sigmas = _POSE_INFLATION * misfit * bundle.shift_sigmas
        baselines = [
            Baseline(seen, sigma, reported)
            for one, seen, sigma in zip(keyframes, bundle.poses, sigmas, strict=True)
            if (reported := one.reported_from(odometry)) is not None
        ]
        is_keyframe = (
            length(travel) > _KEYFRAME_DEPTHS * scene.depth or angle_rad(travel) > _KEYFRAME_RAD
        )
        check.carry(_carried(scene, keyframes[0], nearest, bundle))
        if fault := check(baselines, misfit, mounted=odometry.mounted, is_keyframe=is_keyframe):
            check.blame(Fault.RESET if jumped else fault)
            for one in self._keyframes:
                one.reported = None
                one.variance = one.variance if check.confirmed else math.inf

        poses = [scaled(pose, math.exp(check.scale.log)) for pose in bundle.poses]
        pose = keyframes[0].pose @ poses[0]
        self._pose, self._step = pose, relative(self._pose, pose)
        keyframes[-1].pose = pose @ np.linalg.inv(poses[-1])
        own = self._keep(scene.view, scene.log_depth) if is_keyframe or fault else None
        sure = any(sigmas < [_MOST_POSE_SIGMA * length(one) for one in bundle.poses])
        if not (check.is_usable and sure and (points := _points(scene, bundle, check.scale))):
            return None
        way = poses[0] if is_keyframe else poses[-1]
        heading = way[:3, 3] @ way[:3, :3]
        return Triangulation(
            points,
            check.scale.log,
            scene.view,
            keyframes[0],
            poses[0],
            heading,
            misfit,
            own,
            check.confirmed,
        )

    def _keep(self, view: View, log_depth: Floats) -> Keyframe:
        log_scale, variance = self.check.scale
        self._keyframes.append(
            Keyframe(view, self._pose, self._reported, log_depth + log_scale, variance)
        )
        return self._keyframes[-1]


def _first_pose(
    scene: _Scene, keyframe: Keyframe, starts: list[Pose], turn: Pose | None, *, settled: bool
) -> tuple[Matches, Bundle] | None:
    """Try each start until a third of the corners agree, and keep the best."""
    best, most = None, _FEWEST_MATCHES - 1
    for start in starts:
        pose = start
        # Until the scale is known, the first warp is only a rough one.
        for _ in range(1 if settled else 2):
            if (matches := scene.match(keyframe, pose, 3)).found < _FEWEST_MATCHES // 2:
                break
            bundle = adjust(
                scene.rays, scene.inverse, [matches], [pose], [turn], 3 if settled else 4
            )
            pose = bundle.poses[0]
            if (agreeing := int((bundle.misses < _MOST_MISS).sum())) > most:
                best, most = (matches, bundle), agreeing
        if 3 * most > len(scene.places):
            break
    return best


def _carried(scene: _Scene, keyframe: Keyframe, matches: Matches, bundle: Bundle) -> Scale:
    """The scale at which the network's depth now agrees with the keyframe's. No odometry enters."""
    pose, agreeing = bundle.poses[0], bundle.misses[0] < np.inf
    inverse = scene.inverse * bundle.shrunk if keyframe.refined else scene.inverse
    depth_then = (pose[2, :3] @ scene.rays / inverse + pose[2, 3])[agreeing]
    lens = keyframe.view.camera
    places = lens.places(matches.rays.T[agreeing] * (lens.fx, lens.fy) + (lens.cx, lens.cy))
    gaps = values_at(keyframe.log_depth, places) - np.log(depth_then.clip(1e-3))
    drift = _DRIFT**2 + (_DRIFT_AHEAD * pose[2, 3] / scene.depth) ** 2
    return Scale(float(np.median(gaps)), keyframe.variance + drift)


def _points(scene: _Scene, bundle: Bundle, scale: Scale) -> Points | None:
    """The corners on their epipolar lines with enough parallax, both measured and predicted."""
    ratios = bundle.ratios.clip(1e-3)
    sigmas = _POINT_INFLATION * bundle.misfit * bundle.sigmas / np.minimum(ratios, 1)
    kept = (
        (sigmas < _MOST_POINT_SIGMA)
        & ~(bundle.misses > _MOST_MISS * bundle.misfit).any(0)
        & (abs(np.log(ratios)) < math.log(_WILD_RATIO))
    )
    if kept.sum() < _FEWEST_POINTS:
        return None
    log_depth = scale.log - np.log(ratios * scene.inverse)
    variances = sigmas[kept] ** 2 + _POINT_NOISE**2
    return Points(
        scene.places[kept], log_depth[kept], variances, scale.variance + _ODOMETRY_BIAS**2
    )
