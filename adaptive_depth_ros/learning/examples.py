"""Read the frames that a domain learns from, in bounded memory, and check them."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import is_blank, shrink, thumbnail
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

_MOST_PIXELS = 350_000
_FEWEST_TRUE_POINTS = 50
_SAME_PICTURE = 1.5
"""Mean grey levels between thumbnails, below which a frame adds nothing."""


def _reduced(frame: Frame) -> Frame:
    """The frame, rectified, at no more than the size that training can use."""
    frame = frame.rectified()
    scale = math.sqrt(_MOST_PIXELS / (frame.camera.width * frame.camera.height))
    if scale >= 1 or frame.truth_m is None:
        return frame
    camera = frame.camera.resized(
        round(frame.camera.width * scale), round(frame.camera.height * scale)
    )
    truth_m = frame.truth_m
    if truth_m.shape[1] > camera.width:
        # Resampling would lose most of a LiDAR's points.
        points_m = frame.camera.resized(*truth_m.shape[1::-1]).unproject(truth_m)
        truth_m = camera.project(points_m[np.isfinite(truth_m)])
    return replace(
        frame,
        image=shrink(frame.image, camera.width, camera.height),
        camera=camera,
        truth_m=truth_m,
    )


def read_examples(
    path: Path,
    reading: tuple[CameraSettings, RangeSettings, TruthSettings],
    faults: Counter[str],
    report: Report,
) -> list[Frame]:
    """Frames with truth from the whole length of a recording, without near-identical ones."""
    camera, chosen, truth = reading
    kept: list[Frame] = []
    last = None
    with open_recording(path, camera, truth) as recording:
        frames, total = recording.spread(chosen, faults)
        for number, frame in enumerate(frames, start=1):
            report(Progress(f"reading {path.name}", number, total))
            if frame.truth_m is None:
                continue
            small = _reduced(frame)
            seen = thumbnail(small.image)
            if np.isfinite(frame.truth_m).sum() < _FEWEST_TRUE_POINTS:
                faults[
                    "almost no truth falls inside the image; check it with `adaptive-depth inspect`"
                ] += 1
            elif is_blank(small.image):
                faults["the picture is blank"] += 1
            elif last is not None and abs(seen - last).mean() < _SAME_PICTURE:
                faults["skipped as nearly identical to the frame before"] += 1
            else:
                kept.append(small)
                last = seen
    if not kept:
        reason = faults.most_common(1)[0][0] if faults else "it lists no depth in the chosen range"
        raise RecordingError(f"no frame of {path} has true depth: {reason}")
    return kept
