"""Run the estimator over a recording, so that every frame counts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from adaptive_depth_ros.estimator import DepthEstimator, Job
from adaptive_depth_ros.evaluation.metrics import Scores, average, errors, scored_pixels
from adaptive_depth_ros.frame import Depth, Frame, counting_faults
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.pictures import size_of

REFUSED = "(refused)"


def admit(
    estimator: DepthEstimator,
    frame: Frame,
    faults: Counter[str],
    *,
    stream: bool,
    floor: bool = False,
) -> Job | None:
    """A frame's job. A frame that the estimator refuses gets none, and is counted."""
    range_m = frame.range_m if estimator.settings.range_topic else None
    with counting_faults(faults):
        return estimator.admit(replace(frame, range_m=range_m), stream=stream, floor=floor)
    return None


def depths(
    frames: Sequence[Frame], jobs: Sequence[Job | None], faults: Counter[str]
) -> Iterator[Depth]:
    """The depth of one frame a camera, which start together. One that is refused gets NaN."""
    started = iter(DepthEstimator.start([job for job in jobs if job]))
    for frame, job in zip(frames, jobs, strict=True):
        depth = None
        with counting_faults(faults):
            depth = next(started)() if job else None
        if depth is None:
            size = frame.camera.size if frame.is_reduced else size_of(frame.image)
            invalid = np.full(size[::-1], np.nan, np.float32)
            depth = Depth(invalid, frame.camera.pinhole(), frame.image, REFUSED, False, np.nan)
        faults.update(filter(None, [depth.motion_fault]))
        yield depth


def estimate(
    estimator: DepthEstimator,
    frame: Frame,
    faults: Counter[str],
    *,
    stream: bool,
    floor: bool = False,
) -> Depth:
    """A frame's depth. A frame that the estimator refuses gets NaN, and is counted."""
    job = admit(estimator, frame, faults, stream=stream, floor=floor)
    return next(depths([frame], [job], faults))


def replay(
    estimator: DepthEstimator,
    frames: Iterable[Frame],
    faults: Counter[str],
    *,
    stream: bool,
    floor: bool = False,
) -> Iterator[tuple[Frame, Depth]]:
    """Each frame with its `estimate`."""
    return (
        (frame, estimate(estimator, frame, faults, stream=stream, floor=floor)) for frame in frames
    )


def _scores(depth: Depth, truth_m: Floats) -> Scores:
    scored, predicted, true = scored_pixels(depth.metres, truth_m)
    stated = depth.uncertainty[scored & np.isfinite(depth.uncertainty)]
    return errors(predicted, true) | ({"stated_error": float(stated.mean())} if len(stated) else {})


def judge(estimator: DepthEstimator, frames: Iterable[Frame], counting: str = "") -> Scores:
    """The mean errors over unordered frames and with no known floor; empty if none has truth.

    If `counting` names a domain, `selected` is the share of frames that got it.
    """
    alone = (replace(frame, mount=Mount()) for frame in frames if frame.metric)
    results = replay(estimator, alone, Counter(), stream=False)
    return average(
        _scores(depth, frame.truth_m) | ({"selected": depth.domain == counting} if counting else {})
        for frame, depth in results
        if frame.truth_m is not None
    )
