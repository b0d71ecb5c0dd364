"""Labels without a depth sensor: anchored depth, from a pass forwards and a pass backwards.

Each pass needs a few keyframes to settle, and each errs in its own way. Together they cover a
whole clip, and their mean is better than either.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.frame import Depth, Frame, counting_faults
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.poses import angle_rad, length, relative
from adaptive_depth_ros.learning.examples import Distinct, Reading, reduced
from adaptive_depth_ros.networks.remembering import Remembering
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.recordings.inputs import open_recording

_CLIP_FRAMES = 15
_MOST_LOOKED_AT = 20
"""Frames that are read for each one wanted, before a stretch is given up as standing still."""
_STEP_DEPTHS, _STEP_RAD = 0.015, 0.1
"""A frame is worth its time after this much travel, as a share of the scene's depth, or turn."""
_APART_NS = 10**12


class Example(NamedTuple):
    """A frame with dense labels, and with only what was measured in it."""

    labelled: Frame
    measured: Frame
    by_motion: bool
    """Whether that is triangulated corners. If not, it is the scanner's line."""


def _has_moved(frame: Frame, last: Frame, depth: Depth) -> bool:
    if not (frame.odometry and last.odometry):
        return True
    step, sample_m = relative(last.odometry.pose, frame.odometry.pose), depth.metres[::8, ::8]
    scene_m = 1 / np.median(np.nan_to_num(1 / sample_m)[np.isfinite(sample_m)])
    return not (length(step) < _STEP_DEPTHS * scene_m and angle_rad(step) < _STEP_RAD)


def _forwards(
    estimator: DepthEstimator, frames: Iterable[Frame], stamp_ns: int, faults: Counter[str]
) -> Iterator[tuple[Frame, Depth]]:
    last, distinct = None, Distinct(faults)
    for frame in map(Frame.upright, frames):
        with counting_faults(faults):
            if not frame.odometry and frame.range_m is None:
                raise FrameError("the frame has no odometry")
            if last and not _has_moved(frame, *last):
                raise FrameError("skipped, since odometry has hardly moved from the frame before")
            if distinct(frame.image):
                small = reduced(frame)
                yield (
                    last := (small, estimator.of(replace(small, stamp_ns=stamp_ns), stream=True))
                )


def _example(frame: Frame, passes: list[Depth]) -> Example:
    depth_m = np.exp(np.mean([np.log(depth.metres) for depth in passes], 0))
    sky = np.isinf(depth_m)
    truth_m, measured_m = np.where(sky, np.float32(np.nan), depth_m), frame.range_m
    if corners := [depth.corners for depth in passes if depth.corners is not None]:
        measured_m = _as_image(np.concatenate(corners), depth_m.shape)
    frame = replace(frame, range_m=None, odometry=None)
    labelled = replace(frame, truth_m=truth_m, sky=sky.astype(np.float32))
    return Example(labelled, replace(frame, truth_m=measured_m), bool(corners))


def _as_image(corners: Floats, shape: tuple[int, ...]) -> Floats:
    depth_m = np.full(shape, np.nan, np.float32)
    columns, rows = (corners[:, :2] * shape[::-1]).astype(int).T
    depth_m[rows, columns] = corners[:, 2]
    return depth_m


def read_anchored(
    path: Path, reading: Reading, estimator: DepthEstimator, faults: Counter[str], report: Report
) -> list[Example]:
    """Clips from the whole length of a bag. Any truth that `reading` names is a scanner."""
    camera, chosen, scanner = reading
    examples, most, network = list[Example](), chosen.max_frames, estimator.network
    estimator.anchor_quality = "accurate"
    with open_recording(path, camera, ranges=scanner if scanner.truth_topic else None) as recording:
        total = recording.count(chosen) or 1
        count = 1 if total <= most else math.ceil(most / _CLIP_FRAMES)
        for number, clip in enumerate(recording.clips(chosen, count, faults)):
            wanted, passed = math.ceil((most - len(examples)) / (count - number)), []
            estimator.network = Remembering(network)
            # One stamp for a whole pass, so that only the passes count as apart in time.
            frames = _forwards(
                estimator, islice(clip, _MOST_LOOKED_AT * wanted), 2 * number * _APART_NS, faults
            )
            for result in islice(frames, wanted):
                passed.append(result)
                report(
                    Progress(
                        f"anchoring {path.name}", len(examples) + len(passed), min(total, most)
                    )
                )
            found = []
            for frame, ahead in reversed(passed):
                back = estimator.of(
                    replace(frame, stamp_ns=(2 * number + 1) * _APART_NS), stream=True
                )
                if passes := [
                    d for d in (ahead, back) if d.corners is not None or d.anchors is not None
                ]:
                    found.append(_example(frame, passes))
                else:
                    faults[ahead.motion_fault or "the camera only turned, or moved too little"] += 1
            examples += reversed(found)
    return examples
