"""A published checkpoint for the shape, with one of our networks as its guide for the rest."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.frame import FARTHEST_M
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.geometry.inverse_depth import fit_line
from adaptive_depth_ros.geometry.pictures import median, resized
from adaptive_depth_ros.networks.devices import image_tensor
from adaptive_depth_ros.networks.dinov2.graph import SKY_BEYOND_M
from adaptive_depth_ros.networks.hub import Backbone, BackboneWeights, log_zoom
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights

_DISAGREEMENT = 0.6
"""The error that is stated for each unit by which the two shapes differ, in log depth."""
_MOST_FARTHER = 3.0
"""Than the guide. A line through the near things can pass zero before the far ones."""


class HubNetwork(Network):
    """The guide selects the domain, states the error, and gives points their features.

    It also gives relative depth a first scale and shift, which motion and the floor start from.
    """

    def __init__(self, backbone: Backbone, guide: Network, base: Weights, *, exact: bool) -> None:
        self.backbone, self._guide, self._base = backbone, guide, base
        self._run_on("torch float32", backbone.__call__)
        if backbone.device.type == "cuda":
            self._run_on("cuda float16", backbone.in_half_precision)
        elif not exact and backbone.suits_int8:
            from adaptive_depth_ros.networks.hub_int8 import Int8Backbone  # noqa: PLC0415

            give_up = partial(self._run_on, "torch float32", backbone.__call__)
            self._run_on("onnxruntime int8", Int8Backbone(backbone, give_up))
        self._weights = lru_cache(8)(lambda stored: BackboneWeights.of(stored).to(backbone.device))
        guide.prepare(base)

    def _run_on(self, runtime: str, output: Callable[..., Tensor]) -> None:
        self._output = output
        self.name = f"{runtime}, {'DPT' if self.backbone.checkpoint.is_dpt else 'Depth Anything'}"

    def _seen(self, image: Pixels, camera: Camera) -> Tensor:
        height, width = self.backbone.input_size(camera.aspect)
        return image_tensor(image, width, height, self.backbone.device)

    @torch.no_grad()
    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """With no domain, a metric model runs as published, and a relative one needs anchors."""
        guide, seen = self._guide(image, camera, self._base, quality), self._seen(image, camera)
        is_relative = not (weights.tensors or self.backbone.checkpoint.is_metric)
        if is_relative:
            log_depth = _fitted(self._output(seen)[0, 0], guide)
        elif weights.tensors:
            own = self._weights(weights)
            relative = self.backbone.as_log_depth(self._output(seen, own.prompts.complementary()))
            log_depth = own.adapter(relative)[0, 0] + log_zoom(camera)
        else:
            log_depth = self.backbone.as_log_depth(self._output(seen))[0, 0]
        cells = log_depth.cpu().numpy()
        depth_m = np.asarray(cv2.resize(np.exp(cells), camera.size), np.float32)
        if is_relative:
            depth_m[np.isinf(guide.depth_m) & (depth_m > SKY_BEYOND_M)] = math.inf
        return guide._replace(
            depth_m=depth_m,
            log_depth=log_depth,
            error=_error(cells, guide),
            guide_log_depth=guide.log_depth,
            is_relative=is_relative,
        )

    def query_features(self, image: Pixels, camera: Camera) -> Tensor:
        """See `Network`."""
        return self.backbone.block_inputs(self._seen(image, camera))[-1]


def _fitted(relative: Tensor, guide: Prediction) -> Tensor:
    """Log metres for (h, w) inverse depth, under the scale and shift that suit the guide best."""
    output, guide_m = relative.cpu().numpy(), guide.log_depth.exp().cpu().numpy()
    small = resized(output, guide_m.shape)
    sigma = resized(np.asarray(guide.error), guide_m.shape).clip(0.05)
    small, inverse_m, sigma = (one[::2, ::2].ravel() for one in (small, 1 / guide_m, sigma))
    scale, shift = fit_line(small, inverse_m, sigma)
    farthest_m = min(_MOST_FARTHER * float(guide_m.max()), FARTHEST_M)
    return -(scale * relative + shift).clamp(min=1 / farthest_m).log()


def _error(log_depth: Floats, guide: Prediction) -> Floats:
    """The guide's own, and more where the shapes differ."""
    guided = guide.log_depth.cpu().numpy()
    gap = resized(log_depth, guided.shape) - guided
    own = np.asarray(guide.error)
    return np.hypot(own, _DISAGREEMENT * resized(gap - median(gap.ravel()), own.shape))
