"""The measuring sets, and scoring on them."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average, scored_pixels
from adaptive_depth_ros.evaluation.replay import replay
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

DataFolder = Annotated[
    Path, typer.Argument(help="The folder with val/ and bags/; see docs/results.md.")
]
FAMILIAR = ("val/nyu", "bags/kitti_0005", "val/kitti360")
PLACES = ("argoverse", "tum", "kitchen")
UNSEEN = tuple(f"bags/{place}_test" for place in PLACES)
STREAMS = (FAMILIAR[1], *UNSEEN)
ROOMS = ("val/nyu", "val/rooms", "val/close_up", "val/middlebury", *UNSEEN[1:])
ROADS = (*FAMILIAR[1:], "val/drivingstereo", "val/night_fog", UNSEEN[0])


@dataclass(frozen=True)
class MeasuringSet:
    """Frames in memory."""

    frames: list[Frame]
    is_stream: bool = False

    def thinned(self, count: int = 20) -> "MeasuringSet":
        """About so many of the frames, each standing alone."""
        return MeasuringSet(self.frames[:: max(len(self.frames) // count, 1)])


def load(path: Path, *, odometry: bool = False) -> MeasuringSet:
    """Every frame of a recording, with its truth. Unless `odometry`, it runs camera only."""
    with open_recording(path, CameraSettings(), TruthSettings()) as recording:
        frames = recording.read(RangeSettings(), Counter())
        kept = [frame if odometry else replace(frame, odometry=None) for frame in frames]
        return MeasuringSet(kept, recording.is_stream)


def load_all(data: Path) -> dict[str, MeasuringSet]:
    """Every measuring set, by its short name."""
    return {Path(name).name: load(data / name) for name in ROOMS + ROADS}


def _measures(frame: Frame, depth: Depth) -> Scores:
    if frame.truth_m is None:
        return {}
    scored, predicted, true = scored_pixels(depth.metres, frame.truth_m)
    if not len(true):
        return {}
    error, stated = abs(predicted - true) / true, np.nan_to_num(depth.uncertainty[scored], nan=1)
    returns = np.isfinite(resize_nearest(frame.truth_m, *depth.metres.shape[1::-1]))
    return {
        "abs_rel": float(error.mean()),
        "surest_half": float(error[stated <= np.median(stated)].mean()),
        "stated": float(stated.mean()),
        "false_sky": float(np.isinf(depth.metres[returns]).mean()),
        "novel": float(depth.novel),
    }


def measure(estimator: DepthEstimator, data: MeasuringSet) -> tuple[Scores, Counter[str]]:
    """Mean figures over a set, and how often each domain was used."""
    estimator.reset()
    scores, domains = [], Counter[str]()
    for frame, depth in replay(estimator, data.frames, Counter(), stream=data.is_stream):
        scores.append(_measures(frame, depth))
        domains[depth.domain] += 1
    return average(scores), domains
