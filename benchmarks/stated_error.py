"""The stated error over the observed one: in bad pictures, and with each kind of anchor."""

from dataclasses import replace

import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.recordings.motorcycle import motorcycle
from benchmarks.anchors import KITTI_HEIGHT_M, POINTS
from benchmarks.corruptions import OPTICAL, corrupted, turned
from benchmarks.data import ROADS, STREAMS, DataFolder, MeasuringSet, load, load_all, measure


def _ratio(estimator: DepthEstimator, data: MeasuringSet) -> str:
    mean = measure(estimator, data)[0]
    return f"{mean['stated'] / mean['abs_rel']:.2f} of {mean['abs_rel']:.2f}"


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Each cell has the ratio, and the observed AbsRel."""
    estimator, rows = DepthEstimator(settings), []
    anchored = DepthEstimator(sharing=estimator, range_topic="truth", range_points=POINTS)
    for name, whole in (load_all(data) | {"motorcycle": MeasuringSet([motorcycle()])}).items():
        few = whole.thinned()
        faulty = [*(corrupted(few, kind) for kind in OPTICAL), turned(few, 1), turned(few, 2)]
        ranged = replace(few, frames=[replace(f, range_m=f.truth_m) for f in few.frames])
        rows.append(
            (name, *(_ratio(estimator, one) for one in (few, *faulty)), _ratio(anchored, ranged))
        )
    print_table(("set", "clean", *OPTICAL, "on its side", "upside down", "range points"), rows)
    rows = [
        (f"{name}, odometry", _ratio(estimator, load(data / name, odometry=True)))
        for name in STREAMS
    ]
    mounted = DepthEstimator(sharing=estimator, camera_height=KITTI_HEIGHT_M)
    rows += [
        (f"{name}, camera_height", _ratio(mounted, load(data / name)))
        for name in STREAMS
        if name in ROADS
    ]
    print_table(("stream", "anchored"), rows)


if __name__ == "__main__":
    typer.run(main)
