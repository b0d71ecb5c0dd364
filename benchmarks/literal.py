"""DSSP as its paper describes it, from host pixels to full-size host depth."""

from pathlib import Path

import torch
from torch.nn import functional

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.dssp.literal import domain_identity
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.networks.dinov2.decoder import join_taps
from adaptive_depth_ros.networks.dinov2.inputs import (
    input_camera,
    input_image,
    log_focal,
    patch_rays,
)
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from references.dssp import literal_taps, stock_encoder


class LiteralDssp:
    """Our weights and input size, run as the paper describes: two passes, eager, float32."""

    def __init__(self, domains: list[Domain], folder: Path | None, device: torch.device) -> None:
        self._device = device
        self._model = stock_encoder(folder).to(device)
        self._domains = [DomainWeights.of(domain).to(device) for domain in domains]

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, camera: Camera) -> Floats:
        """Select by Eq. 19, then predict."""
        image = input_image(pixels, camera, "balanced", self._device)
        view = input_camera(camera, "balanced")
        rays = torch.from_numpy(patch_rays(view)).to(self._device)[None]
        query = literal_taps(self._model, image, self._domains[0].prompts.specific[:, :0])[-1]
        weights = self._domains[
            domain_identity(query[0, 1:], [d.prompts.specific for d in self._domains])
        ]
        taps = literal_taps(self._model, image, weights.prompts.complementary())
        depth_m = (weights(join_taps(taps), rays, image).maps[:, :1] + log_focal(view)).exp()
        return (
            functional.interpolate(depth_m, pixels.shape[:2], mode="bilinear")[0, 0].cpu().numpy()
        )
