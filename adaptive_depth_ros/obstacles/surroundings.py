"""The obstacles around a robot, from one camera or several."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.ground import Mount, picture_down
from adaptive_depth_ros.geometry.poses import Pose, is_jump, relative, translation
from adaptive_depth_ros.obstacles.beams import Fan, Placed, Scan, scan_of
from adaptive_depth_ros.obstacles.memory import Memory
from adaptive_depth_ros.obstacles.sector import Sector, sector_of
from adaptive_depth_ros.settings import OutputSettings

_NO_FLOOR = (
    "no floor has been seen, so the scan marks everything; give TF a base_footprint, "
    "or set camera_height"
)


class Place(NamedTuple):
    """A frame, and the pose of a camera's lens in it; or why there is none."""

    frame_id: str
    pose: Pose | None
    problem: str = ""


class Obstacles(NamedTuple):
    """Each camera's sector, in one frame and at one time."""

    frame_id: str
    stamp_ns: int
    sectors: dict[str, Placed]
    fan: Fan
    range_m: float

    def scan(self) -> Scan:
        """As beams."""
        return scan_of(list(self.sectors.values()), self.fan, self.range_m)

    def points(self) -> Floats:
        """Every mark in range, (N, 3), also those that lie behind unknown floor."""
        parts = [
            one.marks_m[np.hypot(*one.sector.marks_m[:, :2].T) < self.range_m]
            for one in self.sectors.values()
        ]
        return np.concatenate([np.zeros((0, 3)), *parts], dtype=np.float32)


class Sight(NamedTuple):
    """What one camera saw last."""

    name: str
    frame: Frame
    sector: Sector
    range_m: float
    problem: str

    @property
    def pose(self) -> Pose | None:
        """Of the lens, by odometry."""
        pose, mounted = self.frame.odometry or (None, False)
        return pose if mounted and pose is not None and np.isfinite(pose).all() else None

    def within(self, frame_id: str, pose: Pose) -> Obstacles:
        """In a frame in which the lens has this `pose`."""
        placed = Placed(self.sector, pose @ self.sector.optical_from_level)
        fan = Fan.of(self.frame.camera, pose)
        return Obstacles(frame_id, self.frame.stamp_ns, {self.name: placed}, fan, self.range_m)

    def in_own_frame(self) -> Obstacles:
        """In the image's."""
        return self.within(self.frame.frame_id, translation(self.frame.camera.centre_m))


def _carried(sight: Sight, base: Pose, newest: Sight, newest_base: Pose) -> Pose | None:
    """A lens then, in the base frame now; None across a jump. Without odometry, nothing moves."""
    if sight.pose is None or newest.pose is None:
        return base
    pose = newest_base @ relative(newest.pose, sight.pose)
    duration_ns = newest.frame.logged_ns - sight.frame.logged_ns
    return None if is_jump(relative(base, pose), duration_ns) else pose


class Surroundings:
    """Each camera's thread may call any method."""

    def __init__(self, cameras: Iterable[str]) -> None:
        self._awaited, self._lock = set(cameras), threading.Lock()
        self._memories: dict[str, Memory] = {}
        self._latest: dict[str, tuple[Sight, Pose]] = {}
        self._unmerged: set[str] = set()

    def see(self, name: str, frame: Frame, depth: Depth, settings: OutputSettings) -> Sight:
        """Take in a frame, whose depth was estimated with its floor."""
        if depth.mount.down is None:
            upright = Mount(picture_down(frame.turns or 0), depth.mount.height_m, is_firm=False)
            depth = replace(depth, mount=upright)
        problem = _NO_FLOOR if not depth.floor and np.isfinite(depth.metres).any() else ""
        sector = sector_of(depth, settings.scan_top)
        sight = Sight(name, frame, sector, settings.scan_range, problem)
        if sight.pose is None or not depth.floor:
            return sight
        memory = self._memories.setdefault(name, Memory())
        odom_from_level = sight.pose @ sector.optical_from_level
        return sight._replace(sector=memory(sector, odom_from_level, frame.stamp_ns))

    def merge(self, sight: Sight, base: Place, settings: OutputSettings) -> Obstacles | None:
        """Once each live camera has had its turn: all of them, at the time of the newest."""
        with self._lock:
            if base.pose is None:
                self._latest.pop(sight.name, None)
                return None
            self._latest[sight.name] = (sight, base.pose)
            is_repeat = sight.name in self._unmerged
            self._unmerged.add(sight.name)
            if not (is_repeat or self._unmerged >= self._awaited):
                return None
            live = {
                name: (one, pose)
                for name, (one, pose) in self._latest.items()
                if abs(one.frame.logged_ns - sight.frame.logged_ns) <= settings.rig_timeout * 1e9
            }
            self._latest, self._awaited, self._unmerged = dict(live), set(live), set()
        newest = max(live.values(), key=lambda one: one[0].frame.logged_ns)
        sectors = {
            name: Placed(one.sector, now @ one.sector.optical_from_level)
            for name, (one, pose) in live.items()
            if (now := _carried(one, pose, *newest)) is not None
        }
        stamp_ns = newest[0].frame.stamp_ns
        return Obstacles(base.frame_id, stamp_ns, sectors, Fan.around(), settings.scan_range)

    def lose(self, name: str) -> None:
        """A camera's frame gave no depth, so its sector is unknown until its next."""
        with self._lock:
            self._latest.pop(name, None)

    def reset(self) -> None:
        """Forget all that was seen."""
        with self._lock:
            self._memories, self._latest = {}, {}
