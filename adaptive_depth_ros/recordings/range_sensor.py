"""Project a LiDAR, a laser scanner or a depth camera into the image, live or from a bag."""

import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import FrameError, RecordingError, SettingsError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import hide
from adaptive_depth_ros.geometry.poses import Pose, pose_matrix
from adaptive_depth_ros.messages.camera_info import camera_from_info, info_for
from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns
from adaptive_depth_ros.messages.scans import decode_scan, sweep_s
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import CameraSettings, TruthSettings

MOST_GAP_NS = 100_000_000
MOST_CARRIED_NS = 450_000_000
"""A 5 Hz scan is stamped 0.2 s before it is sent, and is the newest for 0.2 s more."""
_KNOT_SPACING_NS = 25_000_000


def parse_extrinsic(text: str) -> Pose | None:
    """'x y z qx qy qz qw', with spaces or commas."""
    if not text:
        return None
    try:
        values = [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        values = []
    if len(values) != 7 or not np.isfinite(values).all() or abs(math.hypot(*values[3:]) - 1) > 0.01:
        raise SettingsError(
            f"extrinsic is {text!r}; give 'x y z qx qy qz qw', with a unit quaternion"
        )
    return pose_matrix(values)


def _gap_ns(message: Message, taken_ns: int, seen_ns: int) -> int:
    """How far an image's time lies outside a measurement's. A scan begins at its stamp."""
    return max(taken_ns - seen_ns, seen_ns - taken_ns - round(sweep_s(message) * 1e9))


class RangeSensor:
    """Keeps the recent measurements, and places them by `transforms`.

    While odometry can carry a measurement to the image's time, it may be `carried_ns` old.
    """

    def __init__(
        self, topic: str, settings: TruthSettings, transforms: Transforms, carried_ns: int
    ) -> None:
        self.topic, self._settings, self._transforms = topic, settings, transforms
        self._carried_ns = carried_ns
        self._infos: deque[Message] = deque(maxlen=256)
        self.reach_ns = round((0.5 + abs(settings.time_offset)) * 1e9)
        """How long before or after an image the messages that it needs may arrive."""
        self._extrinsic = parse_extrinsic(settings.extrinsic)
        self._recent: deque[tuple[int, int, Message]] = deque()

    def receive(self, topic: str, message: Message, arrived_ns: int) -> None:
        """Take in a measurement or its CameraInfo."""
        if topic == self.topic:
            taken_ns = stamp_ns(message) + round(self._settings.time_offset * 1e9)
            self._recent.append((arrived_ns, taken_ns, message))
            while self._recent[0][0] < arrived_ns - 3 * self.reach_ns:
                self._recent.popleft()
        else:
            self._infos.append(message)

    def depth_for(self, frame: Frame) -> Floats:
        """The nearest measurement over the frame's rectified view."""
        taken_ns, message = self._nearest(frame)
        camera, delays_s = frame.camera.pinhole(), None
        frames = (frame_of(frame.frame_id), frame_of(message.header.frame_id))
        if hasattr(message, "ranges"):
            points_m, delays_s = decode_scan(message)
        elif hasattr(message, "point_step"):
            points_m, delays_s = decode_cloud(message)
        else:
            if frames[1] == frame_of(frame.sent_frame_id):
                # A depth image that is registered has the same wrong frame as the colour image.
                frames = (frames[0], frames[0])
            points_m, focal = self._unproject(message, frame, registered=frames[0] == frames[1])
            # At a finer grid than the sensor's own, the background would show between near points.
            scale = min(focal / camera.focal, 1)
            camera = camera.resized(round(camera.width * scale), round(camera.height * scale))
        points_m = points_m * np.float32(self._settings.truth_scale)
        return camera.project(
            self._into_camera(points_m, delays_s, frames, taken_ns, frame.stamp_ns)
        )

    def _nearest(self, frame: Frame) -> tuple[int, Message]:
        gap_ns, taken_ns, message = min(
            ((_gap_ns(one, taken, frame.stamp_ns), taken, one) for _, taken, one in self._recent),
            key=lambda candidate: candidate[0],
            default=(math.inf, 0, None),
        )
        carried = frame.odometry and frame.odometry.mounted
        if gap_ns > (most_ns := self._carried_ns if carried else MOST_GAP_NS):
            cure = "" if most_ns == self._carried_ns else ". With odometry it may be older"
            raise FrameError(
                f"no {self.topic} within {most_ns / 1e9:g} s of the image; the sensor has stopped, "
                f"or the clocks differ (see --time-offset, or range_time_offset){cure}"
            )
        return taken_ns, message

    def _unproject(
        self, message: Message, frame: Frame, *, registered: bool
    ) -> tuple[Floats, float]:
        depth_m = decode_depth(message)
        height, width = depth_m.shape
        if (info := info_for(message, self._infos)) is not None:
            rectified = LensSource.of(CameraSettings(), self.topic).rectified
            camera = camera_from_info(info, width, height, rectified=rectified)
        elif registered:
            camera = frame.camera.fitted(width, height)
        else:
            raise RecordingError(
                f"{self.topic} has no CameraInfo and is not in the image's frame; "
                "record its camera_info"
            )
        if camera.distorted:
            depth_m = hide(camera.rectify(depth_m, cv2.INTER_NEAREST), camera.unseen)
        return camera.unproject(depth_m)[np.isfinite(depth_m)], camera.focal

    def _into_camera(
        self,
        points_m: Floats,
        delays_s: NDArray | None,
        frames: tuple[str, str],
        taken_ns: int,
        seen_ns: int,
    ) -> Floats:
        """Move points, each from the instant it was measured, into the camera when it saw them."""
        camera_frame, sensor_frame = frames

        def pose_at(at_ns: int) -> Pose:
            if self._extrinsic is None:
                mount = self._transforms.between(camera_frame, sensor_frame, at_ns)
            elif sensor_frame in self._transforms.parents:
                return self._extrinsic @ self._transforms.motion(sensor_frame, seen_ns, at_ns)
            else:
                mount = self._extrinsic
            return self._transforms.motion(camera_frame, seen_ns, at_ns) @ mount

        if delays_s is None or not len(points_m):
            return _transformed(points_m, pose_at(taken_ns))
        # Poses are looked up at a few knots, and each point is blended from the two around it.
        knots, shares = np.divmod(delays_s * 1e9 / _KNOT_SPACING_NS, 1)
        unique = np.unique(knots)
        poses = {k: pose_at(taken_ns + int(k) * _KNOT_SPACING_NS) for k in {*unique, *(unique + 1)}}
        moved_m = np.empty_like(points_m)
        for knot in unique:
            share = shares[chosen := knots == knot, None]
            before_m, after_m = (_transformed(points_m[chosen], poses[k]) for k in (knot, knot + 1))
            moved_m[chosen] = before_m + share * (after_m - before_m)
        return moved_m


def _transformed(points_m: Floats, pose: Pose) -> Floats:
    if not len(points_m):
        return points_m
    return cv2.transform(points_m[:, None], pose[:3])[:, 0].astype(np.float32)
