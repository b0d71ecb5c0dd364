"""Run many configurations over the same frames, with the frozen layers computed once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from adaptive_depth_ros import Camera, DepthEstimator, Settings
from adaptive_depth_ros.evaluation.metrics import score, scored_pixels, without_anchors
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.networks.protocol import Prediction, Weights
from adaptive_depth_ros.networks.remembering import Remembering


class _Scaled(Remembering):
    """A network at any `scale`."""

    scale = 1.0

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        seen = super().__call__(image, camera, weights, quality)
        return seen if self.scale == 1 else seen.farther(math.log(self.scale))


class Streams:
    """One model on the CPU, under changing settings for adaptation."""

    def __init__(self, settings: Settings) -> None:
        self.estimator = self._first = DepthEstimator(settings, method="dorn", device="cpu")
        self.network = self._first.network = _Scaled(self._first.network)

    def start(self, **changes: Any) -> DepthEstimator:
        """A new estimator on the same network."""
        self.estimator = DepthEstimator(sharing=self._first, **changes)
        return self.estimator

    def errors(self, frames: Iterable[Frame]) -> Iterator[float]:
        """Carry the stream on, with each frame's AbsRel over the points that it was not given."""
        for frame in frames:
            depth = self.estimator.of(frame, stream=True)
            if frame.truth_m is not None:
                truth_m = without_anchors(frame.truth_m, depth.anchors)
                yield score(depth.metres, truth_m).get("abs_rel", np.nan)

    def abs_rel(self, frames: Iterable[Frame], **changes: Any) -> float:
        """The mean AbsRel of one pass from a fresh start."""
        self.start(**changes)
        return float(np.nanmean(list(self.errors(frames))))


class Comparison(NamedTuple):
    """One pass, adapted and frozen."""

    frozen: float
    adapted: float
    shifted: float
    """The AbsRel of the frozen depth, with each frame scaled as adaptation scaled it."""
    log_shift: float
    """The mean of those scalings."""

    def __str__(self) -> str:
        change, by_scale = (one / self.frozen - 1 for one in (self.adapted, self.shifted))
        return f"{change:+.1%} ({by_scale:+.1%}, {self.log_shift:+.2f})"


def against_frozen(streams: Streams, frames: Iterable[Frame], **changes: Any) -> Comparison:
    """How much adaptation gives, and how much of that is only a shift of scale."""
    estimators, rows = [streams.start(**changes | {"adapt": "off"}), streams.start(**changes)], []
    for frame in frames:
        frozen, adapted = (one.of(frame, stream=True).metres for one in estimators)
        if frame.truth_m is not None and frame.has_truth:
            before, after = (scored_pixels(one, frame.truth_m)[1] for one in (frozen, adapted))
            shift = float(np.log(after / before).mean())
            versions = (frozen, adapted, frozen * math.exp(shift))
            rows.append([*(score(one, frame.truth_m)["abs_rel"] for one in versions), shift])
    return Comparison(*np.mean(rows, 0))
