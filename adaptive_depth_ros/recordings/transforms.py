"""Poses over time, from /tf_static, /tf and odometry."""

import bisect
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from adaptive_depth_ros.clocks import Clock, Instant, Lead, Shift, shift_between
from adaptive_depth_ros.errors import FrameError, RecordingError
from adaptive_depth_ros.geometry.poses import (
    Odometry,
    Pose,
    interpolate,
    is_jump,
    pose_matrix,
    relative,
)
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns
from adaptive_depth_ros.notes import Notes

_KEPT_NS = 30 * 10**9
_RESTART_NS = 10**9
"""Time that jumps back further has started again, as in a looping bag or a reset simulator."""
_MOST_EXTRAPOLATION_NS = 150_000_000


_matrix = lru_cache(256)(pose_matrix)


def is_static(topic: str) -> bool:
    """Whether a TF topic's transforms hold for all time."""
    return topic.endswith("tf_static")


def _check_step(step: Pose, duration_ns: int) -> None:
    if is_jump(step, duration_ns):
        raise FrameError("odometry jumped, and nothing is carried across a jump")


def values_of(position: Message, rotation: Message) -> tuple[float, ...]:
    """x, y, z, qx, qy, qz, qw."""
    return (position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w)


def is_pose(values: tuple[float, ...]) -> bool:
    """Whether `values_of` are finite, and have a rotation."""
    return bool(np.isfinite(values).all()) and any(values[3:])


@dataclass
class _Link:
    """One frame's pose in its parent, on the clock of whatever publishes it."""

    parent: str
    static: bool
    topic: str
    notes: Notes
    stamps: list[int] = field(default_factory=list)
    values: list[tuple[float, ...]] = field(default_factory=list)
    """Most links of a robot's tree are never looked up, so these become matrices only then."""
    clock: Clock = field(default_factory=Clock)
    lead: Lead = field(default_factory=Lead)

    def add(self, stamp_ns: int, arrived_ns: int, values: tuple[float, ...]) -> None:
        if not is_pose(values):
            return
        at_ns, self.lead = self.clock.read(stamp_ns, arrived_ns)
        if self.static or (self.stamps and at_ns < self.stamps[-1] - _RESTART_NS):
            self.stamps, self.values = [], []
        index = bisect.bisect_left(self.stamps, at_ns)
        if self.stamps[index : index + 1] != [at_ns]:
            self.stamps.insert(index, at_ns)
            self.values.insert(index, values)
        old = bisect.bisect_left(self.stamps, at_ns - _KEPT_NS)
        del self.stamps[:old], self.values[:old]

    def at(self, when: Instant | None) -> Pose:
        if self.values and (self.static or when is None):
            return _matrix(self.values[-1])
        shift = shift_between(when.lead, self.lead) if when else Shift()
        at_ns, slack = (when.ns if when else 0) + shift.ns, _MOST_EXTRAPOLATION_NS
        if not self.stamps or not self.stamps[0] - slack <= at_ns <= self.stamps[-1] + slack:
            raise FrameError(f"no pose in {self.parent} is near the frame's time")
        if shift.ns:
            self.notes(shift.describe(self.topic), self.topic)
        after = bisect.bisect_left(self.stamps, at_ns)
        if len(self.stamps) == 1 or self.stamps[after : after + 1] == [at_ns]:
            return _matrix(self.values[min(after, len(self.stamps) - 1)])
        after = min(max(after, 1), len(self.stamps) - 1)
        first, second = _matrix(self.values[after - 1]), _matrix(self.values[after])
        duration_ns = self.stamps[after] - self.stamps[after - 1]
        _check_step(second - first, duration_ns)
        return interpolate(first, second, (at_ns - self.stamps[after - 1]) / duration_ns)


class Transforms:
    """The recent past of a TF tree, and of the robot's motion. Lookups are on a camera's clock."""

    def __init__(self, notes: Notes | None = None) -> None:
        self.notes = notes or Notes()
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

    def receive(self, topic: str, message: Message, arrived_ns: int) -> None:
        """Take in a TFMessage or an Odometry message."""
        if hasattr(message, "transforms"):
            for stamped in message.transforms:
                self._add_link(topic, stamped, arrived_ns)
            return
        if self._odometry is None:
            track = _Link(frame_of(message.header.frame_id), False, topic, self.notes)
            self._odometry = (frame_of(message.child_frame_id), track)
        values = values_of(message.pose.pose.position, message.pose.pose.orientation)
        self._odometry[1].add(stamp_ns(message), arrived_ns, values)

    def _add_link(self, topic: str, stamped: Message, arrived_ns: int) -> None:
        child, parent = frame_of(stamped.child_frame_id), frame_of(stamped.header.frame_id)
        link, static = self._links.get(child), is_static(topic)
        # A robot in a namespace may use the same names as one outside it.
        if link and link.topic.strip("/").count("/") > topic.strip("/").count("/"):
            return
        if link is None or (link.parent, link.static, link.topic) != (parent, static, topic):
            link = self._links[child] = _Link(parent, static, topic, self.notes)
        values = values_of(stamped.transform.translation, stamped.transform.rotation)
        link.add(stamp_ns(stamped), arrived_ns, values)

    def _lineage(self, frame: str) -> list[str]:
        frames = [frame]
        while frames[-1] in self._links and self._links[frames[-1]].parent not in frames:
            frames.append(self._links[frames[-1]].parent)
        return frames

    def connected(self, first: str, second: str) -> bool:
        """Whether a chain of transforms joins two frames."""
        return self._lineage(first)[-1] == self._lineage(second)[-1]

    def tree_of(self, frame: str) -> list[str]:
        """The frames that transforms join to `frame`, with the root first."""
        root = self._lineage(frame)[-1]
        return [root, *(name for name in self._links if self._lineage(name)[-1] == root)]

    def is_fixed(self, frame: str) -> bool:
        """Whether only static transforms lie between `frame` and its root."""
        return all(self._links[name].static for name in self._lineage(frame)[:-1])

    def between(self, target: str, source: str, when: Instant | None = None) -> Pose:
        """`target_from_source` at one instant; by default, the latest."""
        if not self.connected(target, source):
            known = ", ".join(sorted({*self.parents, *self.parents.values()})) or "none"
            raise RecordingError(
                f"no transform from {source!r} to {target!r} (frames in TF: {known}); record "
                "/tf_static too, or give --extrinsic (for range_topic, range_extrinsic)"
            )
        ups, downs = self._lineage(source), self._lineage(target)
        pose = np.eye(4)
        for frame in (frame for frame in ups if frame not in downs):
            pose = self._links[frame].at(when) @ pose
        for frame in (frame for frame in reversed(downs) if frame not in ups):
            pose = np.linalg.inv(self._links[frame].at(when)) @ pose
        return pose

    def locate(self, target: str, frame: str, when: Instant) -> Pose | None:
        """`target_from_frame`, by way of odometry if TF alone does not join them; else None."""
        if self.connected(target, frame):
            return self.between(target, frame, when)
        world = self._odometry[1].parent if self._odometry else ""
        odometry = self.odometry(frame, when) if self.connected(target, world) else None
        if not (odometry and odometry.mounted):
            return None
        return self.between(target, world, when) @ odometry.pose

    def odometry(self, frame: str, when: Instant) -> Odometry | None:
        """Where `frame` was, or failing that the robot; None if nothing tells how either moves."""
        body, track = self._odometry or ("", None)
        body = body or (self._root_link(frame, track) if track else "")
        if track and body and self.connected(body, frame):
            return Odometry(track.at(when) @ self.between(body, frame, when))
        # By REP 105 odom is continuous, while map jumps.
        lineage = self._lineage(frame)
        world = next((name for name in lineage if "odom" in name), lineage[-1])
        moves = any(not self._links[name].static for name in lineage[: lineage.index(world)])
        if moves and ("odom" in world or not track):
            return Odometry(self.between(world, frame, when))
        tracks = [one for one in self._links.values() if "odom" in one.parent and not one.static]
        track = track or (tracks[0] if len(tracks) == 1 else None)
        return Odometry(track.at(when), mounted=False) if track else None

    def _root_link(self, frame: str, track: _Link) -> str:
        """What odometry that names no child frame must be the pose of; empty if TF has none."""
        lineage = self._lineage(frame)
        links = lineage[: lineage.index(track.parent)] if track.parent in lineage else lineage
        if len(links) < 2:
            return ""
        self.notes(f"{track.topic} has no child_frame_id, and is taken as the pose of {links[-1]}")
        return links[-1]

    def motion(self, frame: str, now: Instant, then: Instant) -> Pose:
        """`frame` now from `frame` then; the identity if nothing tells how it moved."""
        if now == then:
            return np.eye(4)
        later, earlier = self.odometry(frame, now), self.odometry(frame, then)
        if not (later and earlier and later.mounted):
            return np.eye(4)
        _check_step(step := relative(later.pose, earlier.pose), now.ns - then.ns)
        return step
