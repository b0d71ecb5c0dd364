"""The floor under each measuring bag's camera, as a robot would know it."""

from pathlib import Path

import numpy as np

from adaptive_depth_ros.evaluation.scan_scores import true_points
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.ground import LEVEL, Ground, Mount
from adaptive_depth_ros.geometry.planes import level_plane, scattered_points
from adaptive_depth_ros.geometry.poses import moved
from benchmarks.data import load

CAR_HEIGHTS_M = {"kitti": 1.65, "argoverse": 1.66}
_MOST_TILT_RAD, _BIN_M, _LEAST_FLOOR_SHARE = 0.9, 0.04, 0.004


def ground_in_odom(frames: list[Frame]) -> Ground:
    """The usual normal of the truth's level planes, and the lowest level that has many points."""
    downs, clouds_m = [], []
    for frame in frames[::3]:
        if frame.odometry and frame.truth_m is not None:
            points_m, pose = true_points(frame.truth_m, frame.camera), frame.odometry.pose
            clouds_m.append(moved(pose, points_m[::7]))
            if plane := level_plane(scattered_points(points_m, LEVEL), LEVEL, _MOST_TILT_RAD):
                downs.append(pose[:3, :3] @ plane.ground.down)
    down = np.asarray(np.median(downs, 0), np.float32)
    down /= np.linalg.norm(down)
    levels_m = np.concatenate(clouds_m) @ down
    counts, edges_m = np.histogram(levels_m, np.arange(levels_m.min(), levels_m.max(), _BIN_M))
    lowest = np.flatnonzero(counts > _LEAST_FLOOR_SHARE * len(levels_m))[-1]
    peak = lowest - int(counts[lowest : lowest - 6 : -1].argmax())
    return Ground(down, float(edges_m[peak] + _BIN_M / 2))


def mounted(bag: Path) -> list[tuple[Frame, Mount]]:
    """Each frame as recorded, with its floor. A handheld bag's comes from its place's start."""
    place, frames = bag.name.partition("_")[0], load(bag, odometry=True).frames
    if height_m := CAR_HEIGHTS_M.get(place):
        return [(frame, Mount(frame.mount.down, height_m)) for frame in frames]
    down, level_m = ground_in_odom(load(bag.with_name(f"{place}_learn"), odometry=True).frames)
    poses = [(frame, frame.odometry.pose) for frame in frames if frame.odometry]
    return [
        (
            frame,
            Mount((down @ pose[:3, :3]).astype(np.float32), float(level_m - down @ pose[:3, 3])),
        )
        for frame, pose in poses
    ]
