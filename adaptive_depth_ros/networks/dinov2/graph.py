"""The per-frame computation that every runtime executes, with the domain as an input."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape, join_taps
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import patch_rays
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, describe
from adaptive_depth_ros.networks.protocol import Weights

SKY_BEYOND_M = 20.0
"""Sky clears a path, so it takes both heads: the sky output, and a depth beyond this."""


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

    def _precision(self) -> AbstractContextManager[object]:
        is_rounded = self.encoder.embed.weight.dtype == torch.bfloat16
        return mixed_precision(self.encoder.device) if is_rounded else nullcontext()

    def forward(
        self,
        pixels: Tensor,
        positions: Tensor,
        rays: Tensor,
        prompt_cache: Tensor,
        weights: list[Tensor],
    ) -> tuple[Tensor, ...]:
        """(H, W, 3) RGB in 0..255 to inverse metres, error, descriptor and scale error.

        Then come the `log_depth` and the `features` of a `Prediction`.
        """
        image = pixels.permute(2, 0, 1)[None].to(positions.dtype) / 255
        with self._precision():
            taps = self.encoder(image, prompt_cache, positions)
        features = join_taps(taps)
        state = dict(zip(self.weight_names, weights, strict=True))
        with torch.autocast(
            image.device.type, torch.half, image.dtype == torch.half, cache_enabled=False
        ):
            result = torch.func.functional_call(self.template, state, (features, rays, image))
        maps, log_unit = result.maps[0], rays[0, 2, 0, 0] + 1
        inverse = torch.exp(-maps[0] - log_unit)
        sky = (maps[1] > 0) & (inverse < 1 / SKY_BEYOND_M)
        return (
            inverse.masked_fill(sky, 0),
            maps[2].exp(),
            describe(taps[0])[0],
            result.heads.scale_error.flatten(),
            result.adapted[0, 0] + log_unit,
            result.heads.grid,
            result.heads.cells.float(),
        )

    @torch.no_grad()
    def view_inputs(self, view: Camera) -> tuple[Tensor, Tensor]:
        """`positions` and `rays`."""
        rays = torch.from_numpy(patch_rays(view))[None].to(self.encoder.device)
        return self.encoder.positions(*rays.shape[2:]), rays

    @torch.no_grad()
    def domain_inputs(self, stored: Weights) -> tuple[Tensor, list[Tensor]]:
        """`prompt_cache` and `weights`."""
        like = self.encoder.class_token
        prompts = DomainWeights.of(stored).prompts.complementary().to(like)
        with self._precision():
            cache = self.encoder.prompt_cache(prompts)
        return cache, [
            stored.tensors[name].to(like.device, torch.float32) for name in self.weight_names
        ]
