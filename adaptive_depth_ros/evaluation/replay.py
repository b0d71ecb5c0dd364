"""Run the estimator over a recording, so that every frame counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average, errors, scored_pixels
from adaptive_depth_ros.frame import Depth, Frame, counting_faults
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.pictures import size_of

REFUSED = "(refused)"


def _depth_or_nan(frame: Frame, depth: Callable[[], Depth], faults: Counter[str]) -> Depth:
    with counting_faults(faults):
        result = depth()
        faults.update(filter(None, [result.motion_fault]))
        return result
    return _refused(frame)


def _refused(frame: Frame) -> Depth:
    size = frame.camera.size if frame.is_reduced else size_of(frame.image)
    invalid = np.full(size[::-1], np.nan, np.float32)
    return Depth(invalid, frame.camera.pinhole(), frame.image, REFUSED, False, np.nan)


def estimate_together(
    frames: Sequence[tuple[DepthEstimator, Frame]],
    faults: Counter[str],
    *,
    stream: bool,
    floor: bool = False,
) -> list[Depth]:
    """The depth of one frame a camera. One that is refused gets NaN, and is counted."""
    jobs = {}
    for index, (estimator, frame) in enumerate(frames):
        range_m = frame.range_m if estimator.settings.range_topic else None
        with counting_faults(faults):
            jobs[index] = estimator.admit(
                replace(frame, range_m=range_m), stream=stream, floor=floor
            )
    started = dict(zip(jobs, DepthEstimator.start([*jobs.values()]) if jobs else (), strict=True))
    return [
        _depth_or_nan(frame, started[index], faults) if index in started else _refused(frame)
        for index, (_, frame) in enumerate(frames)
    ]


def estimate(
    estimator: DepthEstimator,
    frame: Frame,
    faults: Counter[str],
    *,
    stream: bool,
    floor: bool = False,
) -> Depth:
    """See `estimate_together`."""
    return estimate_together([(estimator, frame)], faults, stream=stream, floor=floor)[0]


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
