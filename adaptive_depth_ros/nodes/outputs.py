"""The depth node's output topics."""

import array
import sys
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from adaptive_depth_ros.evaluation.previews import colour_depth
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.messages.camera_info import info_fields
from adaptive_depth_ros.messages.clouds import cloud_fields, cloud_points
from adaptive_depth_ros.messages.depth_images import to_millimetres
from adaptive_depth_ros.messages.fields import Fields, Message
from adaptive_depth_ros.messages.images import image_fields
from adaptive_depth_ros.messages.scans import scan_fields
from adaptive_depth_ros.obstacles.surroundings import Obstacles

CLOUD_TOPIC, SCAN_TOPIC, OBSTACLE_TOPIC = "depth/points", "depth/scan", "depth/obstacles"
COLOUR_TOPIC = "depth/colour"
_OF_OBSTACLES = {SCAN_TOPIC: LaserScan, OBSTACLE_TOPIC: PointCloud2}
_QUEUE = 5
_IMAGES: dict[str, Callable[[Depth], NDArray]] = {
    "depth/image": lambda depth: depth.metres,
    "depth/image_raw": lambda depth: to_millimetres(depth.metres),
    "depth/uncertainty": lambda depth: depth.uncertainty,
    "depth/preview": lambda depth: colour_depth(depth.metres),
    COLOUR_TOPIC: lambda depth: depth.image,
}


def _cloud(header: Header, points: NDArray) -> Message:
    # rclpy checks any other type of `data` byte by byte.
    data, fields = array.array("B"), cloud_fields(points, PointField)
    data.frombytes(fields["data"])
    return PointCloud2(header=header, **fields | {"data": data})


def _serialised_image(header: Header, fields: Fields) -> bytes:
    """Rclpy would copy the pixels three times. They are the last field, after their count."""
    data, mark = fields["data"], b"\xff" * 8
    short = serialize_message(Image(header=header, **fields | {"data": mark}))
    return b"".join([short[: short.index(mark) - 4], len(data).to_bytes(4, sys.byteorder), data])


def diagnostic(
    header: Header, name: str, level: bytes, message: str, values: Mapping[str, object]
) -> DiagnosticArray:
    """One status with its values."""
    pairs = [
        KeyValue(key=k, value=f"{v:.4g}" if isinstance(v, float) else str(v))
        for k, v in values.items()
    ]
    status = DiagnosticStatus(
        level=level, name=name, message=message, hardware_id=header.frame_id, values=pairs
    )
    return DiagnosticArray(header=header, status=[status])


class Outputs:
    """Computes and publishes only what somebody subscribes to. A rig itself has only obstacles."""

    def __init__(
        self, node: Node, name: str, values: Mapping[str, Any], *, is_rig: bool = False
    ) -> None:
        self._node, self._values = node, values
        prefix = f"{name}/" if name else ""
        of_depth = {
            "depth/camera_info": CameraInfo,
            **dict.fromkeys(_IMAGES, Image),
            CLOUD_TOPIC: PointCloud2,
            "depth/state": DiagnosticArray,
        }
        self._publishers = {
            topic: node.create_publisher(kind, prefix + topic, _QUEUE)
            for topic, kind in (({} if is_rig else of_depth) | _OF_OBSTACLES).items()
        }

    @property
    def topics(self) -> list[str]:
        """The resolved name of every output."""
        return [publisher.topic_name for publisher in self._publishers.values()]

    def wanted(self) -> list[str]:
        """The outputs that have a subscriber."""
        return [topic for topic, p in self._publishers.items() if p.get_subscription_count()]

    def publish(
        self, topics: list[str], header: Header, depth: Depth, latency_s: Callable[[], float]
    ) -> None:
        """Publish one frame's depth under its input's header."""
        for topic in (topic for topic in topics if topic not in _OF_OBSTACLES):
            message: Message
            if topic in _IMAGES:
                message = _serialised_image(header, image_fields(_IMAGES[topic](depth)))
            elif topic == "depth/camera_info":
                fields = info_fields(depth.camera)
                message = CameraInfo(header=header, **fields | {"d": fields["d"].tolist()})
            elif topic == CLOUD_TOPIC:
                points = cloud_points(
                    depth.metres, depth.image, depth.camera, self._values["cloud_stride"]
                )
                message = _cloud(header, points)
            else:
                values = {
                    "domain": depth.domain,
                    "novel": depth.novel,
                    "novelty": depth.novelty,
                    "latency_ms": latency_s() * 1e3,
                    **depth.state,
                }
                message = diagnostic(header, "depth", DiagnosticStatus.OK, depth.domain, values)
            self._publishers[topic].publish(message)

    def publish_obstacles(self, topic: str, obstacles: Obstacles, stamp: Message = None) -> None:
        """Publish the scan or the cloud, under their own stamp unless one is given."""
        stamp = stamp or Time(nanoseconds=obstacles.stamp_ns).to_msg()
        header = Header(stamp=stamp, frame_id=obstacles.frame_id)
        if topic == OBSTACLE_TOPIC:
            message = _cloud(header, obstacles.points())
        else:
            fields = scan_fields(obstacles.scan())
            fields |= {name: fields[name].tolist() for name in ("ranges", "intensities")}
            message = LaserScan(header=header, **fields)
        self._publishers[topic].publish(message)

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
