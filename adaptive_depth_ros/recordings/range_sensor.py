"""Project a LiDAR, a laser scanner or a depth camera into the image, live or from a bag."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.clocks import MOST_LATENCY_NS, Clock, Instant, Lead, Shift, shift_between
from adaptive_depth_ros.errors import CalibrationError, FrameError, RecordingError, SettingsError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.pictures import hide
from adaptive_depth_ros.geometry.poses import Pose, pose_matrix, relative, translation
from adaptive_depth_ros.messages.camera_info import camera_from_info, info_for
from adaptive_depth_ros.messages.clouds import decode_cloud, is_cloud
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns
from adaptive_depth_ros.messages.scans import decode_scan, sweep_s
from adaptive_depth_ros.recordings.mounting import placed_in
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


class _Measurement(NamedTuple):
    message: Message
    taken: Instant
    arrived_ns: int


class RangeSensor:
    """Keeps the recent measurements, and places them by `transforms`.

    While odometry can carry a measurement to the image's time, it may be `carried_ns` old.
    """

    def __init__(
        self, topic: str, settings: TruthSettings, transforms: Transforms, carried_ns: int
    ) -> None:
        self.topic, self._settings, self._transforms = topic, settings, transforms
        self._carried_ns, self._clock = carried_ns, Clock()
        self.kept_ns = MOST_LATENCY_NS + MOST_CARRIED_NS
        """How long after its arrival a measurement may still be needed."""
        self._infos: deque[Message] = deque(maxlen=256)
        self._extrinsic = parse_extrinsic(settings.extrinsic)
        self._recent: deque[_Measurement] = deque()

    def receive(self, topic: str, message: Message, arrived_ns: int) -> None:
        """Take in a measurement or its CameraInfo."""
        if topic != self.topic:
            self._infos.append(message)
            return
        taken = self._clock.read(stamp_ns(message), arrived_ns)
        self._recent.append(_Measurement(message, taken, arrived_ns))
        while abs(arrived_ns - self._recent[0].arrived_ns) > self.kept_ns:
            self._recent.popleft()

    def shift(self, camera: Lead, own: Lead) -> Shift:
        """From the camera's clock to this sensor's. The user's word is final."""
        given_ns = round(self._settings.time_offset * 1e9)
        return Shift(-given_ns) if given_ns else shift_between(camera, own)

    def depth_for(self, frame: Frame) -> Floats:
        """The nearest measurement over the frame's rectified view."""
        measured = self._nearest(frame)
        message, shift = measured.message, self.shift(frame.lead, measured.taken.lead)
        camera, delays_s, centre_m = frame.camera.pinhole(), None, (0.0, 0.0, 0.0)
        source, registered = frame_of(message.header.frame_id), False
        if hasattr(message, "ranges"):
            points_m, delays_s = decode_scan(message)
        elif is_cloud(message):
            points_m, delays_s = decode_cloud(message)
        else:
            # A depth image that is registered has the same frame as the colour image, right or not.
            if registered := source in map(frame_of, (frame.sent_frame_id, frame.frame_id)):
                source = frame_of(frame.frame_id)
            points_m, own = self._unproject(message, frame, registered=registered)
            centre_m = placed_in(self._transforms, source, own).centre_m
            # At a finer grid than the sensor's own, the background would show between near points.
            scale = min(own.focal / camera.focal, 1)
            camera = camera.resized(round(camera.width * scale), round(camera.height * scale))
        if frame.frame_fault and not registered and self._extrinsic is None:
            raise RecordingError(f"{frame.frame_fault}; if TF has none, give --extrinsic")
        taken = Instant(measured.taken.ns - shift.ns, frame.lead)
        if delays_s is not None and len(delays_s) and (shift.by_arrival or not stamp_ns(message)):
            # A sweep arrives as it ends.
            taken = taken.after(-round(delays_s.max() * 1e9))
        if shift.ns and not self._settings.time_offset:
            self._transforms.notes(shift.describe(self.topic), self.topic)
        if not stamp_ns(message):
            self._transforms.notes(f"{self.topic} has stamps of zero, so it is paired by arrival")
        points_m = points_m * np.float32(self._settings.truth_scale)
        pose_at = partial(self._camera_from_sensor, frame, source, centre_m)
        return camera.project(_moved(points_m, delays_s, taken, pose_at))

    def _nearest(self, frame: Frame) -> _Measurement:
        def gap_ns(one: _Measurement) -> int:
            """How far the image's time lies outside a measurement's. A scan begins at its stamp."""
            ahead_ns = one.taken.ns - self.shift(frame.lead, one.taken.lead).ns - frame.stamp_ns
            return max(ahead_ns, -ahead_ns - round(sweep_s(one.message) * 1e9))

        nearest = min(self._recent, key=gap_ns, default=None)
        carried = frame.odometry and frame.odometry.mounted
        most_ns = self._carried_ns if carried else MOST_GAP_NS
        if nearest is None or gap_ns(nearest) > most_ns:
            cure = "" if most_ns == self._carried_ns else ". With odometry it may be older"
            raise FrameError(
                f"no {self.topic} within {most_ns / 1e9:g} s of the image; the sensor has stopped, "
                f"or the clocks differ (see --time-offset, or range_time_offset){cure}"
            )
        return nearest

    def _unproject(
        self, message: Message, frame: Frame, *, registered: bool
    ) -> tuple[Floats, Camera]:
        depth_m = decode_depth(message)
        height, width = depth_m.shape
        if (info := info_for(message, self._infos)) is not None:
            rectified = LensSource.of(CameraSettings(), self.topic).rectified
            camera = self._own_camera(info, (width, height), frame.camera, rectified=rectified)
        elif registered:
            camera = frame.camera.fitted(width, height)
        else:
            raise RecordingError(
                f"{self.topic} has no CameraInfo and is not in the image's frame; "
                "record its camera_info"
            )
        if camera.distorted:
            depth_m = hide(camera.rectify(depth_m, cv2.INTER_NEAREST), camera.unseen)
        return camera.unproject(depth_m)[np.isfinite(depth_m)], camera

    def _own_camera(
        self, info: Message, size: tuple[int, int], colour: Camera, *, rectified: bool
    ) -> Camera:
        try:
            camera = camera_from_info(info, *size, rectified=rectified, cropped=True).fitted(*size)
            # It may be cropped as the colour image is.
            own, other = (one.places(one.matrix[:2, 2]) for one in (camera, colour))
            if abs(own - other).max() > 0.05:
                camera_from_info(info, *size, rectified=rectified)
        except CalibrationError as error:
            reason = str(error).partition(";")[0]
            raise FrameError(f"the CameraInfo of {self.topic} is wrong: {reason}") from error
        return camera

    def _camera_from_sensor(
        self, frame: Frame, source: str, centre_m: tuple[float, float, float], taken: Instant
    ) -> Pose:
        """The lens as it saw the frame, from the sensor as it was at `taken`."""
        transforms, name, seen = self._transforms, frame_of(frame.frame_id), frame.instant
        if self._extrinsic is not None and source in transforms.parents:
            return self._extrinsic @ transforms.motion(source, seen, taken)
        motion = np.eye(4) if frame.frame_fault else transforms.motion(name, seen, taken)
        lens = translation(frame.camera.centre_m)
        if self._extrinsic is not None:
            return relative(lens, motion @ lens @ self._extrinsic)
        mount = transforms.between(name, source, taken) @ translation(centre_m)
        return relative(lens, motion @ mount)


def _moved(
    points_m: Floats, delays_s: NDArray | None, taken: Instant, pose_at: Callable[[Instant], Pose]
) -> Floats:
    """Each point under the pose of the instant that it was measured."""
    if delays_s is None or not len(points_m):
        return _transformed(points_m, pose_at(taken))
    # Poses are looked up at a few knots, and each point is blended from the two around it.
    knots, shares = np.divmod(delays_s * 1e9 / _KNOT_SPACING_NS, 1)
    unique = np.unique(knots)
    poses = {k: pose_at(taken.after(int(k) * _KNOT_SPACING_NS)) for k in {*unique, *(unique + 1)}}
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
