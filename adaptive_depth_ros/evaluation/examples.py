"""One frame of a report: its depth beside the truth, and its scan from above."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_depth_ros.evaluation.previews import colour_depth, colour_error, with_points
from adaptive_depth_ros.evaluation.scan_scores import Judged
from adaptive_depth_ros.evaluation.sheet import (
    add_depth_scale,
    add_error_scale,
    colour_truth,
    common_range_m,
)
from adaptive_depth_ros.evaluation.tally import Example
from adaptive_depth_ros.geometry.pictures import shrink

_PICTURE_WIDTH = 480


def _from_above(axes: Axes, judged: Judged) -> None:
    """Ahead is up."""
    scan, ranges_m = judged.scan, judged.scan.ranges_m
    ways = np.stack([-np.sin(scan.fan.angles_rad), np.cos(scan.fan.angles_rad)])

    def beams(where: np.ndarray, start_m: float, colour: str, label: str) -> None:
        ends_m = np.fmin(ranges_m, scan.reach_m)[where]
        spans_m = np.stack([np.minimum(start_m, ends_m), ends_m, np.nan * ends_m], 1)
        x, y = (ways[:, where, None] * spans_m).reshape(2, -1)
        axes.plot(x, y, color=colour, linewidth=1.2, label=label)

    beams(~np.isnan(ranges_m), scan.blind_m, "#bfe3c0", "seen free")
    beams(np.isnan(ranges_m), 0, "#d5d5d5", "unknown")
    marked = np.isfinite(ranges_m) & ~judged.false
    for where, at_m, style, colour, label in (
        (~judged.missed, judged.true_m, ".", "black", "truth"),
        (marked, ranges_m, ".", "tab:blue", "mark"),
        (judged.missed, judged.true_m, "x", "tab:red", "missed"),
        (judged.false, ranges_m, "+", "tab:orange", "false"),
    ):
        axes.plot(*(ways[:, where] * at_m[where]), style, color=colour, markersize=4, label=label)
    axes.plot(0, 0, "k^")
    axes.set(title="scan from above (m)", aspect="equal", adjustable="datalim")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3, frameon=False, fontsize=8)


def draw_scan(judged: Judged) -> Figure:
    """One scan on its own."""
    _from_above((figure := Figure((5, 5), layout="constrained")).subplots(), judged)
    return figure


def draw_example(example: Example) -> Figure:
    """Depth and truth share one colour scale."""
    depth, truth_m = example.depth, example.truth_m
    range_m, camera = common_range_m([depth.metres, truth_m]), depth.camera
    pictures = {
        "image": with_points(depth.image, depth.corners),
        "error": colour_error(depth.metres, truth_m),
        "depth": colour_depth(depth.metres, range_m),
        "truth": colour_truth(truth_m, camera, range_m),
    }
    figure = Figure((11, np.clip(6.6 / camera.aspect, 2.8, 6) + 0.7), layout="constrained")
    layout = [["image", "error", "scan"], ["depth", "truth", "scan"]]
    panels = figure.subplot_mosaic([row[: 2 + bool(example.judged)] for row in layout])  # type: ignore[misc]
    size = (_PICTURE_WIDTH, max(_PICTURE_WIDTH * camera.height // camera.width, 1))
    for name, picture in pictures.items():
        panels[name].imshow(shrink(picture, *size))
        panels[name].set_title(name)
        panels[name].set_axis_off()
    add_error_scale(figure, [panels["error"]])
    add_depth_scale(figure, [panels["truth"]], range_m)
    if example.judged:
        _from_above(panels["scan"], example.judged)
    return figure
