"""Subscribe to odometry and TF, and say where a camera was."""

import importlib
import importlib.util
import threading

from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.poses import Odometry
from adaptive_depth_ros.messages.fields import Message, frame_of
from adaptive_depth_ros.recordings.bag import ODOMETRY
from adaptive_depth_ros.recordings.topics import likely_odometry
from adaptive_depth_ros.recordings.transforms import Transforms

_QUEUE = 100
_LONGEST_WAIT_S = 0.03


class PoseFeed:
    """The executor's thread puts messages in. Cameras share it, and read under `changed`."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node, self.transforms, self.changed = node, Transforms(), threading.Condition()
        self._subscriptions, self._candidates = list[Subscription](), list[str]()
        self.topic, self._is_named = "", bool(topic)
        if importlib.util.find_spec("tf2_msgs"):
            kind = importlib.import_module("tf2_msgs.msg").TFMessage
            latched = QoSProfile(depth=_QUEUE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._subscribe(kind, "/tf", _QUEUE)
            self._subscribe(kind, "/tf_static", latched)
        # The usual name is heard from the start, so that no frame waits for its discovery.
        self._listen(node.resolve_topic_name(topic or "odom"))

    def _subscribe(self, kind: type, topic: str, qos: QoSProfile | int) -> None:
        def receive(message: Message) -> None:
            with self.changed:
                self.transforms.receive(topic, message)
                self.changed.notify_all()

        self._subscriptions.append(self._node.create_subscription(kind, topic, receive, qos))

    def _listen(self, topic: str) -> None:
        if self.topic:
            self._node.destroy_subscription(self._subscriptions.pop())
        self.topic, qos = topic, QoSProfile(depth=_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscribe(OdometryMessage, topic, qos)

    def follow_publishers(self) -> None:
        """Until odometry has been heard, look for its topic."""
        if self._is_named or self.transforms.has_odometry:
            return
        self._candidates = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if ODOMETRY in kinds and self._node.count_publishers(topic)
        ]
        likely = likely_odometry(self._candidates, self._node.get_namespace())
        if likely and likely != self.topic:
            self._listen(likely)

    def odometry_for(self, frame: Frame, *, patient: bool) -> Odometry | None:
        """None if the robot has no odometry. If `patient`, one that is a little late is awaited."""
        name = frame_of(frame.frame_id)
        with self.changed:
            if patient:
                self.changed.wait_for(lambda: self._covers(name, frame.stamp_ns), _LONGEST_WAIT_S)
            odometry = self.transforms.odometry(name, frame.stamp_ns)
        if odometry is None and self._is_named:
            raise FrameError(f"nothing has arrived on {self.topic}")
        if odometry is None and self._candidates and self.topic not in self._candidates:
            raise FrameError(f"choose one of {', '.join(self._candidates)} with odom_topic")
        return odometry

    def _covers(self, name: str, at_ns: int) -> bool:
        try:
            self.transforms.odometry(name, at_ns)
        except FrameError:
            return False
        return True

    def close(self) -> None:
        """Unsubscribe."""
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
