"""One camera's way through the estimator to the output topics."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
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
from adaptive_depth_ros.nodes.outputs import CLOUD_TOPIC, SCAN_TOPIC, Outputs
from adaptive_depth_ros.nodes.pose_feed import PoseFeed
from adaptive_depth_ros.nodes.range_feed import RangeFeed
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.overlap import OneBehind
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.frame_builder import FrameBuilder
from adaptive_depth_ros.recordings.mounting import turns_in
from adaptive_depth_ros.recordings.topics import choose_camera, choose_info
from adaptive_depth_ros.settings import CameraSettings


class Stream:
    """One camera while the node is active. A frame is published while the next is estimated.

    `turns` runs the network for every camera, in the order in which they ask. `poses` gives
    the feed of an odometry topic, which they share too.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        values: Mapping[str, Any],
        estimator: DepthEstimator,
        outputs: Outputs,
        turns: Executor,
        poses: Callable[[str], PoseFeed],
    ) -> None:
        self._estimator, self._outputs, self._turns = estimator, outputs, turns
        camera, usual = pick(CameraSettings, values), f"/{name or 'camera'}/image_raw"
        topic, info_topic = camera.image_topic or usual, camera.info_topic
        if path := as_path(values["bag"]):
            with open_bag(path) as bag:
                topic = choose_camera(bag, topic if name else camera.image_topic)
                info_topic = choose_info(bag, topic, info_topic) or ""
        self._notes, self._mask = Notes(), read_mask(camera.mask)
        self._builder = FrameBuilder(camera, node.resolve_topic_name(topic), self._notes)
        self.feed = CameraFeed(node, topic, info_topic, reliable=values["reliable_input"])
        sensor, self._poses = estimator.settings.range_sensor, poses(camera.odom_topic)
        self._ranges = RangeFeed(node, sensor, self._poses) if sensor else None
        self._moves = estimator.settings.motion == "auto" or bool(sensor)
        self._pictures = PictureCheck(estimator)
        self._odometry, self._no_odometry = "none", ""
        self.health = Health()
        self._sender = OneBehind()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def _work(self) -> None:
        while taken := self.feed.take(needs_info=self._builder.needs_info):
            self._counting_faults(self._process, *taken)

    def _counting_faults(self, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except DepthError as error:
            self.health.refused(str(error))
        except Exception as error:  # noqa: BLE001 - a dead worker would stop depth for good
            self.health.refused(f"unexpected {error!r}")

    def _process(self, shot: Shot, info: Message | None) -> None:
        if info is None and self._builder.needs_info:
            raise CalibrationError(
                f"no CameraInfo on {self.feed.info_topic}, so depth has no metric scale; "
                f"set info_topic, or {INTRINSICS_HINT}"
            )
        if not (topics := self._outputs.wanted()):
            self.health.unwanted()
            return
        frame, arrival = self._builder.decode(shot, info).masked(self._mask), shot[0]
        self._poses.await_mount(frame)
        with self._poses.changed:
            frame = self._builder.mount(frame, self._poses.transforms)
        frame = replace(frame, odometry=self._odometry_for(frame))
        depth = self._turns.submit(self._estimate, frame, floor=SCAN_TOPIC in topics).result()
        header = Header(stamp=arrival.header.stamp, frame_id=frame.frame_id)
        if frame.frame_fault and frame.frame_id:
            topics = [topic for topic in topics if topic != CLOUD_TOPIC]
        publish = partial(self._publish, topics, header, frame, depth, arrival.mark)
        self._sender(self._counting_faults, publish)

    def _odometry_for(self, frame: Frame) -> Odometry | None:
        if not self._moves:
            return None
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

    def _estimate(self, frame: Frame, *, floor: bool) -> Depth:
        range_m = self._ranges.depth_for(frame) if self._ranges else None
        self._pictures.see(frame)
        return self._estimator.of(replace(frame, range_m=range_m), stream=True, floor=floor)

    def _publish(
        self, topics: list[str], header: Header, frame: Frame, depth: Depth, arrived_s: float
    ) -> None:
        def latency_s() -> float:
            return time.monotonic() - arrived_s

        def turns(body: str) -> tuple[int, int | None]:
            with self._poses.changed:
                return turns_in(self._poses.transforms, frame, body)

        details = {Trouble.SCAN: self._outputs.publish(topics, header, depth, latency_s, turns)}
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
        return verdict, figures | {"odometry": self._odometry, "notes": " | ".join(notes)}

    def close(self) -> None:
        """Stop after the frame in hand, and forget the stream."""
        self.feed.close()
        self._worker.join()
        self._sender.close()
        self._estimator.reset()
        if self._ranges:
            self._ranges.close()
