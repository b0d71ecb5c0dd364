"""Read the frames that a domain learns from, in bounded memory, and check them."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_blank, resize_nearest, shrink, thumbnail
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

Reading = tuple[CameraSettings, RangeSettings, TruthSettings]
_MOST_PIXELS = 350_000
_FEWEST_TRUE_POINTS = 50
_SAME_PICTURE = 1.5
"""Mean grey levels between thumbnails, below which a frame adds nothing."""


def reduced(frame: Frame) -> Frame:
    """The frame, rectified and upright, at no more than the size that training can use."""
    frame = frame.upright().rectified()
    scale = math.sqrt(_MOST_PIXELS / (frame.camera.width * frame.camera.height))
    if scale >= 1:
        return frame
    camera = frame.camera.resized(
        round(frame.camera.width * scale), round(frame.camera.height * scale)
    )

    def smaller(depth_m: Floats | None) -> Floats | None:
        if depth_m is None or depth_m.shape[1] <= camera.width:
            return depth_m
        # Resampling would lose most of a LiDAR's points.
        points_m = frame.camera.resized(*depth_m.shape[1::-1]).unproject(depth_m)
        return camera.project(points_m[np.isfinite(depth_m)])

    return replace(
        frame,
        image=shrink(frame.image, camera.width, camera.height),
        camera=camera,
        truth_m=smaller(frame.truth_m),
        range_m=smaller(frame.range_m),
        hidden=None
        if frame.hidden is None
        else resize_nearest(frame.hidden, camera.width, camera.height),
    )


class Distinct:
    """Passes a picture unless it is blank, or nearly the last that passed."""

    def __init__(self, faults: Counter[str]) -> None:
        self._faults = faults
        self._last: Floats | None = None

    def __call__(self, image: Pixels) -> bool:
        """Whether the picture adds something. If not, the reason is counted."""
        seen = thumbnail(image)
        if is_blank(image):
            self._faults["the picture is blank"] += 1
        elif self._last is not None and abs(seen - self._last).mean() < _SAME_PICTURE:
            self._faults["skipped as nearly identical to the frame before"] += 1
        else:
            self._last = seen
        return self._last is seen


def read_examples(
    path: Path,
    reading: Reading,
    faults: Counter[str],
    report: Report,
) -> list[Frame]:
    """Frames with truth from the whole length of a recording, without near-identical ones."""
    camera, chosen, truth = reading
    kept: list[Frame] = []
    distinct = Distinct(faults)
    with open_recording(path, camera, truth) as recording:
        frames, total = recording.spread(chosen, faults)
        for number, frame in enumerate(frames, start=1):
            report(Progress(f"reading {path.name}", number, total))
            if frame.truth_m is None:
                continue
            if np.isfinite(frame.truth_m).sum() < _FEWEST_TRUE_POINTS:
                faults[
                    "almost no truth falls inside the image; check it with `adaptive-depth inspect`"
                ] += 1
            elif distinct((small := reduced(frame)).image):
                kept.append(small)
    if not kept:
        reason = faults.most_common(1)[0][0] if faults else "it lists no depth in the chosen range"
        raise RecordingError(f"no frame of {path} has true depth: {reason}")
    return kept
