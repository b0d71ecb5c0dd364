"""Poses over time, from /tf_static, /tf and odometry."""

import bisect
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from adaptive_depth_ros.errors import FrameError, RecordingError
from adaptive_depth_ros.geometry.poses import (
    Odometry,
    Pose,
    interpolate,
    length,
    pose_matrix,
    relative,
)
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns

_KEPT_NS = 30 * 10**9
_RESTART_NS = 10**9
"""Time that jumps back further has started again, as in a looping bag or a reset simulator."""
_MOST_EXTRAPOLATION_NS = 150_000_000
_FASTEST_M_S, _LEAST_JUMP_M = 100.0, 1.0


_matrix = lru_cache(256)(pose_matrix)


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold for all time."""
    return topic.endswith("tf_static")


@dataclass
class _Link:
    """One frame's pose in its parent."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    values: list[tuple[float, ...]] = field(default_factory=list)
    """Most links of a robot's tree are never looked up, so these become matrices only then."""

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
            return _matrix(self.values[0])
        slack = _MOST_EXTRAPOLATION_NS
        if not self.stamps or not self.stamps[0] - slack <= at_ns <= self.stamps[-1] + slack:
            raise FrameError(f"no pose in {self.parent} is near the frame's time")
        if len(self.stamps) == 1:
            return _matrix(self.values[0])
        after = min(max(bisect.bisect(self.stamps, at_ns), 1), len(self.stamps) - 1)
        share = (at_ns - self.stamps[after - 1]) / (self.stamps[after] - self.stamps[after - 1])
        return interpolate(_matrix(self.values[after - 1]), _matrix(self.values[after]), share)


class Transforms:
    """The recent past of a TF tree, and of the robot's motion."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._odometry: tuple[str, _Link] | None = None

    @property
    def parents(self) -> dict[str, str]:
        """Each frame's parent."""
        return {child: link.parent for child, link in self._links.items()}

    @property
    def has_odometry(self) -> bool:
        """Whether an Odometry message has come."""
        return self._odometry is not None

    def receive(self, topic: str, message: Message) -> None:
        """Take in a TFMessage or an Odometry message."""
        if hasattr(message, "transforms"):
            self.add_tf(message, static=is_static(topic))
        else:
            self.add_odometry(message)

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

    def odometry(self, frame: str, at_ns: int) -> Odometry | None:
        """Where `frame` was, or failing that the robot; None if nothing tells how either moves."""
        body, track = self._odometry or ("", None)
        if track and self.connected(body, frame):
            return Odometry(track.at(at_ns) @ self.between(body, frame, at_ns))
        # By REP 105 odom is continuous, while map jumps.
        lineage = self._lineage(frame)
        world = next((name for name in lineage if "odom" in name), lineage[-1])
        moves = any(not self._links[name].static for name in lineage[: lineage.index(world)])
        if moves and ("odom" in world or not track):
            return Odometry(self.between(world, frame, at_ns))
        tracks = [one for one in self._links.values() if "odom" in one.parent and not one.static]
        track = track or (tracks[0] if len(tracks) == 1 else None)
        return Odometry(track.at(at_ns), mounted=False) if track else None

    def motion(self, frame: str, now_ns: int, then_ns: int) -> Pose:
        """`frame` now from `frame` then; the identity if nothing tells how it moved."""
        if now_ns == then_ns:
            return np.eye(4)
        now, then = (self.odometry(frame, at_ns) for at_ns in (now_ns, then_ns))
        if not (now and then and now.mounted):
            return np.eye(4)
        step = relative(now.pose, then.pose)
        if length(step) > _LEAST_JUMP_M + _FASTEST_M_S * abs(now_ns - then_ns) / 1e9:
            raise FrameError("odometry jumped between the image and the range measurement")
        return step
