"""What TF says of a camera's frame: whether it is an optical one, which way is up, and where."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import Doubles, Odometry, translation
from adaptive_depth_ros.messages.fields import frame_of
from adaptive_depth_ros.recordings.transforms import Transforms

_BODIES, _WORLDS = ("base_footprint", "base_link"), ("odom", "map", "world")
_LEAST_LEVEL = 0.5
"""Of the vertical's length in the picture. A camera that looks more steeply has no clear top."""
_HELD_TURNS = 0.6
_FRAME_HINT = "name the optical frame (z forward, y down) with --frame-id, or frame_id:=NAME"


def _axis(transforms: Transforms, frame: str, upright: str) -> Doubles | None:
    """The z axis of `upright`, in `frame`."""
    try:
        return transforms.between(frame, upright)[:3, 2]
    except FrameError:
        return None


def up_in(transforms: Transforms, frame: str) -> Doubles | None:
    """The robot's vertical in `frame`. Only the frames of REP 105 are sure to have z up."""
    tree = transforms.tree_of(frame)
    bodies = [name for body in _BODIES for name in tree if name.endswith(body)]
    # A visual odometry's world is wherever its first picture looked.
    worlds = [tree[0]] if tree[0].endswith(_WORLDS) and transforms.is_fixed(frame) else []
    return _axis(transforms, frame, (bodies or worlds)[0]) if bodies or worlds else None


def turns_to(up: Doubles | None, last: int | None = None) -> int | None:
    """The quarter turns clockwise that bring `up` to a picture's top. Near calls stay `last`."""
    if up is None or math.hypot(up[0], up[1]) < _LEAST_LEVEL:
        return last
    turns = math.atan2(-up[0], -up[1]) / (math.pi / 2)
    is_held = last is not None and abs((turns - last + 2) % 4 - 2) < _HELD_TURNS
    return last if is_held else round(turns) % 4


def turns_in(transforms: Transforms, frame: Frame, body: str) -> tuple[int, int | None]:
    """The turns that make a picture upright; and `turns_to` the z axis of `body`, if TF has it."""
    optical = frame_of(frame.frame_id)
    is_known = transforms.connected(optical, body) and not frame.frame_fault
    return frame.turns or 0, turns_to(_axis(transforms, optical, body)) if is_known else None


def frame_fault(frame: str, up: Doubles | None) -> str:
    """Why an image's frame is no optical frame, if it is not."""
    if not frame:
        return f"the images have an empty frame_id, so nothing can be placed by it; {_FRAME_HINT}"
    if up is None or "optical" in frame or abs(up[1]) > 0.5:
        return ""
    if up[2] > 0.3 or (frame.endswith("link") and up[2] < -0.7):
        return (
            f"the images' frame_id is {frame!r}, which by TF is a body frame, with x forward, so "
            f"points would be misplaced; {_FRAME_HINT}"
        )
    return ""


def placed_in(transforms: Transforms, frame: str, camera: Camera) -> Camera:
    """The camera with the place that P gives it, unless `frame` is at its lens already.

    Some stereo drivers give the right camera a frame of its own, and P's baseline as well.
    """
    if not any(camera.centre_m):
        return camera
    others = [name for name in transforms.tree_of(frame) if name != frame]
    reference, near_m = -np.array(camera.centre_m), math.hypot(*camera.centre_m) / 4
    is_own = "right" in frame and "left" not in frame
    for name in others:
        with suppress(FrameError):
            is_own |= math.dist(transforms.between(frame, name)[:3, 3], reference) < near_m
    return replace(camera, centre_m=(0.0, 0.0, 0.0)) if is_own else camera


def odometry_of(transforms: Transforms, frame: Frame) -> Odometry | None:
    """Where a frame's lens was; None if the robot has no odometry."""
    odometry = transforms.odometry(frame_of(frame.frame_id), frame.instant)
    if odometry is None or not odometry.mounted:
        return odometry
    return Odometry(odometry.pose @ translation(frame.camera.centre_m), not frame.frame_fault)
