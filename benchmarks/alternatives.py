"""What our frame time is compared with. Each goes from host pixels to full-size host depth."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import (
    DepthAnythingConfig,
    DepthAnythingForDepthEstimation,
    Dinov2Config,
    Dinov2Model,
)

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.dssp.literal import domain_identity
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.learning.validation import network_inputs
from adaptive_depth_ros.networks.dinov2 import encoder as dino
from adaptive_depth_ros.networks.dinov2.decoder import join_taps
from adaptive_depth_ros.networks.dinov2.inputs import log_focal_of_rays


def stock_encoder(folder: Path | None = None) -> Dinov2Model:
    """The encoder as transformers runs it."""
    config = Dinov2Config(hidden_size=dino.WIDTH, num_attention_heads=dino.HEADS, image_size=518)
    return Dinov2Model.from_pretrained(dino.find_weights(folder).parent, config=config).eval()


def literal_taps(model: Dinov2Model, image: Tensor, prompts: Tensor) -> list[Tensor]:
    """DSSP Eq. 5-6 to the letter: prompts enter each block as tokens, whose outputs are dropped."""
    mean, std = (
        image.new_tensor(x)[:, None, None] for x in (dino.IMAGENET_MEAN, dino.IMAGENET_STD)
    )
    tokens, taps = model.embeddings((image - mean) / std), []
    for index, block in enumerate(model.encoder.layer):
        extra = prompts[index - dino.PLAIN_BLOCKS] if index >= dino.PLAIN_BLOCKS else prompts[0, :0]
        joined = block(torch.cat([tokens[:, :1], extra[None], tokens[:, 1:]], 1))
        tokens = torch.cat([joined[:, :1], joined[:, 1 + len(extra) :]], 1)
        if index + 1 in dino.TAPS:
            taps.append(tokens)
    return taps


class LiteralDssp:
    """Our weights and input size, run as the paper describes: two passes, eager, float32."""

    def __init__(self, domains: list[Domain], folder: Path | None, device: torch.device) -> None:
        self._device = device
        self._model = stock_encoder(folder).to(device)
        self._domains = [domain.weights().to(device) for domain in domains]

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, camera: Camera) -> Floats:
        """Select by Eq. 19, then predict."""
        image, rays = network_inputs(Frame("", pixels, camera), "balanced", self._device)
        query = literal_taps(self._model, image, self._domains[0].prompts.specific[:, :0])[-1]
        weights = self._domains[
            domain_identity(query[0, 1:], [d.prompts.specific for d in self._domains])
        ]
        taps = literal_taps(self._model, image, weights.prompts.complementary())
        depth_m = (
            weights(join_taps(taps), rays, image).maps[:, :1] + log_focal_of_rays(rays)
        ).exp()
        return (
            functional.interpolate(depth_m, pixels.shape[:2], mode="bilinear")[0, 0].cpu().numpy()
        )


class Peer:
    """The frame path of depth_anything_v2_ros2 with its Small model, under random weights."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._model = DepthAnythingForDepthEstimation(DepthAnythingConfig()).to(device).eval()

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, size: tuple[int, int] | None = None) -> Floats:
        """At its usual short side of 518, or at `size`."""
        height, width = pixels.shape[:2]
        patches = 518 / min(height, width) / dino.PATCH
        size = size or (round(width * patches) * dino.PATCH, round(height * patches) * dino.PATCH)
        image = cv2.resize(
            np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) / 255.0, np.float64),
            size,
            interpolation=cv2.INTER_CUBIC,
        )
        planes = ((image - dino.IMAGENET_MEAN) / dino.IMAGENET_STD).transpose(2, 0, 1)
        batch = torch.from_numpy(np.ascontiguousarray(planes, np.float32))[None].to(self._device)
        depth = self._model(batch).predicted_depth[None]
        return functional.interpolate(depth, (height, width), mode="bilinear")[0, 0].cpu().numpy()
