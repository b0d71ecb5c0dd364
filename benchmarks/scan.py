"""False marks and missed boxes in depth/scan, on rendered scenes that no weights trained on."""

from functools import partial
from typing import NamedTuple

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.anchors.floor import fit_ground
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.obstacles import scan_of
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.settings import OutputSettings
from benchmarks.accuracy import UNTRAINED_SEEDS

BOX_M = 0.15
_MARKED_WITHIN_M = 4.0
"""As in config/nav2_costmap.yaml."""
_TOLERANCE = 1.4


class Trial(NamedTuple):
    """A scene with a box, its true scan, and the beams that end on the box."""

    frame: Frame
    true_m: Floats
    on_box: np.ndarray


def _add_box(scene: Scene, ahead_m: float) -> None:
    scene.add((scene.between(-0.2, 0.2) * ahead_m, ahead_m, 0), (BOX_M,) * 3, scene.material())


def trial(seed: int, mount_m: float, ahead_m: float) -> Trial | None:
    """None if the box or the floor is out of sight."""
    frames = [render(seed, mount_m), render(seed, mount_m, partial(_add_box, ahead_m=ahead_m))]
    bare_m, boxed_m = (np.nan_to_num(np.asarray(f.truth_m), nan=np.inf) for f in frames)
    if not (ground := fit_ground(bare_m, frames[0].camera)):
        return None
    without_m, true_m = (
        scan_of(one_m, frames[0].camera, ground, OutputSettings.scan_top, 80).ranges_m
        for one_m in (bare_m, boxed_m)
    )
    on_box = true_m * _TOLERANCE < without_m
    return Trial(frames[1], true_m, on_box) if on_box.any() else None


def judge(one: Trial, depth_m: Floats) -> tuple[float, bool]:
    """The share of beams that mark free floor, and whether the box is missed."""
    camera, limits = one.frame.camera, (OutputSettings.scan_top, OutputSettings.scan_range)
    ranges_m = scan_of(depth_m, camera, fit_ground(depth_m, camera), *limits).ranges_m
    beside = np.lib.stride_tricks.sliding_window_view(np.pad(one.true_m, 2, "edge"), 5)
    false = (ranges_m < _MARKED_WITHIN_M) & (ranges_m * _TOLERANCE < np.fmin.reduce(beside, 1))
    return float(false.mean()), not (ranges_m < one.true_m * _TOLERANCE)[one.on_box].any()


@with_settings
def main(*, settings: Settings) -> None:
    """Each scene is one frame, with no earlier floor to fall back on."""
    estimator, rows = DepthEstimator(settings), []
    for mount_m, ahead_m in ((0.3, 1.0), (0.3, 2.0), (0.8, 2.0), (0.8, 3.0)):
        trials = [t for seed in UNTRAINED_SEEDS[:60] if (t := trial(seed, mount_m, ahead_m))]
        results = [judge(t, estimator(t.frame.image, t.frame.camera).metres) for t in trials]
        rows.append((mount_m, ahead_m, len(trials), *(f"{x:.1%}" for x in np.mean(results, 0))))
    print_table(("mount (m)", "box at (m)", "scenes", "false marks", "missed boxes"), rows)


if __name__ == "__main__":
    typer.run(main)
