"""The scan against the truth of the measuring bags, and what a known floor does to their depth."""

from collections import Counter
from dataclasses import replace

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.metrics import average, score
from adaptive_depth_ros.evaluation.replay import estimate
from adaptive_depth_ros.evaluation.scan_scores import judge_scan, shares, true_points
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.poses import body_from_optical
from adaptive_depth_ros.networks.remembering import Remembering
from adaptive_depth_ros.obstacles.surroundings import Surroundings
from adaptive_depth_ros.settings import OutputSettings
from benchmarks.data import DataFolder
from benchmarks.mounts import CAR_HEIGHTS_M, mounted

BAGS = (
    "kitti_0005",
    *(f"{place}_{part}" for place in ("argoverse", "kitchen", "tum") for part in ("test", "learn")),
)
KNOWN = {
    "odometry, mount": (True, "mount"),
    "odometry, height": (True, "height"),
    "odometry": (True, ""),
    "mount": (False, "mount"),
    "height": (False, "height"),
    "nothing": (False, ""),
}


def drive(
    estimator: DepthEstimator,
    frames: list[tuple[Frame, Mount]],
    range_m: float,
    moves: bool,
    known: str,
) -> dict[str, float]:
    """The truth always lies over the mount's floor, whatever the estimator is told."""
    height_m = float(np.median([mount.height_m for _, mount in frames]))
    mine = DepthEstimator(sharing=estimator, camera_height=height_m * (known == "height"))
    around, beams, scores = Surroundings([""]), Counter[str](), []
    for frame, mount in frames:
        floor, told = mount.ground, replace(frame, odometry=frame.odometry if moves else None)
        told = replace(told, mount=mount) if known == "mount" else told
        depth = estimate(mine, told, Counter(), stream=True, floor=True)
        sight = around.see("", told, depth, OutputSettings(scan_range=range_m))
        if floor and frame.truth_m is not None:
            points_m = true_points(frame.truth_m, frame.camera)
            truth = np.c_[points_m, floor.height_m - points_m @ floor.down]
            beams += judge_scan(sight.within("", body_from_optical(0)), {"": truth}).counts
            scores.append(score(depth.metres, frame.truth_m))
    return shares(beams) | average(scores)


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Roads are scanned to 20 m, and rooms to 5 m."""
    rows = []
    for name in BAGS:
        estimator, frames = DepthEstimator(settings), mounted(data / "bags" / name)
        estimator.network = Remembering(estimator.network)
        range_m = 20 if name.partition("_")[0] in CAR_HEIGHTS_M else 5
        for label, given in KNOWN.items():
            found = drive(estimator, frames, range_m, *given)
            figures = (found.get(f"scan_{kind}") for kind in ("missed", "unknown", "false"))
            counts = (found[f"scan_{kind}_beams"] for kind in ("true", "empty"))
            shown = ("" if one is None else f"{one:.1%}" for one in figures)
            rows.append((name, label, *shown, *counts, f"{found['abs_rel']:.4f}"))
    headings = ("missed", "unknown", "false", "true beams", "empty beams", "AbsRel")
    print_table(("bag", "known", *headings), rows)


if __name__ == "__main__":
    typer.run(main)
