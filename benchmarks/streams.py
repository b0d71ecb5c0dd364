"""Run many configurations over the same frames, with the frozen layers computed once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adaptive_depth_ros import Camera, DepthEstimator, Settings
from adaptive_depth_ros.evaluation.metrics import score, without_anchors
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
            depth = self.estimator(frame.image, frame.camera, stream=True, range_m=frame.range_m)
            if frame.truth_m is not None:
                truth_m = without_anchors(frame.truth_m, depth.anchors)
                yield score(depth.metres, truth_m).get("abs_rel", np.nan)

    def abs_rel(self, frames: Iterable[Frame], **changes: Any) -> float:
        """The mean AbsRel of one pass from a fresh start."""
        self.start(**changes)
        return float(np.nanmean(list(self.errors(frames))))
