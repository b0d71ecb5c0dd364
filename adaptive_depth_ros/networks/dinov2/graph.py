"""The per-frame computation that every runtime executes, with the domain as an input."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.pictures import Size
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape, join_taps
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import patch_rays
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, describe
from adaptive_depth_ros.networks.protocol import Weights
from adaptive_depth_ros.networks.resampling import Shrink

SKY_BEYOND_M = 20.0
"""Sky clears a path, so it takes both heads: the sky output, and a depth beyond this."""


class FrameGraph(nn.Module):
    """Pixels to inverse depth, which is 0 for sky and interpolates planes exactly."""

    def __init__(self, encoder: Encoder, shape: DecoderShape) -> None:
        super().__init__()
        self.encoder = encoder
        self.template = self.as_run(DomainWeights(shape, prompt_length=0))
        self.weight_names = [k for k in self.template.state_dict() if not k.startswith("prompts.")]
        self.eval()

    @staticmethod
    def as_run(weights: DomainWeights) -> DomainWeights:
        """A domain's weights in the form that this graph computes with."""
        return weights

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
        """(B, H, W, 3) RGB in 0..255 to inverse metres, error, descriptor and scale error.

        Then come the `log_depth` and the `features` of a `Prediction`. All start with B.
        """
        image = pixels.movedim(-1, 1).to(positions.dtype) / 255
        with self._precision():
            taps = self.encoder(image, prompt_cache, positions)
        features = join_taps(taps)
        state = dict(zip(self.weight_names, weights, strict=True))
        with torch.autocast(
            image.device.type, torch.half, image.dtype == torch.half, cache_enabled=False
        ):
            result = torch.func.functional_call(self.template, state, (features, rays, image))
        maps, log_unit = result.maps, rays[:, 2, :1, :1] + 1
        inverse = torch.exp(-maps[:, 0] - log_unit)
        sky = (maps[:, 1] > 0) & (inverse < 1 / SKY_BEYOND_M)
        return (
            inverse.masked_fill(sky, 0),
            maps[:, 2].exp(),
            describe(taps[0]),
            result.heads.scale_error.flatten().float(),
            result.adapted[:, 0] + log_unit,
            result.heads.grid,
            result.heads.cells.float(),
        )

    @torch.no_grad()
    def view_inputs(self, *views: Camera) -> tuple[Tensor, Tensor]:
        """`positions` and `rays`, for views of one size."""
        rays = torch.from_numpy(np.stack([*map(patch_rays, views)])).to(self.encoder.device)
        return self.encoder.positions(*rays.shape[2:]), rays

    @torch.no_grad()
    def domain_inputs(self, stored: Weights) -> list[Tensor]:
        """`prompt_cache` and `weights`."""
        like, weights = self.encoder.class_token, self.as_run(DomainWeights.of(stored))
        with self._precision():
            cache = self.encoder.prompt_cache(weights.prompts.complementary().to(like))
        state = weights.to(like.device).state_dict()
        return [cache, *(state[name] for name in self.weight_names)]


class PictureGraph(nn.Module):
    """A `FrameGraph` from pictures of any size to metres of any size, which are inf for sky."""

    def __init__(self, graph: FrameGraph, picture: Size, view: Size, depth: Size) -> None:
        super().__init__()
        self.graph, self._depth_shape = graph, depth[::-1]
        self.shrink = Shrink(picture, view).to(graph.encoder.class_token)

    def inverse(self, pictures: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        """As `FrameGraph`, with its `weights` unpacked."""
        inverse, *rest = self.graph(self.shrink(pictures), *inputs[:3], inputs[3:])
        enlarged = functional.interpolate(inverse[:, None], self._depth_shape, mode="bilinear")
        return enlarged[:, 0], *rest

    def forward(self, pictures: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The same, in metres."""
        inverse, *rest = self.inverse(pictures, *inputs)
        return 1 / inverse, *rest
