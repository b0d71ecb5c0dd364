"""What TF says of a camera's frame: whether it is an optical one, which way is up, and where."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.ground import Mount, picture_down
from adaptive_depth_ros.geometry.poses import (
    Doubles,
    Odometry,
    Pose,
    body_from_optical,
    translation,
)
from adaptive_depth_ros.messages.fields import frame_of
from adaptive_depth_ros.obstacles.surroundings import Place
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import OutputSettings

NO_GROUND = "none"
_LOWEST_MOUNT_M = 0.02
"""A ground frame that is level with the camera is only a placeholder."""
_LEAST_UPRIGHT = 0.25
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
    body = _body(transforms, frame)
    # A visual odometry's world is wherever its first picture looked.
    worlds = [tree[0]] if tree[0].endswith(_WORLDS) and transforms.is_fixed(frame) else []
    return _axis(transforms, frame, body or worlds[0]) if body or worlds else None


def turns_to(up: Doubles | None, last: int | None = None) -> int | None:
    """The quarter turns clockwise that bring `up` to a picture's top. Near calls stay `last`."""
    if up is None or math.hypot(up[0], up[1]) < _LEAST_LEVEL:
        return last
    turns = math.atan2(-up[0], -up[1]) / (math.pi / 2)
    is_held = last is not None and abs((turns - last + 2) % 4 - 2) < _HELD_TURNS
    return last if is_held else round(turns) % 4


def _body(transforms: Transforms, frame: str, kinds: tuple[str, ...] = _BODIES) -> str:
    """The first of these frames that TF joins to `frame`, under any prefix; else empty."""
    tree = transforms.tree_of(frame)
    return next((name for kind in kinds for name in tree if name.endswith(kind)), "")


def _lens_in(transforms: Transforms, target: str, frame: Frame) -> Pose | None:
    """None if TF cannot place it."""
    if target and not frame.frame_fault:
        with suppress(FrameError):
            pose = transforms.locate(frame_of(target), frame_of(frame.frame_id), frame.instant)
            return None if pose is None else pose @ translation(frame.camera.centre_m)
    return None


def mount_of(transforms: Transforms, frame: Frame, ground_frame: str) -> Mount:
    """The floor by a ground frame, or failing that only the vertical of the robot's body."""
    optical = frame_of(frame.frame_id)
    ground = "" if ground_frame == NO_GROUND else ground_frame
    pose = _lens_in(transforms, ground, frame)
    if ground and (pose is None or pose[2, 3] < _LOWEST_MOUNT_M):
        raise FrameError(
            f"TF does not put {optical} above the ground_frame {ground!r} at the image's time; "
            f"its frames: {', '.join(transforms.tree_of(optical))}"
        )
    if not ground_frame:
        pose = _lens_in(transforms, _body(transforms, optical, _BODIES[:1]), frame)
    if pose is not None and pose[2, 3] >= _LOWEST_MOUNT_M:
        return Mount(-pose[2, :3].astype(np.float32), float(pose[2, 3]))
    up = None if frame.frame_fault else up_in(transforms, optical)
    return Mount() if up is None else Mount(-up.astype(np.float32), is_firm=False)


def _scan_place(transforms: Transforms, frame: Frame, named: str) -> Place:
    """A scan needs a frame with x forward and z up, which the image's optical frame is not."""
    name, turns = named or frame.frame_id.replace("_optical", ""), frame.turns or 0
    if name == frame.frame_id:
        hint = f"set scan_frame to the frame at {name!r} with x forward and z up"
        return Place(name, None, f"no scan: {hint}")
    if (pose := _lens_in(transforms, name, frame)) is None:
        pose = body_from_optical(turns if named else 0) @ translation(frame.camera.centre_m)
    down = picture_down(turns) if frame.mount.down is None else frame.mount.down
    if abs(pose[2, :3] @ down) < _LEAST_UPRIGHT:
        problem = f"no scan: {name} lies on its side; set scan_frame to a frame with z up"
        return Place(name, None, problem)
    return Place(name, pose)


def places_of(
    transforms: Transforms, frame: Frame, settings: OutputSettings
) -> tuple[Place, Place]:
    """The frame of a camera's own scan, and that of its rig's."""
    base = settings.base_frame or _body(transforms, frame_of(frame.frame_id))
    pose = _lens_in(transforms, base, frame)
    problem = (
        f"not in the rig's scan: TF does not join {frame.frame_id} to {base or 'base_link'}; "
        "publish its mount, or set base_frame"
    )
    own = _scan_place(transforms, frame, settings.scan_frame)
    return own, Place(base, pose, problem if pose is None else "")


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
