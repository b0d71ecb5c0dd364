"""The decoder: encoder tokens, pixel rays and the image in; depth, sky and error out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.networks.dinov2.sizes import SIZES, TAPS, EncoderSize
from adaptive_depth_ros.networks.heads import (
    LastLayers,
    bin_width,
    soft_decode,
    thresholds,
    votes_as_log_depth,
)

CELLS = 4
"""Cells per patch side. The heads work on cells."""
UPSAMPLING = 4
"""Output pixels per cell side."""
OUTPUT_PATCH = CELLS * UPSAMPLING
_ORDINAL_SLOPE = 8.0


@dataclass(frozen=True)
class DecoderShape:
    """The sizes that a weights file records. What format 1 does not record has its value here."""

    width: int = 192
    blocks: int = 4
    channels: int = 32
    bins: int = 64
    middle: int = 0
    """Channels between patches and cells. With any, the decoder is a `SharpDecoder`."""
    encoder: str = "small"

    @property
    def encoder_size(self) -> EncoderSize:
        """The encoder that the decoder reads."""
        return SIZES[self.encoder]


class Heads(NamedTuple):
    """The outputs, in the output space. Shapes are (B, C, rows * CELLS, columns * CELLS)."""

    regression: Tensor
    logits: Tensor
    sky_logit: Tensor
    log_error: Tensor
    """Of the relative error to expect, apart from any `scale_error`."""
    scale_error: Tensor
    """(B, 1, 1, 1): how far the whole frame's log depth is expected to be off."""
    blend: Tensor
    """9 * UPSAMPLING**2 channels: how each output pixel mixes its cell's neighbourhood."""
    coarse: Tensor
    """One value per patch, for the multi-scale loss."""
    grid: Tensor
    """(B, rows, columns, width). With `cells`, what the depth heads read."""
    cells: Tensor


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    """A 3x3 convolution, or one of 4x4 that halves the size and keeps the centres aligned."""
    return nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1)


def join_taps(taps: list[Tensor]) -> Tensor:
    """The decoder's features, (B, 1 + N, TAPS * width)."""
    return torch.cat([functional.layer_norm(tap, tap.shape[-1:]) for tap in taps], -1)


def enlarged(patches: Tensor) -> Tensor:
    """Patches to cells."""
    return functional.interpolate(patches, scale_factor=float(CELLS), mode="bilinear")


class ContextBlock(nn.Module):
    """Lets a patch see its neighbours, its row, its column and the whole view.

    Attention measured no better here, at more than twice the training time.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.gates = nn.Parameter(torch.full((3, 1, width), 0.3))
        self.norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, grid: Tensor) -> Tensor:
        """(B, rows, columns, width) to the same."""
        grid = grid + self.local(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        rows, columns = grid.mean(2, keepdim=True), grid.mean(1, keepdim=True)
        across = rows * self.gates[0] + rows.mean(1, keepdim=True) * self.gates[1]
        seen = grid + across + columns * self.gates[2]
        return grid + self.fc2(functional.gelu(self.fc1(self.norm(seen))))


class ErrorHead(nn.Module):
    """Predicts the logarithm of the relative error to expect."""

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        self.from_patches = nn.Conv2d(shape.width, 16, 1)
        self.from_cells = nn.Conv2d(shape.channels + 3, 16, 1)
        self.out = nn.Conv2d(16, 1, 1)

    def forward(self, patches: Tensor, cells: Tensor, log_depth: Tensor) -> Tensor:
        """(B, 1, h, w), from the decoder's features and from how depth varies around each cell."""
        steps = [
            functional.max_pool2d(log_depth, size, 1, size // 2)
            + functional.max_pool2d(-log_depth, size, 1, size // 2)
            for size in (3, 7)
        ]
        local = torch.cat([cells, log_depth, *((step + 0.01).log() for step in steps)], 1)
        hidden = enlarged(self.from_patches(patches)) + self.from_cells(local)
        return self.out(functional.gelu(hidden)) - 2


class Decoder(nn.Module):
    """Reasons about the scene per patch, then sharpens to cells and pixels along image edges."""

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__()
        width, channels = shape.width, shape.channels
        self.shape = shape
        self.fuse = nn.Linear(TAPS * shape.encoder_size.width, width)
        self.embed_rays = nn.Sequential(nn.Linear(3, 64), nn.GELU(), nn.Linear(64, width))
        self.blocks = nn.ModuleList(ContextBlock(width) for _ in range(shape.blocks))
        self.norm = nn.LayerNorm(width)
        self.coarse = nn.Linear(width, 1)
        self.to_cells = nn.Linear(width, channels * CELLS**2)
        self.guide: nn.Module = nn.Conv2d(3, channels, UPSAMPLING + 2, stride=UPSAMPLING, padding=1)
        self.refine = nn.ModuleList(conv(channels, channels) for _ in range(3))
        self.regression = nn.Conv2d(channels, 1, 1)
        self.ordinal = nn.Conv2d(channels, shape.bins, 1)
        self.sky = nn.Conv2d(channels, 1, 1)
        self.blend = nn.Conv2d(2 * channels, 9 * UPSAMPLING**2, 1)
        self.error = ErrorHead(shape)
        self.thresholds: Tensor
        self.register_buffer("thresholds", thresholds(shape.bins)[:, None, None], False)
        for silent in (self.coarse, self.regression, self.ordinal, self.blend):
            nn.init.zeros_(silent.weight)
            nn.init.zeros_(silent.get_parameter("bias"))

    def patches(self, features: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
        """The (B, rows, columns, width) features of the patch grid, and its coarse log depth."""
        fused = self.fuse(features)
        # What all patches share starts small, or it would drown what tells them apart.
        common = fused[:, 1:].mean(1, keepdim=True)
        grid = (fused[:, 1:] - common + 0.2 * (common + fused[:, :1])).unflatten(
            1, (rays.shape[2], rays.shape[3])
        )
        grid = grid.float() + self.embed_rays(rays.permute(0, 2, 3, 1))
        for block in self.blocks:
            grid = block(grid)
        grid = self.norm(grid)
        # bfloat16 would round log depth to steps of 1.6%.
        with torch.autocast(rays.device.type, enabled=False):
            return grid, self.patch_depth(grid)

    def patch_depth(self, grid: Tensor) -> Tensor:
        """The coarse log depth, (B, 1, rows, columns)."""
        return self.coarse(grid).permute(0, 3, 1, 2)

    def forward(self, features: Tensor, rays: Tensor, image: Tensor) -> Heads:
        """Decode `join_taps` features, (B, 3, rows, columns) rays and the encoder's image."""
        grid, coarse = self.patches(features, rays)
        size = (rays.shape[2] * OUTPUT_PATCH, rays.shape[3] * OUTPUT_PATCH)
        guide = functional.interpolate(image * 4 - 2, size, mode="bilinear")
        guide = functional.gelu(self.guide(guide))
        cells = self.first_cells(features, grid, guide)
        cells = functional.gelu(self.refine[0](cells + guide))
        cells = cells + self.refine[2](functional.gelu(self.refine[1](cells)))
        with torch.autocast(image.device.type, enabled=False):
            regression, logits = self.depth(cells.float(), coarse)
        # Detached, so that learning the error cannot change the depth.
        log_error = self.error(
            grid.permute(0, 3, 1, 2).detach(), cells.detach(), regression.detach()
        )
        doubt = self.scale_error(grid.detach())
        blend = self.blend(torch.cat([cells, guide], 1))
        return Heads(
            regression, logits, self.sky(cells), log_error, doubt, blend, coarse, grid, cells
        )

    def depth_heads(self) -> list[nn.Module]:
        """The layers between `grid` and `cells`, and depth."""
        return [self.coarse, self.regression, self.ordinal]

    def first_cells(self, features: Tensor, grid: Tensor, guide: Tensor) -> Tensor:  # noqa: ARG002
        """Each patch's features, spread over its cells."""
        return functional.pixel_shuffle(self.to_cells(grid).permute(0, 3, 1, 2), CELLS)

    def scale_error(self, grid: Tensor) -> Tensor:
        """None: this decoder's error head states the whole error."""
        return torch.zeros_like(grid[:, :1, :1, :1])

    def cell_depth(self, cells: Tensor, coarse: Tensor) -> Tensor:
        """The regression output."""
        return enlarged(coarse) + self.regression(cells)

    def depth(self, cells: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The regression output and the ordinal logits."""
        regression = self.cell_depth(cells, coarse)
        return regression, (regression - self.thresholds) * _ORDINAL_SLOPE + self.ordinal(cells)


class DepthLayers(LastLayers):
    """A decoder of which only the depth heads may adapt, and its adapter."""

    def __init__(self, decoder: Decoder, adapter: nn.Module) -> None:
        super().__init__()
        self.decoder, self.adapter = decoder, adapter
        self.requires_grad_(False)
        for head in decoder.depth_heads():
            head.requires_grad_(True)

    def _heads(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        patches, cells = features
        return self.decoder.depth(cells, self.decoder.patch_depth(patches.movedim(1, -1)))

    def forward(self, features: Sequence[Tensor], cells: slice | Tensor) -> tuple[Tensor, Tensor]:
        """See `LastLayers`."""
        regression, logits = self._heads(features)
        return regression.exp(), logits.flatten(2)[..., cells]

    def log_depth(self, features: Sequence[Tensor]) -> Tensor:
        """See `LastLayers`."""
        return self.adapter(soft_decode(self._heads(features)[1]))[0, 0]

    def decoded(self, votes: Tensor) -> Tensor:
        """See `LastLayers`."""
        log_depth = votes_as_log_depth(votes, self.decoder.shape.bins)
        return self.adapter(log_depth[None, None, None]).flatten()

    def moved(self, votes: Tensor, log_ratio: Tensor) -> Tensor:
        """See `LastLayers`. The adapter's slope is near enough to 1."""
        return votes + log_ratio / bin_width(self.decoder.shape.bins)


def upsample(values: Tensor, blend: Tensor) -> Tensor:
    """(B, C, h, w) cells to pixels, each a convex mix of the 3x3 cells around it.

    A pixel can take all of its value from one side of an edge, and never overshoots.
    """
    height, width = values.shape[2:]
    # A softmax, written out: a row of ones sums its weights in the same product.
    weights = blend.permute(0, 2, 3, 1).clamp(-30, 30).exp().unflatten(-1, (9, -1))
    padded = functional.pad(values.contiguous(), (1, 1, 1, 1), mode="replicate")
    padded = torch.cat([padded, torch.ones_like(padded[:, :1])], 1).permute(0, 2, 3, 1)
    shifts = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
    sums = (torch.stack(shifts, -1) @ weights).unflatten(-1, (UPSAMPLING, UPSAMPLING))
    sums = sums.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
    return sums[:, :-1] / sums[:, -1:]
