"""One camera frame, whatever it came from, and the depth that it gets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from adaptive_depth_ros.clocks import Instant, Lead
from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden, Pixels
from adaptive_depth_ros.geometry.ground import Ground, Mount
from adaptive_depth_ros.geometry.masks import Mask
from adaptive_depth_ros.geometry.pictures import hide, size_of, turned
from adaptive_depth_ros.geometry.poses import Odometry, roll

USUAL_ERROR = 0.1
"""A network's, in log depth. It stands in where one states none."""
FARTHEST_M = 200.0
"""Finite depth goes no farther: no training label does."""


@dataclass(frozen=True)
class Frame:
    """An RGB image with its camera and, where recorded, the truth."""

    name: str
    image: Pixels
    camera: Camera
    stamp_ns: int = 0
    frame_id: str = "camera_optical"
    logged_ns: int = 0
    """When a bag recorded it."""
    truth_m: Floats | None = None
    """z over the rectified view, at any size; NaN where unknown."""
    metric: bool = True
    """False if the truth is known only up to scale."""
    exact: bool = False
    """True if the truth's edges lie where the picture's do, which no range sensor's do."""
    sky: Floats | None = None
    """Over the same view: 1 for sky, 0 for anything else, NaN where unknown."""

    range_m: Floats | None = None
    """Like `truth_m`, from the sensor that depth is anchored to."""
    odometry: Odometry | None = None
    mount: Mount = field(default_factory=Mount)
    hidden: Hidden | None = None
    """Over the same view: what the camera's mask hides."""
    sent_frame_id: str = ""
    """What the message said, whether or not `frame_id` overrides it."""
    frame_fault: str = ""
    """Why nothing can be placed by `frame_id`."""
    lead: Lead = field(default_factory=Lead)
    """How the camera's stamps run against the time that they arrive."""
    turns: int | None = None
    """Quarter turns clockwise that make the picture upright, if anything says."""
    is_reduced: bool = False
    """Whether the image is a smaller copy of the camera's. Depth still has the camera's size."""

    @property
    def instant(self) -> Instant:
        """When the picture was taken."""
        return Instant(self.stamp_ns, self.lead)

    @property
    def has_truth(self) -> bool:
        """Whether any depth is known."""
        return self.truth_m is not None and bool(np.isfinite(self.truth_m).any())

    def masked(self, mask: Mask | None) -> Frame:
        """The frame with no truth where `mask` hides it."""
        if mask is None:
            return self
        hidden = mask.hidden(self.camera)
        truth_m = None if self.truth_m is None else hide(self.truth_m.copy(), hidden)
        return replace(self, truth_m=truth_m, hidden=hidden)

    def rectified(self) -> Frame:
        """The frame without lens distortion. What the lens did not see is hidden too."""
        camera, hidden = self.camera, self.hidden
        if (unseen := camera.unseen) is not None:
            hidden = unseen if hidden is None else unseen | hidden
        image = camera.resized(*size_of(self.image)).rectify(self.image)
        return replace(self, image=image, camera=camera.pinhole(), hidden=hidden)

    def upright(self) -> Frame:
        """The frame as the camera would have taken it, had it been mounted upright."""
        if not self.turns:
            return self
        flat, odometry = self.rectified(), self.odometry
        maps: dict[str, Any] = {
            name: turned(values, self.turns)
            for name in ("image", "truth_m", "sky", "range_m", "hidden")
            if (values := getattr(flat, name)) is not None
        }
        if odometry and odometry.mounted:
            odometry = Odometry(odometry.pose @ roll(-self.turns))
        camera, mount = flat.camera.turned(self.turns), self.mount.turned(self.turns)
        return replace(flat, camera=camera, odometry=odometry, mount=mount, turns=0, **maps)


@contextmanager
def counting_faults(faults: Counter[str]) -> Iterator[None]:
    """Count what goes wrong with one frame by its message, and carry on."""
    try:
        yield
    except FrameError as error:
        faults[str(error)] += 1


@dataclass(frozen=True)
class Depth:
    """One frame's result."""

    metres: Floats
    """z, (H, W): +inf for sky, NaN where masked, covered or outside a rectified picture."""
    camera: Camera
    """The camera of `metres` and `image`, free of distortion."""
    image: Pixels
    """The RGB input, rectified. Of a frame that `is_reduced`, it is smaller than `metres`."""
    domain: str
    """The domain whose weights were used; "base" for none."""
    novel: bool
    """Whether the frame fits no known domain."""
    novelty: float
    """The distance to the nearest domain, in its radii."""
    coarse_error: Floats | None = None
    state: dict[str, float] = field(default_factory=dict)
    """What adaptation and the anchors did: losses, drift, and counts of skips and rollbacks."""
    anchors: Floats | None = None
    """The range points that were used, as (N, 2) shares of the width and height."""
    corners: Floats | None = None
    """What motion triangulated, (N, 3): shares of the width and height, and z in metres."""
    motion_fault: str = ""
    """Why the pose gave no metres, if the pictures contradict it or have nothing to track."""
    floor: Ground | None = None
    """The floor in `metres`, if it was asked for, and is known or has been seen."""
    mount: Mount = field(default_factory=Mount)
    """What was known of the floor beforehand."""
    covered: Hidden | None = None
    """Over the view, at a smaller size: where the lens is covered, smeared or blinded."""

    def turned(self, turns: int) -> Depth:
        """The result for the picture turned clockwise by quarter turns."""
        if not turns % 4:
            return self
        rotation = roll(turns)[:3, :3].astype(np.float32)
        changes: dict[str, Any] = {
            name: turned(values, turns)
            for name in ("metres", "image", "coarse_error", "covered")
            if (values := getattr(self, name)) is not None
        }
        for name in ("anchors", "corners"):
            if (points := getattr(self, name)) is not None:
                places = (points[:, :2] - 0.5) @ rotation[:2, :2].T + 0.5
                changes[name] = np.c_[places, points[:, 2:]]
        floor = self.floor and self.floor._replace(down=rotation @ self.floor.down)
        camera, mount = self.camera.turned(turns), self.mount.turned(turns)
        return replace(self, camera=camera, floor=floor, mount=mount, **changes)

    @cached_property
    def uncertainty(self) -> Floats:
        """The relative error to expect at each pixel; NaN where there is no finite depth."""
        if self.coarse_error is None:
            return np.full_like(self.metres, np.nan)
        error = cv2.resize(self.coarse_error, (self.camera.width, self.camera.height))
        return np.where(np.isfinite(self.metres), error, np.float32(np.nan))
