"""Run a hub backbone under a domain. DINOv2's first blocks still say which domain fits."""

from functools import lru_cache

import cv2
import numpy as np
import torch

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.dinov2.encoder import PATCH, Encoder
from adaptive_depth_ros.networks.dinov2.graph import Output, Trunk
from adaptive_depth_ros.networks.dinov2.inputs import image_tensor, log_zoom
from adaptive_depth_ros.networks.dinov2.model import describe
from adaptive_depth_ros.networks.hub import Backbone


class BackboneRuntime:
    """The base of a metric model is the model as published. That of a relative one gives NaN."""

    def __init__(self, backbone: Backbone, encoder: Encoder) -> None:
        self.backbone, self._encoder = backbone, encoder
        kind = "DPT" if backbone.checkpoint.is_dpt else "Depth Anything"
        self.name = f"torch float32 on {backbone.device.type}, {kind}"
        self._weights = lru_cache(8)(lambda domain: domain.backbone_weights().to(backbone.device))

    def prepare(self, domain: Domain) -> None:
        """Nothing is slow enough to need doing ahead."""

    @torch.no_grad()
    def __call__(self, image: Pixels, view: Camera, domain: Domain) -> Output:
        """Estimate depth for an RGB image. It states no error, and marks no sky."""
        positions = self._encoder.positions(view.height // PATCH, view.width // PATCH)
        device, (height, width) = self.backbone.device, self.backbone.input_size(view.aspect)
        tokens = self._encoder.first_tap(
            image_tensor(image, view.width, view.height, device), positions
        )
        unknown = small_m = np.full((1, 1), np.nan, np.float32)
        seen = image_tensor(image, width, height, device)
        if domain.name != BASE:
            weights = self._weights(domain)
            relative = self.backbone.log_depth(seen, weights.prompts.complementary())
            small_m = (weights.adapter(relative) + log_zoom(view)).exp()[0, 0].cpu().numpy()
        elif self.backbone.checkpoint.is_metric:
            small_m = self.backbone.log_depth(seen).exp()[0, 0].cpu().numpy()
        depth_m = np.asarray(cv2.resize(small_m, image.shape[1::-1]), np.float32)
        return Output(
            depth_m, unknown, describe(tokens)[0].cpu().numpy(), Trunk(*torch.empty(3, 0))
        )
