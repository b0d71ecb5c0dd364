"""Write images, CameraInfo and odometry to an MCAP bag."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import pose_values
from adaptive_depth_ros.messages.camera_info import info_fields, info_topic_beside
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.images import image_fields
from adaptive_depth_ros.recordings.bag import CAMERA_INFO, IMAGE, ODOMETRY, typestore


def build(kind: str, **fields: Any) -> Message:
    """A rosbags message of a standard type."""
    return typestore().types[kind](**fields)


def build_header(at_ns: int, frame_id: str) -> Message:
    """A std_msgs Header."""
    stamp = build("builtin_interfaces/msg/Time", sec=at_ns // 10**9, nanosec=at_ns % 10**9)
    return build("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


def build_vector(kind: str, values: Iterable[float]) -> Message:
    """A geometry_msgs Point, Vector3 or Quaternion."""
    return build(f"geometry_msgs/msg/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))


def build_odometry(at_ns: int, values: Sequence[float], child: str) -> Message:
    """The pose of `child` in odom, from x, y, z, qx, qy, qz, qw."""
    still, unknown = build_vector("Vector3", (0, 0, 0)), np.zeros(36)
    position, turn = build_vector("Point", values[:3]), build_vector("Quaternion", values[3:])
    pose = build("geometry_msgs/msg/Pose", position=position, orientation=turn)
    twist = build("geometry_msgs/msg/Twist", linear=still, angular=still)
    return build(
        ODOMETRY,
        header=build_header(at_ns, "odom"),
        child_frame_id=child,
        pose=build("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=unknown),
        twist=build("geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=unknown),
    )


class BagWriter:
    """Adds each topic when it is first written to."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, logged_ns: int, message: Message) -> None:
        """Write any standard message."""
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore()
            )
        self._writer.write(
            self._connections[topic], logged_ns, typestore().serialize_cdr(message, kind)
        )

    def write_image(
        self, topic: str, like: Frame, array: NDArray, camera: Camera | None = None
    ) -> None:
        """Write an image, and `camera` beside it, under the header and at the time of `like`."""
        header = build_header(like.stamp_ns, like.frame_id)
        if camera:
            whole = dict.fromkeys(("x_offset", "y_offset", "height", "width"), 0)
            roi = build("sensor_msgs/msg/RegionOfInterest", do_rectify=False, **whole)
            info = build(CAMERA_INFO, header=header, roi=roi, **info_fields(camera))
            self.write(info_topic_beside(topic), like.logged_ns, info)
        self.write(topic, like.logged_ns, build(IMAGE, header=header, **image_fields(array)))


@contextmanager
def create_bag(path: Path) -> Iterator[BagWriter]:
    """A new bag folder, in the older of the two metadata versions that rosbags writes."""
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        yield BagWriter(writer)


def write_recording(path: Path, frames: Iterable[Frame]) -> Path:
    """Frames as a robot would record them, with any odometry, and a depth camera for any truth."""
    with create_bag(path) as bag:
        for frame in frames:
            if frame.odometry:
                values = pose_values(frame.odometry.pose)
                bag.write(
                    "/odom", frame.logged_ns, build_odometry(frame.stamp_ns, values, frame.frame_id)
                )
            bag.write_image("/camera/image_raw", frame, frame.image, frame.camera)
            if frame.truth_m is not None:
                lens = frame.camera.resized(*frame.truth_m.shape[::-1])
                bag.write_image("/truth/depth", frame, frame.truth_m, lens)
    return path
