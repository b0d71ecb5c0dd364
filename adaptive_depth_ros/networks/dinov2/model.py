"""The whole network: the frozen encoder around one domain's trainable weights."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.networks.dinov2.decoder import (
    Decoder,
    DecoderShape,
    DepthLayers,
    Heads,
    join_taps,
    upsample,
)
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.sharp_decoder import SharpDecoder
from adaptive_depth_ros.networks.heads import ScaleShiftAdapter, soft_decode
from adaptive_depth_ros.networks.prompts import Prompts
from adaptive_depth_ros.networks.protocol import Weights

DESCRIPTOR_SIZE = 768


class Decoded(NamedTuple):
    """Log depth, sky logit and log error as (B, 3, H, W) `maps`, and what they came from."""

    maps: Tensor
    heads: Heads
    """With `coarse` passed through the adapter."""
    decoded: Tensor
    """Each cell's log depth before the adapter."""
    adapted: Tensor


class DomainWeights(nn.Module):
    """All that differs between domains. The base model is one more set of these."""

    def __init__(self, shape: DecoderShape, prompt_length: int) -> None:
        super().__init__()
        size = shape.encoder_size
        self.prompts = Prompts(size.prompted_blocks, prompt_length, size.width)
        self.decoder = (SharpDecoder if shape.middle else Decoder)(shape)
        self.adapter = ScaleShiftAdapter()

    @classmethod
    def of(cls, stored: Weights) -> "DomainWeights":
        """A trainable float32 copy."""
        weights = cls(stored.shape, stored.prompt_length)
        weights.load_state_dict(stored.tensors)
        return weights.eval()

    def last_layers(self) -> DepthLayers:
        """What adapts on a stream."""
        return DepthLayers(self.decoder, self.adapter)

    def forward(self, features: Tensor, rays: Tensor, image: Tensor) -> Decoded:
        """DSSP Eq. 9 and 16, from the encoder's features on."""
        heads = self.decoder(features, rays, image)
        with torch.autocast(image.device.type, enabled=False):
            decoded = soft_decode(heads.logits)
            log_depth = self.adapter(decoded)
            heads = heads._replace(coarse=self.adapter(heads.coarse))
            cells = torch.cat([log_depth, heads.sky_logit.float(), heads.log_error.float()], 1)
            return Decoded(upsample(cells, heads.blend.float()), heads, decoded, log_depth)


def describe(first_tap: Tensor) -> Tensor:
    """A frame's routing descriptor, (B, DESCRIPTOR_SIZE): the mean and spread of its patches."""
    patches = first_tap[:, 1:, : DESCRIPTOR_SIZE // 2].float()
    mean = patches.mean(1, keepdim=True)
    spread = (patches - mean).square().mean(1).sqrt()
    return torch.cat([functional.normalize(mean[:, 0]), functional.normalize(spread)], dim=1)


class PromptedModel(nn.Module):
    """The differentiable path that training uses."""

    def __init__(self, encoder: Encoder, weights: DomainWeights) -> None:
        super().__init__()
        self.encoder = encoder
        self.weights = weights

    def encode(self, image: Tensor) -> Tensor:
        """The features of a (B, 3, H, W) RGB image in 0..1, under this domain's prompts."""
        cache = self.encoder.prompt_cache(self.weights.prompts.complementary())
        return join_taps(self.encoder(image, cache))

    def forward(self, image: Tensor, rays: Tensor) -> Decoded:
        """Predict for an image and its (B, 3, rows, columns) patch rays."""
        return self.weights(self.encode(image), rays, image)
