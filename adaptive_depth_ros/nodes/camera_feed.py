"""Subscribe to one camera, keep its newest frame, and explain when nothing arrives."""

import threading
import time
from collections import deque

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from adaptive_depth_ros.messages.camera_info import TRANSPORTS, info_for, info_topic_beside
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.shots import Shot, Shots
from adaptive_depth_ros.nodes.message_classes import message_class, missing_package
from adaptive_depth_ros.nodes.process import DDS_PROFILE
from adaptive_depth_ros.recordings.topics import IMAGES

_INFO_WAIT_S = 0.2
_QUEUE = 5
"""So that a frame which a newer one overtakes is dropped here, where it is counted."""
_VIDEO_QUEUE = 60
"""A packet that is dropped costs every picture up to the next keyframe."""


class CameraFeed:
    """The executor's thread puts frames in; a worker takes the newest out."""

    def __init__(self, node: Node, image_topic: str, info_topic: str, *, reliable: bool) -> None:
        self._node, self._reliable = node, reliable
        self._wanted = node.resolve_topic_name(image_topic)
        self.topic = self._wanted
        self.info_topic = node.resolve_topic_name(info_topic or info_topic_beside(self._wanted))
        self.received = self.dropped = 0
        self._changed = threading.Condition()
        self._newest: Shot | None = None
        self._shots = Shots()
        self._infos: deque[Message] = deque(maxlen=8)
        self._closed = False
        self._images: Subscription | None = None
        self._subscribe(
            self._wanted, CompressedImage if self._wanted.endswith(TRANSPORTS) else Image
        )
        plain = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._info_subscriptions = [
            node.create_subscription(CameraInfo, self.info_topic, self._on_info, plain)
        ]
        self.follow_publishers()

    def _subscribe(self, topic: str, kind: type) -> None:
        if self._images is not None:
            self._node.destroy_subscription(self._images)
        reliability = (
            ReliabilityPolicy.RELIABLE if self._reliable else ReliabilityPolicy.BEST_EFFORT
        )
        self.topic = topic
        qos = QoSProfile(depth=_QUEUE if kind is Image else _VIDEO_QUEUE, reliability=reliability)
        self._images = self._node.create_subscription(kind, topic, self._on_image, qos)

    def follow_publishers(self) -> None:
        """Match what is published: raw if there is any, else compressed; latched CameraInfo too."""
        offers = [
            (topic, kind)
            for topic in (self._wanted, *(f"{self._wanted}/{name}" for name in TRANSPORTS[:-1]))
            for publisher in self._node.get_publishers_info_by_topic(topic)
            if publisher.topic_type in IMAGES and (kind := message_class(publisher.topic_type))
        ]
        if offers and self._images and (self.topic, self._images.msg_type) not in offers:
            self._subscribe(*offers[0])
        publishers = self._node.get_publishers_info_by_topic(self.info_topic)
        latched = [
            p.qos_profile
            for p in publishers
            if p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        ]
        if latched and len(self._info_subscriptions) == 1:
            qos = QoSProfile(
                depth=1, reliability=latched[0].reliability, durability=latched[0].durability
            )
            self._info_subscriptions.append(
                self._node.create_subscription(CameraInfo, self.info_topic, self._on_info, qos)
            )

    def _on_image(self, message: Message) -> None:
        for shot in self._shots.feed(
            message, self._node.get_clock().now().nanoseconds, time.monotonic()
        ):
            with self._changed:
                self.received += 1
                self.dropped += self._newest is not None
                self._newest = shot
                self._changed.notify_all()

    def _on_info(self, message: Message) -> None:
        with self._changed:
            self._infos.append(message)
            self._changed.notify_all()

    def take(self, *, needs_info: bool) -> tuple[Shot, Message | None] | None:
        """Wait for the newest frame and its CameraInfo; None once the feed is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._closed)
            self._changed.wait_for(
                lambda: self._infos or self._closed or not needs_info, _INFO_WAIT_S
            )
            shot, self._newest = self._newest, None
            return None if self._closed or shot is None else (shot, info_for(shot[0], self._infos))

    def why_silent(self, own_topics: list[str]) -> str:
        """The likeliest reason that no images arrive."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            others = [
                topic
                for topic, types in self._node.get_topic_names_and_types()
                if set(types) & set(IMAGES)
                and topic not in own_topics
                and self._node.count_publishers(topic)
            ]
            listed = ", ".join(others) or "(there are no image topics)"
            return f"nothing publishes {self.topic}; set image:= to one of: {listed}"
        if publishers[0].topic_type not in IMAGES:
            return f"{self.topic} carries {publishers[0].topic_type}, not images"
        if missing := missing_package(self.topic, publishers[0].topic_type):
            return missing
        if self._reliable and all(
            p.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for p in publishers
        ):
            return f"incompatible QoS: {self.topic} is best-effort; set reliable_input to false"
        return (
            f"{self.topic} has a publisher, but no frames arrive. If the camera runs, large frames "
            f"are being lost: start its driver with FASTRTPS_DEFAULT_PROFILES_FILE={DDS_PROFILE}"
        )

    def close(self) -> None:
        """Unsubscribe, and release the worker."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for subscription in filter(None, (self._images, *self._info_subscriptions)):
            self._node.destroy_subscription(subscription)
