"""What a camera on its side or upside down costs, and how often the warning comes without TF."""

from dataclasses import replace

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.frame import Frame
from benchmarks.corruptions import turned
from benchmarks.data import FAMILIAR, UNSEEN, DataFolder, MeasuringSet, load, measure


def _is_warned_of(estimator: DepthEstimator, frame: Frame) -> bool:
    (check := PictureCheck(estimator)).look(frame)
    return bool(check.problem)


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Each frame stands alone, as the first of a stream."""
    estimator, rows = DepthEstimator(settings), []
    for name in (*FAMILIAR, *UNSEEN):
        upright, cells = load(data / name).thinned(), []
        for turns in (0, 1, 2):
            sent = turned(upright, turns).frames
            silent, told = (
                measure(estimator, MeasuringSet([replace(frame, turns=known) for frame in sent]))[0]
                for known in (None, turns)
            )
            warned = np.mean([_is_warned_of(estimator, frame) for frame in sent])
            cells.append(f"{silent['abs_rel']:.3f}, {told['abs_rel']:.3f}, {warned:.0%}")
        rows.append((name, *cells))
    print_table(("as sent, righted, warned", "upright", "on its side", "upside down"), rows)


if __name__ == "__main__":
    typer.run(main)
