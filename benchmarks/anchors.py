"""What range points and a known camera height give."""

from dataclasses import replace

import numpy as np
import typer

from adaptive_depth_ros import Settings
from adaptive_depth_ros.anchors.correction import choose_points
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.metrics import median_aligned, score, without_anchors
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import values_at
from adaptive_depth_ros.pretraining.rendering.frames import render
from benchmarks.accuracy import UNTRAINED_SEEDS
from benchmarks.data import STREAMS, DataFolder, MeasuringSet, load
from benchmarks.streams import Streams

POINTS = 64
_SETTLING_FRAMES = 20
KITTI_HEIGHT_M = 1.65


def _rescaled(streams: Streams, frames: list[Frame]) -> float:
    """AbsRel of the frozen depth times the median ratio at the same points."""
    estimator, errors = streams.start(adapt="off"), []
    for frame in frames:
        if frame.truth_m is not None and (points := choose_points(frame.truth_m, POINTS)):
            depth_m = estimator(frame.image, frame.camera, stream=True).metres
            gaps = points.log_depth - values_at(np.log(depth_m.clip(max=80)), points.places)
            truth_m = without_anchors(frame.truth_m, points.places)
            errors.append(score(depth_m * np.exp(np.median(gaps)), truth_m)["abs_rel"])
    return float(np.mean(errors))


def scanned(frame: Frame) -> Frame:
    """One line of the truth as the sensor, and the truth a tenth of the view away from it."""
    truth_m = np.asarray(frame.truth_m)
    rows = np.arange(len(truth_m))[:, None]
    line = np.median(np.nonzero(np.isfinite(truth_m))[0])
    away = abs(rows - line) / len(truth_m)

    def only(where: np.ndarray) -> Floats:
        return np.where(where, truth_m, np.float32(np.nan))

    return replace(frame, range_m=only(away < 0.01), truth_m=only(away > 0.1))


def range_points(streams: Streams, sets: dict[str, MeasuringSet]) -> None:
    """Each bag's own truth as the sensor, scored on the points that were not used."""
    rows, gains = [], []
    for name, data in sets.items():
        frames, half = data.frames, len(data.frames) // 2
        ranged = [replace(frame, range_m=frame.truth_m) for frame in frames]
        off, on = streams.abs_rel(frames, adapt="off"), streams.abs_rel(ranged, range_points=POINTS)
        gains.append(1 - on / off)
        streams.abs_rel(ranged[:half], range_points=POINTS)
        stopped = float(np.nanmean(list(streams.errors(frames[half:]))))
        streams.abs_rel(frames[:half])
        never = float(np.nanmean(list(streams.errors(frames[half:]))))
        scans = [scanned(frame) for frame in frames if frame.has_truth]
        unaided = [replace(frame, range_m=None) for frame in scans]
        pairs = (
            (never, stopped),
            (streams.abs_rel(unaided, adapt="off"), streams.abs_rel(scans, range_points=POINTS)),
        )
        later = (f"{before:.3f} to {after:.3f}" for before, after in pairs)
        rows.append((name, off, _rescaled(streams, frames), on, f"{gains[-1]:.1%}", *later))
    rows.append(("mean", "", "", "", f"{np.mean(gains):.1%}", "", ""))
    headings = (
        "off",
        "rescaled",
        f"{POINTS} points",
        "gain",
        "after it stops",
        "off a scan's line",
    )
    print_table(("AbsRel", *headings), rows)


def _with_height(streams: Streams, frames: list[Frame], height_m: float) -> list[float]:
    """AbsRel of the frozen depth, of that aligned by its median, and under the known height."""
    estimator = streams.start(method="dssp")
    pairs = [
        (estimator(f.image, f.camera, stream=True).metres, np.asarray(f.truth_m)) for f in frames
    ]
    aligned = [score(median_aligned(*pair), pair[1])["abs_rel"] for pair in pairs]
    return [
        streams.abs_rel(frames, method="dssp"),
        float(np.mean(aligned)),
        streams.abs_rel(frames, method="dssp", camera_height=height_m),
    ]


def camera_height(streams: Streams, drive: MeasuringSet) -> None:
    """Rendered scenes, and a real one with the model's scale made wrong."""
    rows = []
    for mount_m in (0.3, 1.2, 2.2):
        frames = [render(seed, mount_m) for seed in UNTRAINED_SEEDS[:_SETTLING_FRAMES]]
        errors = np.mean([_with_height(streams, [frame], mount_m) for frame in frames], axis=0)
        rows.append((f"{mount_m} m, each rendered scene alone", *errors))
        rows.append((f"{mount_m} m, 20 scenes in turn", *_with_height(streams, frames, mount_m)))
    for scale in (0.7, 1.0, 1.3):
        streams.network.scale = scale
        for label, frames in (("first 20", drive.frames[:_SETTLING_FRAMES]), ("all", drive.frames)):
            rows.append(
                (f"kitti_0005 x{scale}, {label}", *_with_height(streams, frames, KITTI_HEIGHT_M))
            )
    streams.network.scale = 1.0
    print_table(("AbsRel", "frozen", "scale-aligned", "camera height"), rows)


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Print both tables. Give an empty --bank to measure the shipped weights alone."""
    sets = {name.rpartition("/")[2]: load(data / name) for name in STREAMS}
    streams = Streams(settings)
    range_points(streams, sets)
    camera_height(streams, sets["kitti_0005"])


if __name__ == "__main__":
    typer.run(main)
