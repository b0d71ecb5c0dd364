"""A camera and a subscriber in this process, around the real depth node in another."""

import array
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.messages.images import image_fields
from adaptive_depth_ros.nodes.loopback import node_process

HFOV_DEG = 60.0
_STAMP = struct.Struct("<4xi")
"""A serialised message starts with four bytes of encoding, then the stamp's seconds."""


def jpeg_of(pixels: Pixels) -> bytes:
    """At OpenCV's default quality."""
    return cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()


def serialised(pixels: Pixels, *, jpeg: bool = False, **changes: Any) -> bytes:
    """An image message as bytes, so that sending it costs little."""
    fields: dict[str, Any] = (
        {"format": "jpeg", "data": jpeg_of(pixels)} if jpeg else image_fields(pixels) | changes
    )
    fields["data"] = array.array("B", bytes(fields["data"]))
    header = Header(frame_id="camera_optical")
    return serialize_message((CompressedImage if jpeg else Image)(header=header, **fields))


class Rig:
    """Frames are numbered by their stamps."""

    def __init__(self, depth: psutil.Process) -> None:
        self.depth, self.node = depth, rclpy.create_node("rig")
        self.sent_s: list[float] = []
        self.latencies_s: dict[int, float] = {}
        """From publishing a frame to having its depth."""
        self.figures: dict[str, str] = {}
        """The node's last diagnostics."""
        self.inside_ms: list[float] = []
        self.progress: dict[str, str] = {}
        self._camera: Any = None
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        status = message.status[0]
        self.figures = {pair.key: pair.value for pair in status.values}

    def _on_depth(self, data: bytes) -> None:
        (number,) = _STAMP.unpack_from(data)
        self.latencies_s[number] = time.monotonic() - self.sent_s[number]

    def _on_state(self, message: DiagnosticArray) -> None:
        self.inside_ms += [
            float(p.value) for p in message.status[0].values if p.key == "latency_ms"
        ]

    def subscribe(self) -> None:
        """Ask for depth, and the time that it took inside the node."""
        self.node.create_subscription(Image, "depth/image", self._on_depth, 5, raw=True)
        self.node.create_subscription(DiagnosticArray, "depth/state", self._on_state, 5)

    def subscribe_to_cloud(self) -> None:
        """Ask for the cloud too."""
        self.node.create_subscription(PointCloud2, "depth/points", lambda _: None, 5, raw=True)

    def start_learning(self) -> None:
        """Tell a trainer node to begin, and follow its `progress`."""

        def on_progress(message: DiagnosticArray) -> None:
            self.progress = {pair.key: pair.value for pair in message.status[0].values}

        self.node.create_subscription(DiagnosticArray, "trainer/progress", on_progress, 5)
        client = self.node.create_client(Trigger, "trainer/learn")
        self.wait(client.service_is_ready, 10)
        client.call_async(Trigger.Request())

    def plug_in(self, *, jpeg: bool) -> None:
        """Replace the camera, and wait for the node to find it."""
        if self._camera:
            self.node.destroy_publisher(self._camera)
        kind, ending = (CompressedImage, "/compressed") if jpeg else (Image, "")
        topic = f"/camera/image_raw{ending}"
        self._camera = self.node.create_publisher(kind, topic, qos_profile_sensor_data)
        self.wait(self._camera.get_subscription_count, 60)

    def send(self, data: bytes) -> int:
        """Publish a `serialised` frame, and return its number."""
        number = len(self.sent_s)
        stamped = b"".join((data[:4], number.to_bytes(4, "little"), memoryview(data)[8:]))
        self.sent_s.append(time.monotonic())
        self._camera.publish(stamped)
        return number

    def ask(self, data: bytes, patience_s: float = 1.0) -> float | None:
        """Send a frame, and wait for its latency."""
        number = self.send(data)
        self.wait(lambda: number in self.latencies_s, patience_s)
        return self.latencies_s.get(number)

    def wait(self, done: Callable[[], object], seconds: float) -> None:
        """Take in messages until `done`, for at most `seconds`."""
        ends_s = time.monotonic() + seconds
        while not done() and (left_s := ends_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left_s, 0.02))

    def stream(self, frames: Callable[[int], bytes], count: int, rate_hz: float) -> range:
        """Publish at a steady rate, and return the frames' numbers."""
        first, started_s = len(self.sent_s), time.monotonic()
        for index in range(count):
            self.send(frames(first + index))
            self._executor.spin_once(timeout_sec=0)
            self.wait(bool, started_s + (index + 1) / rate_hz - time.monotonic())
        return range(first, first + count)


@contextmanager
def depth_rig(**parameters: object) -> Iterator[Rig]:
    """Start a depth node. ROS must have been initialised."""
    with node_process("depth", {"hfov": HFOV_DEG, **parameters}) as process:
        rig = Rig(psutil.Process(process.pid))
        try:
            yield rig
        finally:
            rig.node.destroy_node()
