"""The demo: a depth node and a player as separate processes, watched from a third."""

import math
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average, score
from adaptive_depth_ros.evaluation.replay import estimate
from adaptive_depth_ros.evaluation.sheet import Scene
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.masks import read_mask
from adaptive_depth_ros.messages.fields import Message, stamp_ns
from adaptive_depth_ros.messages.images import samples
from adaptive_depth_ros.nodes.loopback import node_process, stay_on_loopback
from adaptive_depth_ros.nodes.message_classes import message_class, missing_package
from adaptive_depth_ros.nodes.process import ros_context
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames
from adaptive_depth_ros.recordings.topics import truth_topics
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, Settings, TruthSettings

_LONGEST_S = 30.0
_MOST_SCORED = 200
_MOST_KEPT_BYTES = 500 * 2**20


class _Watcher(Node):
    """Notes when each image and its depth arrive. Scoring waits, so as not to slow the nodes."""

    def __init__(self, topic: str, kind: type) -> None:
        super().__init__("demo")
        self._camera = (kind, topic)
        self.sent_s: dict[int, float] = {}
        self.answered_s: dict[int, float] = {}
        self.depths: dict[int, Floats] = {}
        self.domains = Counter[str]()
        self.peak_mb = 0.0
        self.status: DiagnosticStatus | None = None
        self.create_subscription(Image, "depth/image", self._on_depth, 10)
        self.create_subscription(
            DiagnosticArray, "depth/state", lambda m: self.domains.update([m.status[0].message]), 10
        )
        self.create_subscription(
            DiagnosticArray, "/diagnostics", lambda m: setattr(self, "status", m.status[0]), 10
        )

    def _on_image(self, message: Message) -> None:
        self.sent_s[stamp_ns(message)] = time.monotonic()

    def _on_depth(self, message: Message) -> None:
        if not self.answered_s:
            # Only now: the player starts at its first subscriber, which must be the depth node.
            self.create_subscription(*self._camera, self._on_image, qos_profile_sensor_data)
        self.answered_s[stamp_ns(message)] = time.monotonic()
        if len(self.depths) * len(message.data) < _MOST_KEPT_BYTES:
            self.depths[stamp_ns(message)] = samples(message, "f4")[..., 0]

    def spin_until(self, done: Callable[[], object], depth_node: subprocess.Popen[bytes]) -> None:
        while not done():
            if depth_node.poll() is not None:
                raise DepthError("the depth node stopped; its message is above")
            rclpy.spin_once(self, timeout_sec=0.1)


def _watch(source: BagFrames, parameters: dict[str, object]) -> _Watcher:
    bag = source.bag
    if (kind := message_class(bag.types[source.topic])) is None:
        raise DepthError(missing_package(source.topic, bag.types[source.topic]))
    with ros_context([]), node_process("depth", parameters | {"bag": str(bag.path)}) as depth:
        watcher = _Watcher(source.topic, kind)
        watcher.spin_until(lambda: watcher.status, depth)
        with node_process("player", {"bag": str(bag.path)}) as player:
            deadline_s = time.monotonic() + _LONGEST_S
            watcher.spin_until(
                lambda: player.poll() is not None or time.monotonic() > deadline_s, depth
            )
        status = Path(f"/proc/{depth.pid}/status").read_text()
        watcher.peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        watcher.destroy_node()
    if not watcher.depths:
        raise DepthError(f"no depth arrived: {watcher.status.message if watcher.status else ''}")
    return watcher


def _scene(
    title: str, frames: Iterable[Frame], depths: dict[int, Floats], settings: Settings
) -> Scene:
    """Score the node's depth. Where it had odometry, the same frames run here without it."""
    alone = cache(partial(DepthEstimator, settings, motion="off"))
    scores, shown = defaultdict[str, list[Scores]](list), None
    stride, middle_ns = math.ceil(len(depths) / _MOST_SCORED), sorted(depths)[len(depths) * 2 // 3]
    for frame in islice((one for one in frames if one.stamp_ns in depths), 0, None, stride):
        depths_m = {"depth": depths[frame.stamp_ns]}
        if frame.odometry and settings.motion == "auto":
            unaided = estimate(alone(), frame, Counter(), stream=True)
            depths_m = {"camera only": unaided.metres, "with odometry": depths_m["depth"]}
        if frame.truth_m is not None and frame.has_truth:
            for name, depth_m in depths_m.items():
                scores[name].append(score(depth_m, frame.truth_m))
        if shown is None or (frame.stamp_ns <= middle_ns and frame.has_truth >= shown[0].has_truth):
            shown = (frame, depths_m)
    if shown is None:
        raise DepthError("no depth arrived under the stamp of an image")
    means = {name: average(scores[name]).get("abs_rel") for name in shown[1]}
    return Scene(title, *shown, {name: mean for name, mean in means.items() if mean is not None})


def run_demo(
    title: str, path: Path, settings: Settings, camera: CameraSettings, truth: TruthSettings
) -> tuple[Scene, dict[str, object]]:
    """Replay up to 30 s of a bag through the real nodes, and give a frame and the figures."""
    stay_on_loopback()
    with open_bag(path) as bag:
        source = BagFrames(bag, camera, truth if truth_topics(bag) else None, settings.range_sensor)
        watcher = _watch(source, asdict(settings) | asdict(camera))
        frames, mask = source.read(RangeSettings(end=_LONGEST_S), Counter()), read_mask(camera.mask)
        scene = _scene(title, (frame.masked(mask) for frame in frames), watcher.depths, settings)
    times = sorted(watcher.answered_s.values())
    latencies = [
        at - watcher.sent_s[stamp]
        for stamp, at in watcher.answered_s.items()
        if stamp in watcher.sent_s
    ]
    errors = {f"AbsRel, {name}": value for name, value in scene.abs_rels.items()}
    return scene, {
        "frames answered": f"{len(times)} of {len(watcher.sent_s | watcher.answered_s)}",
        "rate (Hz)": f"{(len(times) - 1) / max(times[-1] - times[0], 1e-9):.1f}",
        "latency p50, p95 (ms)": "{:.0f}, {:.0f}".format(
            *np.percentile(latencies or [np.nan], (50, 95)) * 1e3
        ),
        "node's peak memory (MB)": f"{watcher.peak_mb:.0f}",
        "domains": ", ".join(f"{name} {count}" for name, count in watcher.domains.most_common()),
        **(errors or {"error": "unknown: the bag has no true depth"}),
    }
