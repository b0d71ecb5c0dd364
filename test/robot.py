"""The rest of a robot: a camera and consumers in this process, our nodes in their own."""

import array
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from adaptive_depth_ros.messages.images import image_fields
from adaptive_depth_ros.nodes.loopback import node_process

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def values_of(message):
    (status,) = message.status
    return {pair.key: pair.value for pair in status.values} | {
        "level": status.level,
        "message": status.message,
    }


def image_message(pixels):
    fields = image_fields(pixels)
    return Image(**fields | {"data": array.array("B", fields["data"].tobytes())})


def info_message(camera):
    return CameraInfo(width=camera.width, height=camera.height, k=camera.matrix.ravel())


class Robot(ExitStack):
    def __init__(self, namespace, folder):
        super().__init__()
        self.namespace, self.bank = namespace, folder / "bank"
        self.node = rclpy.create_node("robot", namespace=namespace)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.heard, self.showing, self._publishers = defaultdict(list), {}, {}
        self.count = 0
        self._shutter = self.node.create_timer(0.1, self._shoot)
        self.listen(DiagnosticArray, "/diagnostics")

    def start(self, name="depth", **parameters):
        defaults = (
            {"bank": str(self.bank), "image_topic": "camera/image"} if name == "depth" else {}
        )
        return self.enter_context(node_process(name, defaults | parameters, self.namespace))

    def listen(self, kind, topic, qos=10):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def show(self, topic, message):
        """Publish `message` best-effort at 10 Hz, under new stamps."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(
                type(message), topic, qos_profile_sensor_data
            )
        self.showing[topic] = message

    def show_frame(self, frame):
        self.show("camera/camera_info", info_message(frame.camera))
        self.show("camera/image", image_message(frame.image))

    def pace(self, rate_hz):
        self._shutter.timer_period_ns = 10**9 // rate_hz

    def _shoot(self):
        self.count += 1
        header = Header(frame_id="front_optical")
        header.stamp.sec, header.stamp.nanosec = self.count, 7
        for topic, message in self.showing.items():
            message.header = header
            self._publishers[topic].publish(message)

    def until(self, condition, patience_s=90, step_s=0.05):
        deadline = time.monotonic() + patience_s
        while not (result := condition()):
            assert time.monotonic() < deadline, [
                values_of(m) for m in self.heard["/diagnostics"][-1:]
            ]
            self._executor.spin_once(timeout_sec=step_s)
        return result

    def next(self, topic, count=1):
        start = len(self.heard[topic])
        self.until(lambda: len(self.heard[topic]) >= start + count)
        return self.heard[topic][-1]

    def diagnosed(self, text):
        heard = self.heard["/diagnostics"]
        heard.clear()
        self.until(lambda: heard and text in heard[-1].status[0].message)
        return values_of(heard[-1])

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def set(self, node, **values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        return self.call(
            SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=parameters
        ).result

    def change_state(self, transition):
        return self.call(
            ChangeState, "depth/change_state", transition=Transition(id=transition)
        ).success


def header(at_s, frame="camera_optical"):
    return Header(stamp=Time(nanoseconds=round(at_s * 1e9)).to_msg(), frame_id=frame)


def parts(kind, values):
    position, turn = (
        dict(zip("xyzw", map(float, v), strict=False)) for v in (values[:3], values[3:])
    )
    return kind(**position), Quaternion(**turn)


def tf(at_s, *links):
    kind, transforms = pytest.importorskip("tf2_msgs.msg").TFMessage, []
    for parent, child, values in links:
        shift, turn = parts(Vector3, values)
        placed = Transform(translation=shift, rotation=turn)
        transforms.append(
            TransformStamped(header=header(at_s, parent), child_frame_id=child, transform=placed)
        )
    return kind(transforms=transforms)


class Wires(dict):
    """A publisher for each topic, made at its first message."""

    def __init__(self, robot):
        self.robot = robot

    def send(self, topic, message):
        if topic not in self:
            self[topic] = self.robot.node.create_publisher(type(message), topic, 50)
            self.robot.until(self[topic].get_subscription_count)
        self[topic].publish(message)
