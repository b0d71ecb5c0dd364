"""Subscribe to a range sensor."""

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.messages.camera_info import info_topic_beside
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.nodes.message_classes import message_class, missing_package
from adaptive_depth_ros.nodes.pose_feed import PoseFeed
from adaptive_depth_ros.recordings.bag import COMPRESSED_IMAGE, IMAGE, SCAN
from adaptive_depth_ros.recordings.range_sensor import MOST_CARRIED_NS, RangeSensor
from adaptive_depth_ros.recordings.topics import CLOUDS
from adaptive_depth_ros.settings import TruthSettings

_KINDS = (*CLOUDS, SCAN, IMAGE, COMPRESSED_IMAGE)


class RangeFeed:
    """The executor's thread puts messages in; the worker projects them."""

    def __init__(self, node: Node, settings: TruthSettings, poses: PoseFeed) -> None:
        self._node, self._lock = node, poses.changed
        topic = node.resolve_topic_name(settings.truth_topic)
        self._sensor = RangeSensor(topic, settings, poses.transforms, MOST_CARRIED_NS)
        self._subscribed, self._subscriptions = False, list[Subscription]()
        self._missing = self.problem = ""
        """Why the last frame got no points."""
        self.follow_publishers()

    def _subscribe(self, kind: type, topic: str) -> None:
        def receive(message: Message) -> None:
            with self._lock:
                self._sensor.receive(topic, message, self._node.get_clock().now().nanoseconds)

        self._subscriptions.append(
            self._node.create_subscription(kind, topic, receive, qos_profile_sensor_data)
        )

    def follow_publishers(self) -> None:
        """Subscribe once a publisher shows the topic's type."""
        offers = self._node.get_publishers_info_by_topic(topic := self._sensor.topic)
        name = next((p.topic_type for p in offers if p.topic_type in _KINDS), "")
        self._missing = name and missing_package(topic, name)
        if name and (kind := message_class(name)) and not self._subscribed:
            self._subscribed = True
            self._subscribe(kind, topic)
            if kind in (Image, CompressedImage):
                self._subscribe(CameraInfo, info_topic_beside(topic))

    def depth_for(self, frame: Frame) -> Floats | None:
        """The points measured with a frame; None, and a `problem`, if there are none to trust."""
        try:
            with self._lock:
                range_m, self.problem = self._sensor.depth_for(frame), ""
        except DepthError as error:
            range_m, self.problem = None, self._missing or str(error)
        return range_m

    def close(self) -> None:
        """Unsubscribe."""
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
