"""What is said of the view behind a cover, and what is lost where there is none."""

from collections import Counter
from dataclasses import replace
from itertools import cycle, product

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.replay import estimate
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.geometry.poses import body_from_optical
from adaptive_depth_ros.obstacles.surroundings import Surroundings
from adaptive_depth_ros.settings import OutputSettings
from benchmarks.data import DataFolder, load_all
from benchmarks.mounts import mounted
from references.covers import KINDS, THIRDS, covered

_RANGES_M = {"kitti_0005": 20, "argoverse_test": 20, "kitchen_test": 5}
_NEAR_M = 1.0
"""A mark within this takes the cover for the obstacle that it is. Any other is far."""


def _behind(
    estimator: DepthEstimator, frame: Frame, range_m: float, kind: str, third: str, soft: bool
) -> Counter[str]:
    image, where = covered(frame.image, kind, third, soft=soft)
    frame = replace(frame, image=image, odometry=None)
    depth = estimate(estimator, frame, Counter(), stream=False, floor=True)
    sight = Surroundings([""]).see("", frame, depth, OutputSettings(scan_range=range_m))
    scan, lens = sight.within("", body_from_optical(0)).scan(), frame.camera
    columns = np.rint(lens.cx - lens.fx * np.tan(scan.fan.angles_rad)).astype(int)
    ranges_m = scan.ranges_m[where.any(0)[columns] & (third != "top")]
    return Counter(
        beams=len(ranges_m),
        clear=int((ranges_m > _NEAR_M).sum()),
        pixels=int(where.sum()),
        deep=int((~np.isnan(depth.metres[where])).sum()),
        frames=1,
        unnoticed=depth.covered is None,
    )


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Each cover lies over each third, hard-edged and soft by turns, on frames of three bags."""
    estimator, counts = DepthEstimator(settings), {kind: Counter[str]() for kind in KINDS}
    for name, range_m in _RANGES_M.items():
        frames = cycle(mounted(data / "bags" / name)[::3])
        for number, (kind, third) in enumerate(product(KINDS, THIRDS)):
            frame, floor = next(frames)
            frame = replace(frame, mount=floor)
            counts[kind] += _behind(estimator, frame, range_m, kind, third, number % 2 == 1)
    counts["all"] = sum(counts.values(), Counter())
    pairs = (("clear", "beams"), ("deep", "pixels"), ("unnoticed", "frames"))
    print_table(
        ("cover", "beams clear or far", "pixels with depth", "frames unnoticed"),
        [(kind, *(f"{one[a] / one[b]:.1%}" for a, b in pairs)) for kind, one in counts.items()],
    )
    rows = []
    for name, measuring in load_all(data).items():
        lost, points, flagged = 0, 0, 0
        for frame in measuring.frames:
            known = np.isfinite(np.asarray(frame.truth_m, np.float32))
            if known.ndim and (hidden := estimator.covers(frame.image)) is not None:
                lost += int(known[resize_nearest(hidden, *known.shape[::-1])].sum())
                flagged += 1
            points += int(known.sum())
        rows.append((name, f"{lost / points:.2%}", f"{flagged} of {len(measuring.frames)}"))
    print_table(("clean set", "true points lost", "frames"), rows)


if __name__ == "__main__":
    typer.run(main)
