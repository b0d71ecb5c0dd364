"""The floor under a camera: as the robot knows it, and as a plane."""

import math
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.poses import Pose, roll

LEVEL = np.array([0, 1, 0], np.float32)
"""Down, for an upright camera that looks at the horizon."""


def picture_down(turns: int) -> Floats:
    """Down, for a level camera whose picture so many quarter turns clockwise make upright."""
    return (LEVEL @ roll(turns)[:3, :3]).astype(np.float32)


class Ground(NamedTuple):
    """The plane of the points p with `down` . p = `height_m`."""

    down: Floats
    height_m: float

    @property
    def level_from_optical(self) -> Pose:
        """To a frame on the floor under the lens, with z up and x the way that the camera looks."""
        up = -self.down.astype(np.float64)
        # Looking straight down, the picture's top is ahead.
        ahead = np.array([0, 0, 1.0] if abs(up[2]) < 0.999 else [0, -1.0, 0])
        left = np.cross(up, ahead)
        left /= np.linalg.norm(left)
        pose = np.eye(4)
        pose[:3, :3], pose[2, 3] = (np.cross(left, up), left, up), self.height_m
        return pose


class Mount(NamedTuple):
    """What a robot knows of the floor under a camera, in its optical frame."""

    down: Floats | None = None
    height_m: float = 0.0
    """0 if unknown."""
    is_firm: bool = True
    """False if `down` is only that of the robot's body, which may be handheld."""

    @classmethod
    def pitched(cls, height_m: float, pitch_deg: float) -> "Mount":
        """Of an upright camera that looks down by so much."""
        pitch = math.radians(pitch_deg)
        return cls(np.array([0, math.cos(pitch), math.sin(pitch)], np.float32), height_m)

    @property
    def ground(self) -> Ground | None:
        """The floor, if all of it is known."""
        is_known = self.height_m and self.is_firm
        return Ground(self.down, self.height_m) if is_known and self.down is not None else None

    def turned(self, turns: int) -> "Mount":
        """For the picture turned clockwise by quarter turns."""
        if self.down is None:
            return self
        return self._replace(down=(roll(turns)[:3, :3] @ self.down).astype(np.float32))
