"""Score scans against true points. docs/evaluation.md defines each figure."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.evaluation.scoring import TOO_FAR_RATIO
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden
from adaptive_depth_ros.geometry.ground import Ground, Mount, picture_down
from adaptive_depth_ros.geometry.planes import ANY_TILT_RAD, level_plane, scattered_points
from adaptive_depth_ros.geometry.poses import body_from_optical, moved
from adaptive_depth_ros.obstacles.beams import Scan
from adaptive_depth_ros.obstacles.surroundings import Obstacles, Place, Surroundings
from adaptive_depth_ros.settings import OutputSettings

_LOW_M, _ROAD_LOW_M, _HIGH_M = 0.15, 0.5, 1.8
_INDOOR_RANGE_M = 10.0
"""A scan that is to reach no farther is scored by the indoor rule."""
_SCORED_SHARE = 0.75
_MOST_SIDE, _SPARSE_BELOW = 320, 0.3
_WHOLES = {"missed": "true", "unknown": "true", "false": "empty"}


class Judged(NamedTuple):
    """A scan, and the verdicts on its beams."""

    scan: Scan
    true_m: Floats
    """The range of each beam's true obstacle; NaN if it has none."""
    missed: Hidden
    unknown: Hidden
    empty: Hidden
    false: Hidden

    @property
    def counts(self) -> Counter[str]:
        """Of the beams of each kind."""
        kinds = {name: getattr(self, name) for name in (*_WHOLES, "empty")}
        kinds["true"] = np.isfinite(self.true_m)
        return Counter({name: int(beams.sum()) for name, beams in kinds.items()})


def shares(counts: Counter[str]) -> dict[str, float]:
    """The figures of summed `Judged.counts`. One that no beam could have is left out."""
    found = {
        f"scan_{kind}": counts[kind] / counts[of] for kind, of in _WHOLES.items() if counts[of]
    }
    return found | {f"scan_{of}_beams": counts[of] for of in _WHOLES.values() if found}


def true_points(truth_m: Floats, camera: Camera) -> Floats:
    """In the optical frame, (N, 3). A dense truth is thinned."""
    is_dense = np.isfinite(truth_m).mean() > _SPARSE_BELOW
    stride = -(-max(truth_m.shape) // _MOST_SIDE) if is_dense else 1
    lens = camera.resized(*truth_m.shape[::-1])
    y, x = (stride * n for n in np.nonzero(np.isfinite(truth_m[::stride, ::stride])))
    rays = np.stack([(x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy, np.ones(len(x))], 1)
    return (rays * truth_m[y, x, None]).astype(np.float32)


def true_floor(points_m: Floats, mount: Mount, turns: int) -> Ground | None:
    """The mount's; else a level plane in the truth, at the camera's height if that is known."""
    if mount.ground:
        return mount.ground
    down = picture_down(turns)
    plane = level_plane(scattered_points(points_m, down), down, ANY_TILT_RAD)
    if plane is None or (plane.overhangs and not mount.height_m):
        return None
    return plane.ground._replace(height_m=mount.height_m or plane.ground.height_m)


def judge_scan(obstacles: Obstacles, truths: dict[str, NDArray]) -> Judged:
    """`truths` has, for some cameras, x, y and z in the optical frame and the height, (N, 4)."""
    scan, range_m = obstacles.scan(), obstacles.range_m
    placed = [(one, truths[name]) for name, one in obstacles.sectors.items() if name in truths]
    points_m = np.concatenate([moved(one.scan_from_optical, true[:, :3]) for one, true in placed])
    heights_m = np.concatenate([true[:, 3] for _, true in placed])
    beams, ranges_m, inside = scan.fan.beams(points_m, placed[0][0].scan_from_level[:3, 2])

    count, scored_m = scan.fan.size, _SCORED_SHARE * range_m
    low_m = _LOW_M if range_m <= _INDOOR_RANGE_M else _ROAD_LOW_M
    blocks = inside & (heights_m > low_m) & (heights_m < _HIGH_M) & (ranges_m < scored_m)
    order = np.lexsort((ranges_m[blocks], beams[blocks]))
    counts, true_m = np.bincount(beams[blocks], minlength=count), np.full(count, np.nan, np.float32)
    true_m[counts >= 2] = ranges_m[blocks][order][(counts.cumsum() - counts)[counts >= 2] + 1]
    measured, holding = (
        np.bincount(beams[where], minlength=count) > 0
        for where in (inside, inside & (heights_m > _LOW_M) & (ranges_m < range_m))
    )
    # A beam that the sensor did not measure may hold anything.
    empty = measured & ~holding
    missed, unknown = scan.ranges_m > TOO_FAR_RATIO * true_m, np.isnan(scan.ranges_m) & (true_m > 0)
    return Judged(scan, true_m, missed, unknown, empty, empty & (scan.ranges_m < scored_m))


class ScanJudge:
    """Follows one configuration's cameras."""

    def __init__(self, cameras: Iterable[str], rig_settings: OutputSettings) -> None:
        self._rig_settings = rig_settings
        self._surroundings, self._truths = Surroundings(cameras), dict[str, NDArray]()

    def __call__(
        self,
        name: str,
        frame: Frame,
        depth: Depth,
        places: tuple[Place, Place] | None,
        settings: OutputSettings,
    ) -> tuple[Judged | None, Judged | None]:
        """The camera's own scan, and the rig's if it is due. `places` are their frames, by TF."""
        sight = self._surroundings.see(name, frame, depth, settings)
        self._truths.pop(name, None)
        if frame.truth_m is not None and frame.metric:
            points_m = true_points(frame.truth_m, depth.camera)
            if floor := true_floor(points_m, depth.mount, frame.turns or 0):
                self._truths[name] = np.c_[points_m, floor.height_m - points_m @ floor.down]
        pose = places[0].pose if places else None
        own = sight.within("", body_from_optical(frame.turns or 0) if pose is None else pose)
        base = places[1] if places and name else None
        merged = base and self._surroundings.merge(sight, base, self._rig_settings)
        return self._judged(own), self._judged(merged)

    def _judged(self, obstacles: Obstacles | None) -> Judged | None:
        if obstacles and self._truths.keys() & obstacles.sectors.keys():
            return judge_scan(obstacles, self._truths)
        return None
