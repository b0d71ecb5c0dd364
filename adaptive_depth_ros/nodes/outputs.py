"""The depth node's output topics."""

import array
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from adaptive_depth_ros.evaluation.previews import colour_depth
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.obstacles import scan_of
from adaptive_depth_ros.messages.camera_info import info_fields
from adaptive_depth_ros.messages.clouds import CLOUD_FIELDS, FLOAT32, cloud_fields, cloud_points
from adaptive_depth_ros.messages.depth_images import to_millimetres
from adaptive_depth_ros.messages.fields import Fields, Message
from adaptive_depth_ros.messages.images import image_fields

CLOUD_TOPIC, SCAN_TOPIC = "depth/points", "depth/scan"
TurnsIn = Callable[[str], tuple[int, int | None]]
"""The quarter turns that make a picture upright; and by TF, those to a given frame's z axis."""
_QUEUE = 5
_NEAREST_M = 0.01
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

    def __init__(self, node: Node, name: str, values: Mapping[str, Any]) -> None:
        self._node, self._values = node, values
        prefix = f"{name}/" if name else ""
        kinds = {
            "depth/camera_info": CameraInfo,
            **dict.fromkeys(_IMAGES, Image),
            CLOUD_TOPIC: PointCloud2,
            SCAN_TOPIC: LaserScan,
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

    def wanted(self) -> list[str]:
        """The outputs that have a subscriber."""
        return [topic for topic, p in self._publishers.items() if p.get_subscription_count()]

    def publish(
        self,
        topics: list[str],
        header: Header,
        depth: Depth,
        latency_s: Callable[[], float],
        turns_in: TurnsIn,
    ) -> str:
        """Publish one frame under its input's header, and say what is wrong with its scan."""
        problem = ""
        for topic in topics:
            if topic in _IMAGES:
                message = _with_data(Image, header, image_fields(_IMAGES[topic](depth)))
            elif topic == "depth/camera_info":
                fields = info_fields(depth.camera)
                message = CameraInfo(header=header, **fields | {"d": fields["d"].tolist()})
            elif topic == CLOUD_TOPIC:
                points = cloud_points(
                    depth.metres, depth.image, depth.camera, self._values["cloud_stride"]
                )
                layout = [
                    PointField(name=n, offset=4 * i, datatype=FLOAT32, count=1)
                    for i, n in enumerate(CLOUD_FIELDS)
                ]
                message = _with_data(PointCloud2, header, cloud_fields(points) | {"fields": layout})
            elif topic == SCAN_TOPIC:
                message, problem = self._scan(header, depth, turns_in)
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
        return problem

    def _scan(
        self, header: Header, depth: Depth, turns_in: TurnsIn
    ) -> tuple[LaserScan | None, str]:
        """A scan needs a frame with x forward and z up, which the image's optical frame is not."""
        frame = self._values["scan_frame"] or header.frame_id.replace("_optical", "")
        if frame == header.frame_id:
            return (
                None,
                f"no scan: set scan_frame to the frame at {frame!r} with x forward and z up",
            )
        upright, turns = turns_in(frame)
        if turns is None:
            turns = upright if self._values["scan_frame"] else 0
        if (upright - turns) % 2:
            return None, f"no scan: {frame} lies on its side; set scan_frame to a frame with z up"
        depth, reach_m = depth.turned(turns), self._values["scan_range"]
        scan = scan_of(depth.metres, depth.camera, depth.floor, self._values["scan_top"], reach_m)
        message = LaserScan(
            header=Header(stamp=header.stamp, frame_id=frame),
            angle_min=scan.first_rad,
            angle_max=scan.first_rad + scan.step_rad * (len(scan.ranges_m) - 1),
            angle_increment=scan.step_rad,
            range_min=_NEAREST_M,
            range_max=reach_m,
            ranges=scan.ranges_m.tolist(),
        )
        return (
            message,
            "" if depth.floor else "no floor has been seen, so the scan marks everything",
        )

    def close(self) -> None:
        """Withdraw the topics."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
