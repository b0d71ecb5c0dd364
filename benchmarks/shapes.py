"""What AbsRel hardly notices: edges, tilt, and a thing that fills the view."""

from collections.abc import Iterable

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.recordings.motorcycle import motorcycle
from benchmarks.accuracy import UNTRAINED_SEEDS
from benchmarks.data import ROOMS, DataFolder, load
from references.scenes import blocked, driven_up_to
from references.shapes import edge_f1, tilt_deg

_NEAR_M, _TOO_FAR_M = (0.1, 0.2, 0.3, 0.4), 0.6


def _shape(estimator: DepthEstimator, frame: Frame) -> tuple[float, float]:
    pair = (estimator(frame.image, frame.camera).metres, np.asarray(frame.truth_m))
    return edge_f1(*pair), tilt_deg(*pair, frame.camera.fx / frame.camera.width)


def _near(estimator: DepthEstimator, frames: Iterable[Frame | None]) -> str:
    """How many frames have their median too far, are unknown, and there are; the median of all."""
    medians_m, unknown = [], 0
    for frame in filter(None, frames):
        try:
            medians_m.append(np.median(estimator(frame.image, frame.camera).metres))
        except FrameError:
            unknown += 1
    too_far = sum(median_m > _TOO_FAR_M for median_m in medians_m)
    return f"{too_far}, {unknown}, {len(medians_m) + unknown}; {np.median(medians_m):.2f} m"


@with_settings
def main(data: DataFolder, *, settings: Settings) -> None:
    """Each frame stands alone."""
    estimator = DepthEstimator(settings)
    sets = {name: load(data / name).frames for name in ROOMS[:4]}
    print_table(
        ("set", "edge F1", "tilt (degrees)"),
        (
            (name, *np.nanmean([_shape(estimator, frame) for frame in frames], 0))
            for name, frames in (sets | {"motorcycle": [motorcycle()]}).items()
        ),
    )
    real = [frame for frames in sets.values() for frame in frames]
    print_table(
        ("too far, unknown, all; median", "rendered panels", "magnified photos"),
        (
            (
                f"{distance_m} m",
                _near(estimator, (blocked(seed, distance_m) for seed in UNTRAINED_SEEDS[:50])),
                _near(estimator, (driven_up_to(frame, distance_m) for frame in real)),
            )
            for distance_m in _NEAR_M
        ),
    )


if __name__ == "__main__":
    typer.run(main)
