"""Subscribe to odometry and TF, and say where a camera was."""

import threading

from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.poses import Odometry
from adaptive_depth_ros.messages.fields import Message, frame_of
from adaptive_depth_ros.nodes.message_classes import message_class
from adaptive_depth_ros.recordings.bag import ODOMETRY, TF_TYPES
from adaptive_depth_ros.recordings.mounting import odometry_of
from adaptive_depth_ros.recordings.topics import likely_odometry, namespaces_of
from adaptive_depth_ros.recordings.transforms import Transforms, is_static

_QUEUE = 100
_LONGEST_WAIT_S, _MOUNT_WAIT_S = 0.03, 1.0


class PoseFeed:
    """The executor's thread puts messages in. Cameras share it, and read under `changed`."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node, self.transforms, self.changed = node, Transforms(), threading.Condition()
        self._subscriptions, self._candidates = list[Subscription](), list[str]()
        self.topic, self._is_named = "", bool(topic)
        self._static_topics, self._awaits_mounts = list[str](), True
        if kind := message_class(TF_TYPES[0]):
            latched = QoSProfile(depth=_QUEUE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            spaces, heard = namespaces_of(node.get_fully_qualified_name()), set[str]()
            for name in (space + name for space in spaces for name in ("tf", "tf_static")):
                # A robot in a namespace often remaps /tf to its own.
                if (resolved := node.resolve_topic_name(name)) not in heard:
                    heard.add(resolved)
                    self._static_topics += [resolved] * is_static(name)
                    self._subscribe(kind, name, latched if is_static(name) else _QUEUE)
        # The usual name is heard from the start, so that no frame waits for its discovery.
        self._listen(node.resolve_topic_name(topic or "odom"))

    def _subscribe(self, kind: type, topic: str, qos: QoSProfile | int) -> None:
        def receive(message: Message) -> None:
            with self.changed:
                self.transforms.receive(topic, message, self._node.get_clock().now().nanoseconds)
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
        likely = likely_odometry(self._candidates, self._node.get_fully_qualified_name())
        if likely and likely != self.topic:
            self._listen(likely)

    def await_mount(self, frame: Frame) -> None:
        """Give static transforms a moment, once, lest the first frames be taken for upright."""
        awaits, self._awaits_mounts = self._awaits_mounts, False
        if awaits and any(map(self._node.count_publishers, self._static_topics)):
            name = frame_of(frame.frame_id)
            with self.changed:
                self.changed.wait_for(lambda: name in self.transforms.parents, _MOUNT_WAIT_S)

    def odometry_for(self, frame: Frame, *, patient: bool) -> Odometry | None:
        """None if the robot has no odometry. If `patient`, one that is a little late is awaited."""
        with self.changed:
            if patient:
                self.changed.wait_for(lambda: self._covers(frame), _LONGEST_WAIT_S)
            odometry = odometry_of(self.transforms, frame)
        if odometry is None and self._is_named:
            raise FrameError(f"nothing has arrived on {self.topic}")
        if odometry is None and self._candidates and self.topic not in self._candidates:
            raise FrameError(f"choose one of {', '.join(self._candidates)} with odom_topic")
        return odometry

    def _covers(self, frame: Frame) -> bool:
        try:
            odometry_of(self.transforms, frame)
        except FrameError:
            return False
        return True

    def close(self) -> None:
        """Unsubscribe."""
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
