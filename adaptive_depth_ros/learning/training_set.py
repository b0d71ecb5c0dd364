"""What a request learns from and is judged by: frames that are split, checked and labelled."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from adaptive_depth_ros.cameras import Cameras
from adaptive_depth_ros.declarations import as_path, pick
from adaptive_depth_ros.errors import NoTruthError, RecordingError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.evaluation.replay import replay
from adaptive_depth_ros.evaluation.truth_check import TruthCheck
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.learning.domain_fit import LearnRecipe
from adaptive_depth_ros.learning.examples import read_examples
from adaptive_depth_ros.learning.motion_labels import read_anchored
from adaptive_depth_ros.learning.validation import hold_back
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.progress import Report
from adaptive_depth_ros.recordings.bag import SCAN, open_bag
from adaptive_depth_ros.recordings.storage import storage_files
from adaptive_depth_ros.recordings.topics import choose_camera, labelling_topic, motion_topics
from adaptive_depth_ros.settings import (
    FEWEST_FRAMES,
    CameraSettings,
    LearnSettings,
    ModelSettings,
    RangeSettings,
    TruthSettings,
)

_MOST_FRAMES_JUDGED = 60
_FRAMES_CHECKED, _LOOKS = 8, 3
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
    cameras: Cameras = field(default_factory=dict)
    """A rig's, each with its own `camera` and `truth` settings."""

    def parts(self, paths: Sequence[Path]) -> list[tuple[Path, CameraSettings, TruthSettings]]:
        """Each camera of each recording. Only a bag has several."""
        rig = {(pick(CameraSettings, v), pick(TruthSettings, v)): 0 for v in self.cameras.values()}
        return [
            (path, *own)
            for path in paths
            for own in (rig if rig and storage_files(path) else [(self.camera, self.truth)])
        ]


class Split(NamedTuple):
    """The training frames of each part, and the frames to judge by."""

    recordings: list[list[Frame]]
    held: list[Frame]
    evidence: str
    """What the truth of `held` is."""
    is_anchored: bool
    """Whether any labels are anchored depth, and not a depth sensor's."""


def _read(
    path: Path,
    camera: CameraSettings,
    truth: TruthSettings,
    request: Request,
    chosen: RangeSettings,
    estimator: DepthEstimator,
    faults: Counter[str],
    report: Report,
) -> tuple[list[Frame], list[Frame], str]:
    """An input's frames as they train, the same as they are judged, and by what."""
    topic, is_sensor = None, True
    if storage_files(path):
        with open_bag(path) as bag:
            topic = labelling_topic(bag, truth.truth_topic)
            is_sensor = bool(topic and bag.types[topic] != SCAN)
            moves = request.settings.motion == "auto" and motion_topics(
                bag, choose_camera(bag, camera.image_topic), camera.odom_topic
            )
            if not (topic or moves):
                raise NoTruthError(
                    f"no truth topic, scan or odometry to learn from in {path}; "
                    f"it has: {', '.join(bag.types)}"
                )
    if is_sensor:
        frames = read_examples(path, (camera, chosen, truth), faults, report)
        return frames, frames, f"the depth of {topic or path.name}"
    reading = (camera, chosen, replace(truth, truth_topic=topic or ""))
    anchoring = DepthEstimator(sharing=estimator, motion=request.settings.motion)
    examples = read_anchored(path, reading, anchoring, faults, report)
    evidence = f"the line of {topic} alone, which says nothing of depth above or below it"
    if by_motion := any(one.by_motion for one in examples):
        evidence = "corners triangulated from motion, which have errors of their own"
    judged = [
        one.measured if one.by_motion == by_motion else replace(one.measured, truth_m=None)
        for one in examples
    ]
    return [one.labelled for one in examples], judged, evidence


def read_split(
    request: Request,
    recipe: LearnRecipe,
    estimator: DepthEstimator,
    faults: Counter[str],
    report: Report,
) -> Split:
    """Read every input. `estimator` helps to label a bag that has no depth sensor."""
    read = partial(_read, request=request, estimator=estimator, faults=faults, report=report)
    parts = request.parts(request.inputs)
    each = max((request.chosen.max_frames or recipe.max_frames) // len(parts), 1)
    inputs = [read(*part, chosen=replace(request.chosen, max_frames=each)) for part in parts]
    recordings, evidence = [frames for frames, _, _ in inputs], [one for _, _, one in inputs]
    if (count := sum(map(len, recordings))) < FEWEST_FRAMES:
        reasons = "".join(f"; {n}: {reason}" for reason, n in faults.most_common(2))
        raise RecordingError(
            f"only {count} different frames have measured depth, "
            f"and learning needs {FEWEST_FRAMES}{reasons}"
        )
    if validation := as_path(request.settings.validate):
        if validation.resolve() in [path.resolve() for path in request.inputs]:
            raise RecordingError(f"{validation} cannot both train and validate")
        judged = RangeSettings(max_frames=_MOST_FRAMES_JUDGED)
        checks = [read(*part, chosen=judged) for part in request.parts([validation])]
        held, evidence = [f for _, frames, _ in checks for f in frames], [e for _, _, e in checks]
    else:
        recordings = [list(hold_back(frames, recipe.held_share, gap=1)[0]) for frames in recordings]
        stretches = (hold_back(frames, recipe.held_share)[1] for _, frames, _ in inputs)
        held = [frame for one in stretches for frame in one.thinned(_MOST_FRAMES_JUDGED)]
    if not (held := [frame for frame in held if frame.metric and frame.has_truth]):
        raise RecordingError(
            "no frames with metric truth are left to judge by; add more, or give --validate"
        )
    return Split(
        recordings,
        held,
        " and ".join(dict.fromkeys(evidence)),
        any(a is not b for a, b, _ in inputs),
    )


def _check(estimator: DepthEstimator, results: Sequence[tuple[Frame, Depth]], source: Path) -> None:
    truth, pictures = TruthCheck(str(source)), PictureCheck(estimator)
    for frame, depth in results:
        truth.see(frame, depth)
    for frame, _ in results[:: len(results) // _LOOKS + 1]:
        pictures.look(frame)
    if pictures.problem:
        logging.getLogger(__name__).warning("warning: %s: %s", source, pictures.problem)
    # Anchored labels, which come with a sky, are the network's own depth by design.
    if all(frame.sky is None for frame, _ in results):
        truth.refuse_own_output()
    if truth.unit_hint:
        raise RecordingError(truth.unit_hint)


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
    _check(estimator, sample, source)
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
