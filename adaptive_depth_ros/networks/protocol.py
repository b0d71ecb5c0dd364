"""All that the estimator asks of a network. A *cell* is one output of a network's last layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.heads import LastLayers


@dataclass(frozen=True, eq=False)
class Weights:
    """What a domain changes in a network, as stored. With no tensors, it changes nothing."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    shape: DecoderShape = field(default_factory=DecoderShape)
    """Of the decoder, if `tensors` hold one."""

    @cached_property
    def prompt_length(self) -> int:
        """Tokens in each of the two prompts."""
        return self.tensors["prompts.shared"].shape[1]


class Prediction(NamedTuple):
    """One frame's result. Its tensors stay on the device."""

    depth_m: Floats
    """At the frame's size: +inf for sky."""
    log_depth: Tensor
    """Log metres for each cell, (h, w)."""
    features: tuple[Tensor, ...] = ()
    """Frozen (1, C, rows, columns) maps over the view, which last layers and anchors read."""
    log_unit: float = 0.0
    """The logarithm of the last layers' unit, in metres. It depends on the lens."""
    error: Floats | None = None
    """The relative error to expect, at any size."""
    descriptor: Floats | None = None
    """What selects a domain. A network that takes domains gives one."""
    scale_error: float = 0.0
    """What the whole frame is expected to be off by, on top of `error`."""
    log_shift: float = 0.0
    """What has been added to the last layers' log metres, for this frame alone."""
    guide_log_depth: Tensor | None = None
    """That of another network, if `scale_error` is that one's."""
    is_relative: bool = False
    """Whether the scale and the shift of its inverse depth are a guess that awaits anchors."""

    @classmethod
    def of(
        cls, depth_m: Floats, error: Any, descriptor: Any, doubt: Any, rest: Any, log_unit: float
    ) -> "Prediction":
        """From one picture's part of a `FrameGraph`'s results, as arrays or tensors."""
        log_depth, grid, cells = map(torch.as_tensor, rest)
        features = (grid.movedim(-1, 0)[None], cells[None])
        error, descriptor = np.asarray(error), np.asarray(descriptor)
        return cls(depth_m, log_depth, features, log_unit, error, descriptor, doubt.item())

    def farther(self, log_factor: float) -> "Prediction":
        """With all of its metres multiplied."""
        return self._replace(
            depth_m=self.depth_m * math.exp(log_factor),
            log_depth=self.log_depth + log_factor,
            log_shift=self.log_shift + log_factor,
        )


class Query(NamedTuple):
    """What a network is asked. The image may be a reduced copy of the camera's."""

    image: Pixels
    camera: Camera
    weights: Weights
    quality: str


Pending = Callable[[], Prediction]
"""Waits for a prediction, or computes it."""


class Started(NamedTuple):
    """A query that is under way."""

    query: Query
    prediction: Pending


class Network(Protocol):
    """A network on its hardware. It keeps nothing of a stream, so cameras can share it."""

    name: str

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """Estimate depth for a rectified RGB image."""

    def start(self, queries: Sequence[Query]) -> list[Pending]:
        """Let the hardware begin on several cameras' frames, if it can work beside the host."""
        return [partial(self, *query) for query in queries]

    def prepare(self, weights: Weights) -> None:  # noqa: ARG002
        """Do any slow work that `weights` need, ahead of their first frame."""
        return

    def last_layers(self, weights: Weights) -> LastLayers | None:  # noqa: ARG002
        """A copy of the layers that may adapt, if there are any."""
        return None

    def query_features(self, image: Pixels, camera: Camera) -> Tensor | None:  # noqa: ARG002
        """(N, width) for DSSP Eq. 19, if its prompts go to another transformer than DINOv2."""
        return None
