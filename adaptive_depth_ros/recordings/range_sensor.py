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
from adaptive_depth_ros.messages.camera_info import camera_from_info, info_for
from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns
from adaptive_depth_ros.messages.scans import decode_scan
from adaptive_depth_ros.recordings.transforms import Pose, Transforms, is_static, pose_matrix
from adaptive_depth_ros.settings import CameraSettings, TruthSettings

MOST_GAP_NS = 100_000_000
_POINT_TIME_STEP_NS = 5_000_000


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


class RangeSensor:
    """Keeps the recent measurements, with the CameraInfo and the poses that place them."""

    def __init__(self, topic: str, settings: TruthSettings, transforms: Transforms) -> None:
        self.topic, self._settings, self._transforms = topic, settings, transforms
        self._infos: deque[Message] = deque(maxlen=256)
        self.reach_ns = round((0.5 + abs(settings.time_offset)) * 1e9)
        """How long before or after an image the messages that it needs may arrive."""
        self._extrinsic = parse_extrinsic(settings.extrinsic)
        self._recent: deque[tuple[int, int, Message]] = deque()

    def receive(self, topic: str, message: Message, arrived_ns: int) -> None:
        """Take in a measurement, its CameraInfo, transforms or odometry."""
        if topic == self.topic:
            taken_ns = stamp_ns(message) + round(self._settings.time_offset * 1e9)
            self._recent.append((arrived_ns, taken_ns, message))
            while self._recent[0][0] < arrived_ns - 3 * self.reach_ns:
                self._recent.popleft()
        elif hasattr(message, "transforms"):
            self._transforms.add_tf(message, static=is_static(topic))
        elif hasattr(message, "child_frame_id"):
            self._transforms.add_odometry(message)
        else:
            self._infos.append(message)

    def depth_for(self, frame: Frame) -> Floats:
        """The nearest measurement over the frame's rectified view."""
        gap_ns, taken_ns, message = min(
            ((abs(taken - frame.stamp_ns), taken, message) for _, taken, message in self._recent),
            key=lambda candidate: candidate[0],
            default=(math.inf, 0, None),
        )
        if message is None or gap_ns > MOST_GAP_NS:
            raise FrameError(
                f"no {self.topic} within 0.1 s of the image; "
                "the sensor has stopped, or the clocks differ (see --time-offset)"
            )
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

        def moved(points: Floats, at_ns: int) -> Floats:
            if self._extrinsic is None:
                mount = self._transforms.between(camera_frame, sensor_frame, at_ns)
            else:
                mount = self._extrinsic
            if self._extrinsic is not None and sensor_frame in self._transforms.parents:
                pose = mount @ self._transforms.motion(sensor_frame, seen_ns, at_ns)
            else:
                pose = self._transforms.motion(camera_frame, seen_ns, at_ns) @ mount
            return (
                cv2.transform(points[:, None], pose[:3])[:, 0].astype(np.float32)
                if len(points)
                else points
            )

        if delays_s is None:
            return moved(points_m, taken_ns)
        slots = np.rint(delays_s * 1e9 / _POINT_TIME_STEP_NS).astype(int)
        return np.concatenate(
            [
                moved(points_m[slots == slot], taken_ns + int(slot) * _POINT_TIME_STEP_NS)
                for slot in np.unique(slots)
            ]
        )
