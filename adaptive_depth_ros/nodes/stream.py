"""One camera's way through the estimator to the output topics."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from adaptive_depth_ros.declarations import as_path, pick
from adaptive_depth_ros.errors import CalibrationError, DepthError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT
from adaptive_depth_ros.geometry.masks import read_mask
from adaptive_depth_ros.geometry.poses import Odometry
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.shots import Shot
from adaptive_depth_ros.nodes.camera_feed import CameraFeed
from adaptive_depth_ros.nodes.health import Health, Trouble, Verdict
from adaptive_depth_ros.nodes.obstacle_outputs import ObstacleOutputs, floor_figures
from adaptive_depth_ros.nodes.outputs import CLOUD_TOPIC, COLOUR_TOPIC, OBSTACLE_TOPIC, Outputs
from adaptive_depth_ros.nodes.pose_feed import PoseFeed
from adaptive_depth_ros.nodes.range_feed import RangeFeed
from adaptive_depth_ros.nodes.turns import Turns
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.overlap import OneBehind
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.frame_builder import FrameBuilder
from adaptive_depth_ros.recordings.mounting import places_of
from adaptive_depth_ros.recordings.topics import choose_camera, choose_info
from adaptive_depth_ros.settings import CameraSettings, OutputSettings

_UNTIMED_TURN_S = 60.0
"""Longer than any frame takes, so that the second is not taken until the first is done."""


class Stream:
    """One camera while the node is active.

    A frame is decoded while the one before it is estimated, and published while the next is.

    `turns` runs the network for every camera. `poses` gives the feed of an odometry topic, which
    they share too, as they do the `obstacles`.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        values: Mapping[str, Any],
        estimator: DepthEstimator,
        outputs: Outputs,
        turns: Turns,
        poses: Callable[[str], PoseFeed],
        obstacles: ObstacleOutputs,
        alarm: Callable[[], None],
    ) -> None:
        self._name, self._values, self._obstacles = name, values, obstacles
        self._estimator, self._outputs, self._turns = estimator, outputs, turns
        camera = pick(CameraSettings, values)
        topic, info_topic = camera.image_topic or "/camera/image_raw", camera.info_topic
        if path := as_path(values["bag"]):
            with open_bag(path) as bag:
                topic = choose_camera(bag, camera.image_topic)
                info_topic = choose_info(bag, topic, info_topic) or ""
        self._notes, self._mask = Notes(), read_mask(camera.mask)
        self._builder = FrameBuilder(camera, node.resolve_topic_name(topic), self._notes)
        self.feed = CameraFeed(node, topic, info_topic, reliable=values["reliable_input"])
        sensor, self._poses = estimator.settings.range_sensor, poses(camera.odom_topic)
        self._ranges = RangeFeed(node, sensor, self._poses) if sensor else None
        self._moves = estimator.settings.motion == "auto" or bool(sensor)
        self._pictures = PictureCheck(estimator)
        self._odometry, self._no_odometry = "none", ""
        self._floor: dict[str, object] = {}
        self.health = Health(alarm)
        self._sender, self._estimating = OneBehind(), list[Future[Depth]]()
        self._turn_s, self._due_s = _UNTIMED_TURN_S, 0.0
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def _work(self) -> None:
        while taken := self.feed.take(needs_info=self._builder.needs_info):
            self._counting_faults(self._process, *taken)

    def _counting_faults(self, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except Exception as error:  # noqa: BLE001 - a dead worker would stop depth for good
            self._obstacles.surroundings.lose(self._name)
            is_known = isinstance(error, DepthError)
            self.health.refused(str(error) if is_known else f"unexpected {error!r}")

    def _process(self, shot: Shot, info: Message | None) -> None:
        if info is None and self._builder.needs_info:
            raise CalibrationError(
                f"no CameraInfo on {self.feed.info_topic}, so depth has no metric scale; "
                f"set info_topic, or {INTRINSICS_HINT}"
            )
        topics = self._outputs.wanted()
        floor = self._obstacles.wanted(topics)
        if not (topics or floor):
            self.health.unwanted()
            return
        self._builder.reduces = COLOUR_TOPIC not in topics
        taken_s = time.monotonic()
        frame, arrival = self._builder.decode(shot, info).masked(self._mask), shot[0]
        decoding_s = time.monotonic() - taken_s
        self._poses.await_mount(frame)
        with self._poses.changed:
            frame = self._builder.mount(frame, self._poses.transforms)
        frame = replace(frame, odometry=self._odometry_for(frame) if self._moves or floor else None)
        depth = self._submit(frame, floor=floor)
        header = Header(stamp=arrival.header.stamp, frame_id=frame.frame_id)
        if frame.frame_fault and frame.frame_id:
            topics = [topic for topic in topics if topic not in (CLOUD_TOPIC, OBSTACLE_TOPIC)]
        publish = partial(self._publish, topics, header, frame, depth, arrival.mark, floor=floor)
        self._sender(self._counting_faults, publish)
        # A frame taken sooner would only grow old, and one taken later keeps the network idle.
        wait([depth], max(self._due_s - decoding_s - time.monotonic(), 0))

    def _odometry_for(self, frame: Frame) -> Odometry | None:
        try:
            odometry = self._poses.odometry_for(frame, patient=not self._no_odometry)
            self._no_odometry = ""
        except DepthError as error:
            odometry, self._no_odometry = None, str(error)
        kind = (
            "pose" if odometry and odometry.mounted else f"distance only: no TF to {frame.frame_id}"
        )
        self._odometry = kind if odometry else "none"
        return odometry

    def _submit(self, frame: Frame, *, floor: bool) -> Future[Depth]:
        range_m = self._ranges.depth_for(frame) if self._ranges else None
        job = self._estimator.admit(replace(frame, range_m=range_m), stream=True, floor=floor)
        wait(self._estimating)
        began_s = time.monotonic()
        self._due_s = began_s + self._turn_s

        def timed(_: object) -> None:
            self._turn_s = time.monotonic() - began_s

        self._estimating = [depth := self._turns.submit(job, partial(self._pictures.glance, frame))]
        depth.add_done_callback(timed)
        return depth

    def _publish(
        self,
        topics: list[str],
        header: Header,
        frame: Frame,
        estimating: Future[Depth],
        arrived_s: float,
        *,
        floor: bool,
    ) -> None:
        def latency_s() -> float:
            return time.monotonic() - arrived_s

        depth, details = estimating.result(), {}
        if floor:
            settings = pick(OutputSettings, self._values)
            with self._poses.changed:
                places = places_of(self._poses.transforms, frame, settings)
            sight = self._obstacles.surroundings.see(self._name, frame, depth, settings)
            self._floor = floor_figures(depth, sight)
            publish = partial(self._outputs.publish_obstacles, stamp=header.stamp)
            details[Trouble.SCAN] = self._obstacles.publish(sight, places, topics, publish)
        self._outputs.publish(topics, header, depth, latency_s)
        details |= {Trouble.FRAME: frame.frame_fault, Trouble.PICTURE: self._pictures.problem}
        details |= {Trouble.MOTION: depth.motion_fault, Trouble.NO_ODOMETRY: self._no_odometry}
        if self._ranges and depth.anchors is None and not self._estimator.frozen:
            details[Trouble.UNANCHORED] = self._ranges.problem or "they are wild, or out of view"
        self.health.published(depth, latency_s(), details)

    def diagnose(self, of_bank: list[str]) -> tuple[Verdict, dict[str, object]]:
        """How the stream is doing, given the bank's problems, with its figures."""
        self.feed.follow_publishers()
        self._poses.follow_publishers()
        if self._ranges:
            self._ranges.follow_publishers()
        why_silent = partial(self.feed.why_silent, self._outputs.topics)
        verdict, figures = self.health.read(
            self.feed.received, self.feed.dropped, why_silent, of_bank
        )
        notes = self._notes.said + self._poses.transforms.notes.said
        return verdict, figures | self._floor | {
            "odometry": self._odometry,
            "notes": " | ".join(notes),
        }

    def close(self) -> None:
        """Stop after the frame in hand, and forget the stream."""
        self.feed.close()
        self._worker.join()
        self._sender.close()
        self._estimator.reset()
        if self._ranges:
            self._ranges.close()
