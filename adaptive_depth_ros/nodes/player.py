"""The player node: replays a bag's cameras, clouds, odometry and transforms."""

import time

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from adaptive_depth_ros.declarations import as_path, pick
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.nodes.message_classes import message_class, missing_package
from adaptive_depth_ros.nodes.parameters import declare_settings
from adaptive_depth_ros.nodes.process import run_node
from adaptive_depth_ros.printing import printable
from adaptive_depth_ros.recordings import bag as bags
from adaptive_depth_ros.recordings.topics import CLOUDS, IMAGES, camera_topics, choose_camera
from adaptive_depth_ros.recordings.transforms import is_static
from adaptive_depth_ros.settings import NODE_SETTINGS, PlayerSettings

_REPLAYED = (
    *IMAGES,
    *CLOUDS,
    bags.CAMERA_INFO,
    bags.SCAN,
    bags.ODOMETRY,
    bags.TF_TYPES[0],
)
_SETTLE_S, _LONGEST_PAUSE_S, _TICK_S = 1.0, 5.0, 0.02


class PlayerNode(Node):
    """Waits for a subscriber to a camera, so that a slow start loses no frames."""

    def __init__(self) -> None:
        super().__init__("player")
        self._settings = pick(
            PlayerSettings, declare_settings(self, NODE_SETTINGS["player"], self._on_change)
        )
        # By the log's clock, the depth node tells a sensor's clock from its latency, as in a bag.
        is_simulated = self.get_parameter("use_sim_time").value
        self._ticks = self.create_publisher(Clock, "/clock", 1) if is_simulated else None
        self._ticked_ns = 0

    @staticmethod
    def _on_change(changes: dict[str, object]) -> None:
        if changes:
            raise SettingsError("the player's parameters are read once, at its start")

    def _advertise(self, bag: bags.Bag) -> dict[str, Publisher]:
        publishers = {}
        for topic in bag.topics(*_REPLAYED):
            if missing := missing_package(topic, bag.types[topic]):
                self.get_logger().warning(printable(f"not replayed: {missing}"))
            else:
                latched = is_static(topic)
                durability = (
                    DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
                )
                kind = message_class(bag.types[topic])
                publishers[topic] = self.create_publisher(
                    kind, topic, QoSProfile(depth=100 if latched else 5, durability=durability)
                )
        return publishers

    def play(self) -> None:
        """Replay the bag, with its recorded stamps."""
        if (path := as_path(self._settings.bag)) is None:
            raise SettingsError("no bag is given; set the bag parameter")
        with bags.open_bag(path) as bag:
            cameras = camera_topics(bag) or [choose_camera(bag, "")]
            publishers = self._advertise(bag)
            if not (cameras := [topic for topic in cameras if topic in publishers]):
                raise SettingsError(f"no camera of {path} can be replayed")
            self.get_logger().info(printable(f"waiting for a subscriber to {' or '.join(cameras)}"))
            while not any(publishers[topic].get_subscription_count() for topic in cameras):
                time.sleep(0.05)
            time.sleep(_SETTLE_S)
            self._play_once(bag, publishers)
            while self._settings.loop:
                self._play_once(bag, publishers)
            time.sleep(_SETTLE_S)
        self.get_logger().info("the bag has ended")

    def _wait(self, due_s: float, logged_ns: int) -> None:
        """Until a message is due. Meanwhile any /clock runs up to its log time."""
        while (left_s := due_s - time.monotonic()) > 0:
            time.sleep(min(left_s, _TICK_S / self._settings.rate) if self._ticks else left_s)
            self._tick(
                logged_ns - round(max(due_s - time.monotonic(), 0) * self._settings.rate * 1e9)
            )
        self._tick(logged_ns)

    def _tick(self, at_ns: int) -> None:
        if self._ticks and abs(at_ns - self._ticked_ns) >= _TICK_S * 1e9 / 2:
            self._ticked_ns = at_ns
            self._ticks.publish(Clock(clock=Time(nanoseconds=max(at_ns, 0)).to_msg()))

    def _play_once(self, bag: bags.Bag, publishers: dict[str, Publisher]) -> None:
        # Any /clock starts again a moment before the messages do.
        due_s, last_ns = time.monotonic() + 2 * _TICK_S, bag.start_ns
        for topic, logged_ns, data in bag.records(publishers):
            due_s += min((logged_ns - last_ns) / 1e9, _LONGEST_PAUSE_S) / self._settings.rate
            last_ns = logged_ns
            self._wait(due_s, logged_ns)
            cdr = bags.typestore().ros1_to_cdr(data, bag.types[topic]) if bag.ros1 else data
            publishers[topic].publish(bytes(cdr))


def _play(node: PlayerNode) -> bool:
    node.play()
    return True


def main() -> None:
    """Run the player node."""
    run_node(PlayerNode, _play)


if __name__ == "__main__":
    main()
