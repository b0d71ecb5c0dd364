"""What a request learns from and is judged by: frames that are split, checked and labelled."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.replay import REFUSED, replay
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.learning.domain_fit import LearnRecipe
from adaptive_depth_ros.learning.examples import read_examples
from adaptive_depth_ros.learning.validation import hold_back
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.progress import Report
from adaptive_depth_ros.settings import (
    CameraSettings,
    LearnSettings,
    ModelSettings,
    RangeSettings,
    TruthSettings,
)

FEWEST_FRAMES = 15
_MOST_FRAMES_JUDGED = 60
_FRAMES_CHECKED = 8
_MOST_SCALE_GAP = 4.0
_SPARSE_BELOW = 0.3
_HIDDEN_RATIO = 1.25


@dataclass(frozen=True)
class Request:
    """What to learn, and how."""

    inputs: Sequence[Path]
    name: str
    settings: LearnSettings = field(default_factory=LearnSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    camera: CameraSettings = field(default_factory=CameraSettings)
    chosen: RangeSettings = field(default_factory=RangeSettings)
    truth: TruthSettings = field(default_factory=TruthSettings)


def read_split(
    request: Request, recipe: LearnRecipe, faults: Counter[str], report: Report
) -> tuple[list[list[Frame]], list[Frame]]:
    """The training frames of each input, and the frames to judge by."""
    each = max((request.chosen.max_frames or recipe.max_frames) // len(request.inputs), 1)
    reading = (request.camera, replace(request.chosen, max_frames=each), request.truth)
    recordings = [read_examples(path, reading, faults, report) for path in request.inputs]
    if (count := sum(map(len, recordings))) < FEWEST_FRAMES:
        reasons = "".join(f"; {n}: {reason}" for reason, n in faults.most_common(2))
        raise RecordingError(
            f"only {count} different frames have true depth, "
            f"and learning needs {FEWEST_FRAMES}{reasons}"
        )
    if validation := as_path(request.settings.validate):
        if validation.resolve() in [path.resolve() for path in request.inputs]:
            raise RecordingError(f"{validation} cannot both train and validate")
        reading = (request.camera, RangeSettings(max_frames=_MOST_FRAMES_JUDGED), request.truth)
        held = read_examples(validation, reading, faults, report)
    else:
        splits = [hold_back(frames, recipe.held_share, gap=1) for frames in recordings]
        recordings = [list(train) for train, _ in splits]
        held = [frame for _, part in splits for frame in part.thinned(_MOST_FRAMES_JUDGED)]
    if not (held := [frame for frame in held if frame.metric]):
        raise RecordingError(
            "no frames with metric truth are left to judge by; add more, or give --validate"
        )
    return recordings, held


def _check_unit(results: Sequence[tuple[Frame, Depth]], source: Path) -> None:
    ratios = [
        np.nanmedian(resize_nearest(frame.truth_m, *depth.metres.shape[1::-1]) / depth.metres)
        for frame, depth in results
        if frame.metric and frame.truth_m is not None and depth.domain != REFUSED
    ]
    if ratios and not 1 / _MOST_SCALE_GAP < (ratio := float(np.median(ratios))) < _MOST_SCALE_GAP:
        raise RecordingError(
            f"the truth in {source} is {ratio:.3g} times the depth that the camera suggests, "
            "so its unit is probably wrong; correct it with --truth-scale, or in frames.csv"
        )


def remove_hidden(truth_m: Floats) -> Floats:
    """Drop points that the sensor saw past an object that hides them from the camera.

    Such a point has much nearer ones on all sides. On a slanted plane they lie on one side only.
    """
    inverse = np.nan_to_num(1 / truth_m)
    rows, columns = np.nonzero(inverse)
    if not len(rows):
        return truth_m
    spacing = math.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1) / len(rows))
    side = 2 * round(1.5 * spacing) + 1
    padded = np.pad(inverse, side)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))[
        side:-side, side:-side
    ]
    return np.where(closed > inverse * _HIDDEN_RATIO, np.float32(np.nan), truth_m)


def label(estimator: DepthEstimator, frames: list[Frame], source: Path) -> list[Frame]:
    """Check the truth's unit, drop hidden points, and keep today's sky where there is no truth."""
    sample = list(
        replay(estimator, Source.whole(frames).thinned(_FRAMES_CHECKED), Counter(), stream=False)
    )
    _check_unit(sample, source)
    if any(frame.sky is None and np.isinf(depth.metres).any() for frame, depth in sample):
        results = replay(estimator, frames, Counter(), stream=False)
        frames = [
            replace(frame, sky=np.isinf(depth.metres).astype(np.float32))
            if frame.sky is None
            else frame
            for frame, depth in results
        ]
    return [
        replace(frame, truth_m=remove_hidden(frame.truth_m))
        if frame.truth_m is not None and np.isfinite(frame.truth_m).mean() < _SPARSE_BELOW
        else frame
        for frame in frames
    ]
