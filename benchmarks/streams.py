"""Run many configurations over the same frames, with the frozen layers computed once."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from adaptive_depth_ros import Camera, DepthEstimator, Settings
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.evaluation.metrics import score, without_anchors
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.networks.dinov2.graph import Output, Runtime


class _Remembering:
    """A runtime that answers an image it has seen from memory."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.name, self.prepare = runtime, runtime.name, runtime.prepare
        self._seen: dict[tuple[int, str], Output] = {}
        self.scale = 1.0

    def __call__(self, image: Pixels, view: Camera, domain: Domain) -> Output:
        if (key := (zlib.crc32(np.ascontiguousarray(image).data), domain.name)) not in self._seen:
            self._seen[key] = self._runtime(image, view, domain)
        output = self._seen[key]
        return output._replace(depth_m=output.depth_m * np.float32(self.scale))


class Streams:
    """One model on the CPU, under changing settings for adaptation."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, method="dorn", device="cpu")
        self.estimator = DepthEstimator(self._settings)
        self.runtime = self.estimator.prompted.runtime = _Remembering(
            self.estimator.prompted.runtime
        )  # type: ignore[assignment]

    def start(self, **changes: Any) -> DepthEstimator:
        """The estimator, reset."""
        self.estimator.settings = replace(self._settings, **changes)
        self.estimator.prompted.change(method=self.estimator.settings.method)
        self.estimator.reset()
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
