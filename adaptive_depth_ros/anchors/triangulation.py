"""A frame's corners against its keyframes: the camera's motion, and the corners' depth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.anchors.bundle import Bundle, adjust
from adaptive_depth_ros.anchors.matching import (
    Corners,
    Matches,
    View,
    find_corners,
    match,
    warp_map,
)
from adaptive_depth_ros.anchors.odometry_check import Scale
from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.pictures import median, values_at
from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.geometry.poses import Doubles, Pose

_FEWEST_MATCHES, _FEWEST_POINTS = 25, 10
_MOST_MISS = 4.0
_WILD_RATIO = 3.0
_DRIFT, _DRIFT_AHEAD = 0.008, 0.2
"""Of a scale carried to the next keyframe: always, and for each scene depth driven towards it."""
_ODOMETRY_BIAS = 0.06
"""No averaging removes a worn tyre."""
_POINT_NOISE, _POINT_INFLATION, _MOST_POINT_SIGMA = 0.03, 1.5, 0.2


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
    """Of its scale."""
    refined: bool = False
    """Whether its own points have corrected `log_depth`."""


class Solution(NamedTuple):
    """Matches in the newest keyframe and perhaps an older one, and their adjustment."""

    keyframes: list[Keyframe]
    matches: list[Matches]
    bundle: Bundle


class Structure(NamedTuple):
    """A frame's corners, at the network's depth and in its metres."""

    view: View
    log_depth: Floats
    corners: Corners
    places: Floats
    rays: Doubles
    inverse: Doubles
    depth: float
    """The median."""

    @classmethod
    def of(cls, view: View, log_depth: Floats, unusable: Hidden) -> "Structure | None":
        """None if the view has too few corners."""
        corners, lens = find_corners(view, unusable), view.camera
        if corners is None or len(corners.pixels) < _FEWEST_MATCHES:
            return None
        places, (x, y) = lens.places(corners.pixels), corners.pixels.T
        rays = np.array([(x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy, np.ones(len(x))])
        inverse = np.exp(-values_at(log_depth, places), dtype=float)
        return cls(view, log_depth, corners, places, rays, inverse, 1 / median(inverse))

    def _match(self, keyframe: Keyframe, pose: Pose, levels: int) -> Matches:
        warp = warp_map(self.view.camera, np.exp(-self.log_depth), keyframe.view.camera, pose)
        return match(self.view, self.corners, keyframe.view, warp, levels)

    def located(
        self, keyframe: Keyframe, starts: list[Pose], turn: Pose | None, *, scale_known: bool
    ) -> Solution | None:
        """Try each start until a third of the corners agree, and keep the best."""
        best, most = None, _FEWEST_MATCHES - 1
        # Until the scale is known, the first warp is only a rough one.
        passes, iterations = (1, 3) if scale_known else (2, 4)
        for start in starts:
            pose = start
            for _ in range(passes):
                if (matches := self._match(keyframe, pose, 3)).found < _FEWEST_MATCHES // 2:
                    break
                bundle = adjust(self.rays, self.inverse, [matches], [pose], [turn], iterations)
                pose, agreeing = bundle.poses[0], int((bundle.misses < _MOST_MISS).sum())
                if agreeing > most:
                    best, most = Solution([keyframe], [matches], bundle), agreeing
            if 3 * most > len(self.places):
                break
        return best

    def widened(
        self, first: Solution, older: Keyframe, pose: Pose, turns: list[Pose | None]
    ) -> Solution:
        """With a longer baseline too, if enough corners are found at its `pose`."""
        if (found := self._match(older, pose, 2)).found < _FEWEST_MATCHES:
            return first
        matches, poses = [*first.matches, found], [*first.bundle.poses, pose]
        bundle = adjust(self.rays, self.inverse, matches, poses, turns, 2, first.bundle.shrunk)
        return Solution([*first.keyframes, older], matches, bundle)

    def carried_scale(self, solution: Solution) -> Scale:
        """The scale at which this frame agrees with the newest keyframe. No odometry enters."""
        (keyframe, *_), (matches, *_), bundle = solution
        pose, found, lens = bundle.poses[0], matches.whitening[0] > 0, keyframe.view.camera
        # Like with like, or the scale would drift: triangulated depth, or the network's.
        inverse, sure = self.inverse, found & _is_sure(bundle)
        if keyframe.refined:
            inverse, found = (
                inverse * bundle.shrunk,
                sure if sure.sum() >= _FEWEST_MATCHES else found,
            )
        depth_then = (pose[2, :3] @ self.rays / inverse + pose[2, 3])[found]
        places = lens.places(matches.rays.T[found] * (lens.fx, lens.fy) + (lens.cx, lens.cy))
        gaps = values_at(keyframe.log_depth, places) - np.log(depth_then.clip(1e-3))
        drift = _DRIFT**2 + (_DRIFT_AHEAD * pose[2, 3] / self.depth) ** 2
        return Scale(median(gaps), keyframe.variance + drift)

    def points(self, bundle: Bundle, scale: Scale) -> Points | None:
        """The corners that are sure, in metres."""
        if (sure := _is_sure(bundle)).sum() < _FEWEST_POINTS:
            return None
        log_depth = scale.log - np.log(bundle.ratios[sure] * self.inverse[sure])
        variances = _sigmas(bundle)[sure] ** 2 + _POINT_NOISE**2
        return Points(self.places[sure], log_depth, variances, scale.variance + _ODOMETRY_BIAS**2)


def _sigmas(bundle: Bundle) -> Doubles:
    """In log depth, by the smaller of the measured and the predicted parallax."""
    return _POINT_INFLATION * bundle.misfit * bundle.sigmas / bundle.ratios.clip(1e-3, 1)


def _is_sure(bundle: Bundle) -> NDArray[np.bool_]:
    """Which corners have enough parallax, keep to their epipolar lines, and are not wild."""
    strays = (bundle.misses > _MOST_MISS * bundle.misfit).any(0)
    sane = (bundle.ratios > 1 / _WILD_RATIO) & (bundle.ratios < _WILD_RATIO)
    return (_sigmas(bundle) < _MOST_POINT_SIGMA) & sane & ~strays
