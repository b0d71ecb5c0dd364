"""The floor in a depth image, held against what the robot knows of it, and the scale it gives."""

import math
from collections import deque

import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.ground import LEVEL, Ground, Mount
from adaptive_depth_ros.geometry.planes import (
    ANY_TILT_RAD,
    Plane,
    Points,
    level_plane,
    sampled_points,
)

_LASTING_SIGMA, _FRAME_SIGMA = 0.11, 0.2
"""Of the scale that a known height gives, in log depth. Part of a predicted floor's tilt lasts."""
_MEASURED_TILT_RAD, _GUESSED_TILT_RAD = math.radians(6), math.radians(18)
"""From a known vertical: for a slope and a nodding chassis; and for the network's error as well."""
_PLAIN_FACTOR = 1.15
"""A plane that puts depth farther than this is believed only with support."""
_FRAMES_VOTING = 7
_MOST_FACTOR, _MOST_FARTHER, _MOST_MEASURED = 4.0, 1.5, 1.3
"""By which a plane may correct depth: at all; if it may be a table; and against other anchors."""
_LONGEST_TABLE_M = 5.0
_FRAMES_AVERAGED = 30
"""One frame's ground is tilted by a few degrees, which costs more than the model's own scale."""
_FRAMES_KEPT = 100
_TABLE_BEYOND = 0.3
"""In log metres. The camera is fixed to the robot, so a plane this much nearer is no floor."""


def _agrees(plane: Plane, height_m: float, known_m: float, *, is_measured: bool) -> bool:
    """Whether a plane that seems `height_m` under the camera can be the one at `known_m`."""
    factor = known_m / height_m
    if is_measured:
        return 1 / _MOST_MEASURED < factor < _MOST_MEASURED
    is_vast = plane.reach_m > _LONGEST_TABLE_M
    return 1 / _MOST_FACTOR < factor < (_MOST_FACTOR if is_vast else _MOST_FARTHER)


class Floor:
    """The floors that one camera has seen, which serve both the scale and the scan.

    They are kept in the network's own metres. A `scale` is what anchors have multiplied those by,
    so a floor that is out of view still follows the depth.
    """

    def __init__(self) -> None:
        self._heights: deque[float] = deque(maxlen=_FRAMES_KEPT)
        """Each over the height that was known then, if any, since a mast may rise."""
        self._votes: deque[bool | None] = deque(maxlen=_FRAMES_VOTING)
        """Whether each recent frame's plane agreed with the known height; None if it had none."""
        self._last: Ground | None = None
        self._down: Floats | None = None
        """The vertical by the last level surface, be that a table."""
        self._is_in_view = self._body_is_level = self._is_supported = False

    def _vote(self, agrees: bool | None) -> None:
        """Support needs most frames. It outlasts a wall, but not planes that disagree."""
        self._votes.append(agrees)
        if agrees is not None and 2 * self._votes.count(agrees) > len(self._votes):
            self._is_supported = agrees

    def _search(
        self, points: Points, mount: Mount, tilt_rad: float
    ) -> tuple[Plane | None, Floats | None]:
        """The plane, and the known vertical if it is near that."""
        if mount.down is not None:
            is_firm = self.confirmed(mount).is_firm
            plane = level_plane(points, mount.down, tilt_rad if is_firm else _MEASURED_TILT_RAD)
            if plane or is_firm:
                return plane, mount.down
        return level_plane(points, LEVEL, ANY_TILT_RAD), None

    def observe(
        self, depth_m: Floats, camera: Camera, scale: float, mount: Mount, *, is_measured: bool
    ) -> bool:
        """Take in a frame, and say whether it shows the floor.

        Depth `is_measured` if motion or range points have given it its metres.
        """
        tilt_rad = _MEASURED_TILT_RAD if is_measured else _GUESSED_TILT_RAD
        plane, vertical = self._search(sampled_points(depth_m, camera), mount, tilt_rad)
        self._is_in_view, self._down = False, vertical if vertical is not None else self._down
        if plane is None:
            self._vote(None)
            return False
        self._down = plane.ground.down if vertical is None else vertical
        height_m = float(np.median(plane.nearest_m @ self._down))
        if known_m := mount.height_m:
            self._vote(agrees := _agrees(plane, height_m, known_m, is_measured=is_measured))
            if not (agrees and (self._is_supported or known_m / height_m < _PLAIN_FACTOR)):
                return False
        elif plane.overhangs:
            return False
        self._body_is_level |= vertical is not None
        self._heights.append(height_m / scale / (known_m or 1))
        # A lower plane is always believed: under too high a floor, obstacles would be clear.
        if math.log(np.median(self._heights) / self._heights[-1]) < _TABLE_BEYOND:
            self._last = plane.ground._replace(height_m=plane.ground.height_m / scale)
            self._is_in_view = True
        return True

    @property
    def has_scale(self) -> bool:
        """Whether it has been seen at a known height."""
        return self._is_supported and bool(self._heights)

    def rescale(self, ratio: float) -> None:
        """Follow a network that now puts everything `ratio` times as far."""
        self._heights = deque((ratio * one for one in self._heights), _FRAMES_KEPT)
        self._last = self.plane(ratio, Mount())

    def innovation(self, scale: float, *, is_measured: bool) -> tuple[float, float]:
        """What log depth lacks for the floor to be at its known height, and the error of that.

        A floor that is out of view adds nothing to what is measured in view.
        """
        recent = list(self._heights)[-_FRAMES_AVERAGED:]
        if not (recent and self._is_supported) or (is_measured and not self._is_in_view):
            return 0.0, _FRAME_SIGMA
        sigma = math.sqrt(_LASTING_SIGMA**2 + _FRAME_SIGMA**2 / len(recent))
        return -math.log(float(np.median(recent)) * scale), sigma

    def confirmed(self, mount: Mount) -> Mount:
        """With the body's vertical as firm, once a floor has been seen square to it."""
        return mount._replace(is_firm=True) if self._body_is_level else mount

    def plane(self, scale: float, mount: Mount) -> Ground | None:
        """The floor in view; else the mount's; else the last one, which outlasts a table."""
        if mount.height_m and not self._is_in_view:
            return Ground(LEVEL if self._down is None else self._down, mount.height_m)
        return self._last and self._last._replace(height_m=self._last.height_m * scale)
