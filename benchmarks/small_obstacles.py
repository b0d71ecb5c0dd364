"""Boxes, poles and drops in the scan, on rendered scenes that no weights trained on."""

from collections import Counter
from dataclasses import replace
from itertools import count, islice

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.scan_scores import judge_scan, true_points
from adaptive_depth_ros.evaluation.scoring import TOO_FAR_RATIO
from adaptive_depth_ros.geometry.camera import Floats, Hidden
from adaptive_depth_ros.geometry.poses import body_from_optical, moved
from adaptive_depth_ros.networks.remembering import Remembering
from adaptive_depth_ros.obstacles.surroundings import Surroundings
from adaptive_depth_ros.settings import OutputSettings
from benchmarks.accuracy import UNTRAINED_SEEDS
from references.approaches import DROP_AT_M, Approach, add_box_and_pole, add_drop, approach

_BODY, _LANE_RAD = body_from_optical(0), 0.2
_BARE_M, _PHANTOM_SHARE = 0.03, 0.5


def _outcomes(estimator: DepthEstimator, one: Approach, *, moves: bool) -> dict[str, Hidden]:
    """For each kind of failure, a flag for each chance of it, in the last frame."""
    estimator.reset()
    around = Surroundings([""])
    for frame in one.frames if moves else [replace(one.frames[-1], odometry=None)]:
        sight = around.see(
            "", frame, estimator.of(frame, stream=True, floor=True), OutputSettings()
        )
    down, height_m = np.asarray(frame.mount.down), frame.mount.height_m
    truth_m, up = np.asarray(frame.truth_m), -_BODY[:3, :3] @ down
    points_m = true_points(truth_m, frame.camera)
    heights_m = height_m - points_m @ down
    judged = judge_scan(sight.within("", _BODY), {"": np.c_[points_m, heights_m]})
    fan, ranges_m = judged.scan.fan, judged.scan.ranges_m

    def nearest_m(some_m: Floats) -> np.ndarray:
        beams, away_m, inside = fan.beams(moved(_BODY, some_m), up)
        np.minimum.at(least_m := np.full(fan.size, np.inf), beams[inside], away_m[inside])
        return least_m

    def is_found(true_m: np.ndarray) -> Hidden:
        return np.asarray(ranges_m <= TOO_FAR_RATIO * true_m)[np.isfinite(true_m)]

    real_m = nearest_m(points_m[heights_m > _BARE_M])
    if len(one.planted) == 1:
        edge_m = DROP_AT_M / np.cos(fan.angles_rad) / up[2]
        is_open = (abs(fan.angles_rad) < _LANE_RAD) & (real_m > TOO_FAR_RATIO * edge_m)
        found = is_found(np.where(is_open, edge_m, np.inf))
        return {"drops": np.array([found.mean() < 0.5] if len(found) else [], bool)}
    box_m, pole_m = (
        nearest_m(true_points(np.where(where, truth_m, np.nan), frame.camera))
        for where in one.planted
    )
    beside_m = np.lib.stride_tricks.sliding_window_view(np.pad(real_m, 2, "edge"), 5).min(1)
    return {
        "boxes": np.array([not is_found(box_m).any()]),
        "poles": np.array([not is_found(pole_m).any()]),
        "false": judged.false[judged.empty & np.isinf(box_m)],
        "on bare floor": ranges_m < _PHANTOM_SHARE * beside_m.clip(max=7.5),
    }


@with_settings
def main(scenes: int = 40, *, settings: Settings) -> None:
    """Four rooms to each street. Camera only, the last frame stands alone."""
    estimator, rows = DepthEstimator(settings), []
    network, kinds = estimator.network, ("boxes", "poles", "drops", "false", "on bare floor")
    for mount_m in (0.3, 0.8):
        failed, chances = Counter[tuple[bool, str]](), Counter[tuple[bool, str]]()
        for plant in (add_box_and_pole, add_drop):
            seeds = (seed for seed in count(UNTRAINED_SEEDS.start) if seed % 2 or seed % 8 == 0)
            for one in islice(filter(None, (approach(s, mount_m, plant) for s in seeds)), scenes):
                estimator.network = Remembering(network)
                for moves in (True, False):
                    for kind, flags in _outcomes(estimator, one, moves=moves).items():
                        failed[moves, kind] += int(flags.sum())
                        chances[moves, kind] += len(flags)
        for moves in (True, False):
            figures = (f"{failed[moves, kind]} of {chances[moves, kind]}" for kind in kinds)
            rows.append((mount_m, "odometry" if moves else "camera only", *figures))
    print_table(("mount (m)", "", *(f"missed {kind}" for kind in kinds[:3]), *kinds[3:]), rows)


if __name__ == "__main__":
    typer.run(main)
