"""A relative checkpoint under each anchor, with no learned domain; and its runtimes."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.metrics import scored_pixels, without_anchors
from adaptive_depth_ros.evaluation.replay import REFUSED, estimate
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.pretraining.rendering.drives import with_cheap_odometry
from benchmarks.anchors import KITTI_HEIGHT_M
from benchmarks.data import STREAMS, DataFolder, load
from benchmarks.streams import Streams
from benchmarks.timing import SIZES, print_times
from references.scenes import motorcycle_at

_FRAMES = 50


def _cell(streams: Streams, frames: list[Frame], **changes: Any) -> str:
    estimator, found = streams.start(method="dssp", **changes), []
    for frame in frames:
        depth = estimate(estimator, frame, Counter(), stream=True)
        if depth.domain != REFUSED and frame.truth_m is not None:
            truth_m = without_anchors(frame.truth_m, depth.anchors)
            scored, predicted, true = scored_pixels(depth.metres, truth_m)
            found.append(
                [np.mean(abs(predicted / true - 1)), np.nanmean(depth.uncertainty[scored])]
            )
    if not found:
        return "no depth"
    error, stated = np.mean(found, 0)
    return f"{error:.3f}, {len(found) / len(frames):.0%}, {stated / error:.2f}"


@with_settings
def main(data: DataFolder, timed: bool = True, *, settings: Settings) -> None:
    """Give the checkpoint as --model, and an empty --bank."""
    if timed:
        frame, runtimes = motorcycle_at(*SIZES[0]), ("auto", "torch")
        estimators = [DepthEstimator(settings, runtime=one) for one in runtimes]
        query = (frame.image, frame.camera, estimators[0].catalogue.base, settings.quality)
        print_times({one.network.name: partial(one.network, *query) for one in estimators}, 5)
    streams, rows = Streams(settings), []
    for name in STREAMS:
        frames = [one for one in load(data / name, odometry=True).frames if one.has_truth][:_FRAMES]
        ranged = [replace(one, range_m=one.truth_m) for one in frames]
        is_car = "kitti" in name or "argoverse" in name
        cells = (
            _cell(streams, list(with_cheap_odometry(frames, 0))),
            _cell(streams, ranged, motion="off", range_topic="truth", range_points=64),
            _cell(streams, frames, motion="off", camera_height=KITTI_HEIGHT_M) if is_car else "",
        )
        rows.append((name, *cells))
    headings = ("cheap odometry", "64 range points", "camera_height")
    print_table(("AbsRel, frames with depth, stated over observed", *headings), rows)


if __name__ == "__main__":
    typer.run(main)
