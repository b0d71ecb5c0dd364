"""Poses over time, from /tf_static, /tf and odometry. A pose is a 4x4 matrix, `a_from_b`."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from adaptive_depth_ros.errors import FrameError, RecordingError
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns

Pose = NDArray[np.float64]
_KEPT_NS = 30 * 10**9
_RESTART_NS = 10**9
"""Time that jumps back further has started again, as in a looping bag or a reset simulator."""
_MOST_EXTRAPOLATION_NS = 150_000_000


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold for all time."""
    return topic.endswith("tf_static")


def pose_matrix(values: Sequence[float]) -> Pose:
    """From x, y, z, qx, qy, qz, qw."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
    return pose


@dataclass
class _Link:
    """One frame's pose in its parent."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    values: list[tuple[float, ...]] = field(default_factory=list)

    def add(self, at_ns: int, position: Message, rotation: Message) -> None:
        values = (
            position.x,
            position.y,
            position.z,
            rotation.x,
            rotation.y,
            rotation.z,
            rotation.w,
        )
        if not np.isfinite(values).all() or not any(values[3:]):
            return
        if self.static or (self.stamps and at_ns < self.stamps[-1] - _RESTART_NS):
            self.stamps, self.values = [], []
        index = bisect.bisect_left(self.stamps, at_ns)
        if self.stamps[index : index + 1] != [at_ns]:
            self.stamps.insert(index, at_ns)
            self.values.insert(index, values)
        old = bisect.bisect_left(self.stamps, at_ns - _KEPT_NS)
        del self.stamps[:old], self.values[:old]

    def at(self, at_ns: int) -> Pose:
        if self.static and self.values:
            return pose_matrix(self.values[0])
        slack = _MOST_EXTRAPOLATION_NS
        if not self.stamps or not self.stamps[0] - slack <= at_ns <= self.stamps[-1] + slack:
            raise FrameError(f"no pose in {self.parent} is near the frame's time")
        if len(self.stamps) == 1:
            return pose_matrix(self.values[0])
        after = min(max(bisect.bisect(self.stamps, at_ns), 1), len(self.stamps) - 1)
        share = (at_ns - self.stamps[after - 1]) / (self.stamps[after] - self.stamps[after - 1])
        first, second = np.array(self.values[after - 1 : after + 1])
        start = Rotation.from_quat(first[3:])
        # Slerp, as a power: scipy's class of that name refuses to extrapolate.
        turn = (start.inv() * Rotation.from_quat(second[3:])) ** share
        return pose_matrix([*(first + share * (second - first))[:3], *(start * turn).as_quat()])


class Transforms:
    """The recent past of a TF tree, and of the robot's motion."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._odometry: tuple[str, _Link] | None = None

    @property
    def parents(self) -> dict[str, str]:
        """Each frame's parent."""
        return {child: link.parent for child, link in self._links.items()}

    def add_tf(self, message: Message, *, static: bool) -> None:
        """Take in a TFMessage."""
        for stamped in message.transforms:
            child, parent = frame_of(stamped.child_frame_id), frame_of(stamped.header.frame_id)
            if child not in self._links or self._links[child].parent != parent:
                self._links[child] = _Link(parent, static)
            self._links[child].add(
                stamp_ns(stamped), stamped.transform.translation, stamped.transform.rotation
            )

    def add_odometry(self, message: Message) -> None:
        """Take in an Odometry message."""
        if self._odometry is None:
            self._odometry = (
                frame_of(message.child_frame_id),
                _Link(message.header.frame_id, static=False),
            )
        self._odometry[1].add(
            stamp_ns(message), message.pose.pose.position, message.pose.pose.orientation
        )

    def _lineage(self, frame: str) -> list[str]:
        frames = [frame]
        while frames[-1] in self._links and self._links[frames[-1]].parent not in frames:
            frames.append(self._links[frames[-1]].parent)
        return frames

    def connected(self, first: str, second: str) -> bool:
        """Whether a chain of transforms joins two frames."""
        return self._lineage(first)[-1] == self._lineage(second)[-1]

    def between(self, target: str, source: str, at_ns: int) -> Pose:
        """`target_from_source` at one instant."""
        if not self.connected(target, source):
            known = ", ".join(sorted({*self.parents, *self.parents.values()})) or "none"
            raise RecordingError(
                f"no transform from {source!r} to {target!r} (frames in TF: {known}); record "
                "/tf_static too, or give --extrinsic (for range_topic, range_extrinsic)"
            )
        ups, downs = self._lineage(source), self._lineage(target)
        pose = np.eye(4)
        for frame in (frame for frame in ups if frame not in downs):
            pose = self._links[frame].at(at_ns) @ pose
        for frame in (frame for frame in reversed(downs) if frame not in ups):
            pose = np.linalg.inv(self._links[frame].at(at_ns)) @ pose
        return pose

    def motion(self, frame: str, now_ns: int, then_ns: int) -> Pose:
        """`frame` now from `frame` then; the identity if nothing tells how it moved."""
        if now_ns == then_ns:
            return np.eye(4)
        if self._odometry and self.connected(self._odometry[0], frame):
            body, track = self._odometry
            now, then = (track.at(t) @ self.between(body, frame, t) for t in (now_ns, then_ns))
        else:
            # By REP 105 odom is continuous, while map jumps.
            lineage = self._lineage(frame)
            world = next((name for name in lineage if "odom" in name), lineage[-1])
            now, then = (self.between(world, frame, t) for t in (now_ns, then_ns))
        return np.linalg.inv(now) @ then
