"""The per-frame computation that every runtime executes, with the domain as an input."""

from typing import NamedTuple, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape, join_taps
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import log_focal_of_rays, patch_rays
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, describe

SKY_BEYOND_M = 20.0
"""Sky clears a path, so it takes both heads: the sky output, and a depth beyond this."""


class Trunk(NamedTuple):
    """What the depth heads read and gave, on the runtime's device, until its next frame."""

    grid: Tensor
    cells: Tensor
    log_depth: Tensor


class Output(NamedTuple):
    """What a runtime returns for one frame."""

    depth_m: Floats
    """At the frame's size."""
    error: Floats
    """At the decoder's size."""
    descriptor: Floats
    trunk: Trunk


class Runtime(Protocol):
    """Runs `FrameGraph` on some hardware."""

    name: str

    def prepare(self, domain: Domain) -> None:
        """Do any slow work that a domain needs, ahead of its first frame."""

    def __call__(self, image: Pixels, view: Camera, domain: Domain) -> Output:
        """Estimate depth for an RGB image, shown to the network as `view`."""


class FrameGraph(nn.Module):
    """Pixels to inverse depth, which is 0 for sky and interpolates planes exactly."""

    def __init__(self, encoder: Encoder, shape: DecoderShape) -> None:
        super().__init__()
        self.encoder = encoder
        self.template = DomainWeights(shape, prompt_length=0)
        self.weight_names = [k for k in self.template.state_dict() if not k.startswith("prompts.")]
        self.eval()

    @property
    def input_names(self) -> list[str]:
        """The names of the flattened arguments of `forward`."""
        return ["pixels", "positions", "rays", "prompt_cache", *self.weight_names]

    def forward(
        self,
        pixels: Tensor,
        positions: Tensor,
        rays: Tensor,
        prompt_cache: Tensor,
        weights: list[Tensor],
    ) -> tuple[Tensor, ...]:
        """(H, W, 3) RGB in 0..255 to inverse depth in 1/m, error, descriptor and a `Trunk`."""
        image = pixels.permute(2, 0, 1)[None].to(positions.dtype) / 255
        taps = self.encoder(image, positions, prompt_cache)
        features = join_taps(taps)
        state = dict(zip(self.weight_names, weights, strict=True))
        with torch.autocast(
            image.device.type, torch.half, image.dtype == torch.half, cache_enabled=False
        ):
            result = torch.func.functional_call(self.template, state, (features, rays, image))
        maps, trunk = (
            result.maps[0],
            (result.heads.grid, result.heads.cells.float(), result.adapted),
        )
        inverse = torch.exp(-maps[0] - log_focal_of_rays(rays))
        sky = (maps[1] > 0) & (inverse < 1 / SKY_BEYOND_M)
        return inverse.masked_fill(sky, 0), maps[2].exp(), describe(taps[0])[0], *trunk

    @torch.no_grad()
    def view_inputs(self, view: Camera) -> tuple[Tensor, Tensor]:
        """`positions` and `rays`."""
        rays = torch.from_numpy(patch_rays(view))[None].to(self.encoder.device)
        return self.encoder.positions(*rays.shape[2:]), rays

    @torch.no_grad()
    def domain_inputs(self, domain: Domain) -> tuple[Tensor, list[Tensor]]:
        """`prompt_cache` and `weights`."""
        like = self.encoder.class_token
        cache = self.encoder.prompt_cache(domain.weights().prompts.complementary().to(like))
        return cache, [
            domain.tensors[name].to(like.device, torch.float32) for name in self.weight_names
        ]


def enlarge_to_depth(inverse: Floats, width: int, height: int) -> Floats:
    """Inverse depth at the decoder's size to metres at the frame's."""
    enlarged = np.asarray(cv2.resize(inverse, (width, height)), np.float32)
    with np.errstate(divide="ignore", over="ignore"):
        return np.divide(1, enlarged, out=enlarged)
