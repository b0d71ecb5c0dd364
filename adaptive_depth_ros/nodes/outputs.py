"""The depth node's output topics."""

import array
from collections.abc import Callable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from adaptive_depth_ros.evaluation.previews import colour_depth
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.messages.camera_info import info_fields
from adaptive_depth_ros.messages.clouds import CLOUD_FIELDS, FLOAT32, cloud_fields, cloud_points
from adaptive_depth_ros.messages.depth_images import to_millimetres
from adaptive_depth_ros.messages.fields import Fields, Message
from adaptive_depth_ros.messages.images import image_fields
from adaptive_depth_ros.nodes.cameras import CameraValues
from adaptive_depth_ros.nodes.scan_output import ScanOutput

_QUEUE = 5
_IMAGES: dict[str, Callable[[Depth], NDArray]] = {
    "depth/image": lambda depth: depth.metres,
    "depth/image_raw": lambda depth: to_millimetres(depth.metres),
    "depth/uncertainty": lambda depth: depth.uncertainty,
    "depth/preview": lambda depth: colour_depth(depth.metres),
    "depth/colour": lambda depth: depth.image,
}


def _with_data(kind: type, header: Header, fields: Fields) -> Message:
    # rclpy checks any other type of `data` byte by byte.
    data = array.array("B")
    data.frombytes(fields["data"])
    return kind(header=header, **fields | {"data": data})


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
    """Computes and publishes only what somebody subscribes to."""

    def __init__(self, node: Node, values: CameraValues) -> None:
        self._node, self._values, self._scan = node, values, ScanOutput(values)
        prefix = f"{values.name}/" if values.name else ""
        kinds = {
            "depth/camera_info": CameraInfo,
            **dict.fromkeys(_IMAGES, Image),
            "depth/points": PointCloud2,
            "depth/scan": LaserScan,
            "depth/state": DiagnosticArray,
        }
        self._publishers = {
            topic: node.create_publisher(kind, prefix + topic, _QUEUE)
            for topic, kind in kinds.items()
        }

    @property
    def topics(self) -> list[str]:
        """The resolved name of every output."""
        return [publisher.topic_name for publisher in self._publishers.values()]

    @property
    def problem(self) -> str:
        """What is wrong with an output that somebody wants."""
        return self._scan.problem if "depth/scan" in self.wanted() else ""

    def wanted(self) -> list[str]:
        """The outputs that have a subscriber."""
        return [topic for topic, p in self._publishers.items() if p.get_subscription_count()]

    def publish(self, header: Header, depth: Depth, latency_s: Callable[[], float]) -> None:
        """Publish one frame under its input's header."""
        for topic in self.wanted():
            if topic in _IMAGES:
                message = _with_data(Image, header, image_fields(_IMAGES[topic](depth)))
            elif topic == "depth/camera_info":
                fields = info_fields(depth.camera)
                message = CameraInfo(header=header, **fields | {"d": fields["d"].tolist()})
            elif topic == "depth/points":
                points = cloud_points(
                    depth.metres, depth.image, depth.camera, self._values["cloud_stride"]
                )
                layout = [
                    PointField(name=n, offset=4 * i, datatype=FLOAT32, count=1)
                    for i, n in enumerate(CLOUD_FIELDS)
                ]
                message = _with_data(PointCloud2, header, cloud_fields(points) | {"fields": layout})
            elif topic == "depth/scan":
                message = self._scan(header, depth)
            else:
                values = {
                    "domain": depth.domain,
                    "novel": depth.novel,
                    "novelty": depth.novelty,
                    "latency_ms": latency_s() * 1e3,
                    **depth.state,
                }
                message = diagnostic(header, "depth", DiagnosticStatus.OK, depth.domain, values)
            if message is not None:
                self._publishers[topic].publish(message)

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
