"""The decoder that keeps planes flat and steps sharp, both by construction."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.networks.dinov2.decoder import Decoder, DecoderShape, conv, enlarged
from adaptive_depth_ros.networks.dinov2.sizes import TAPS

_KEYS = 24
_SLOPE_UNIT = 0.05
"""In log depth a patch: about that of a wall at 45 degrees."""


class Planes(nn.Module):
    """Each patch takes the mean of what the patches on its surface imply for it.

    A 1% error between neighbours tilts a wall by 11 degrees, so depths are too noisy to give a
    slope, whereas features give it directly. Patch j, at p_j with log depth d_j and slope s_j,
    implies d_j + (s_i + s_j) . (p_i - p_j) / 2 for patch i. Attention weighs the js.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.keys, self.slopes = nn.Linear(width, 2 * _KEYS), nn.Linear(width, 3)
        nn.init.zeros_(self.slopes.weight)
        nn.init.zeros_(self.slopes.bias)

    def forward(self, grid: Tensor, log_depth: Tensor) -> Tensor:
        """(B, rows, columns, width) features and (B, 1, rows, columns) log depth to the latter."""
        axes = (torch.arange(n, device=grid.device).float() for n in grid.shape[1:3])
        places = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).flatten(0, 1)
        places = places - places[-1] / 2
        patches, own = grid.flatten(1, 2), log_depth.flatten(1)[..., None]
        slopes, focus = self.slopes(patches).split([2, 1], -1)
        slopes, focus = slopes * _SLOPE_UNIT, torch.sigmoid(focus - 1)
        queries, keys = self.keys(patches).chunk(2, -1)
        places, squares = places.expand_as(slopes), places.square().sum(-1, keepdim=True)
        # The added columns subtract focus_i |p_i - p_j|^2, less what is the same for every j.
        queries = torch.cat([queries * _KEYS**-0.5, 2 * focus * places, -focus], -1)
        keys = torch.cat([keys, places, squares.expand_as(focus)], -1)
        offsets = own - (slopes * places).sum(-1, keepdim=True) / 2
        means = torch.softmax(queries @ keys.mT, -1) @ torch.cat([offsets, slopes, places], -1)
        offset, slope, place = means.split([1, 2, 2], -1)
        rise = (slope * places + slopes * (places - place)).sum(-1, keepdim=True) / 2
        return (offset + rise).view_as(log_depth)


def extremes(log_depth: Tensor, side: int) -> Tensor:
    """The least and the greatest value around each place, (B, 2, h, w)."""
    both = functional.max_pool2d(torch.cat([-log_depth, log_depth], 1), side, 1, side // 2)
    return torch.cat([-both[:, :1], both[:, 1:]], 1)


def snapped(log_depth: Tensor, sides: Tensor, logits: Tensor) -> Tensor:
    """Keep each value, or take one of its two `sides`, as (B, 2, h, w) `logits` choose.

    Features then need only tell which side of a step a cell is on, and not how high the step is.
    """
    odds = logits.clamp(-20, 20).exp()
    return (log_depth + (odds * sides).sum(1, keepdim=True)) / (1 + odds.sum(1, keepdim=True))


class SharpDecoder(Decoder):
    """Adds `Planes`, a stage at twice the patches' resolution, and two rounds of `snapped`."""

    def __init__(self, shape: DecoderShape) -> None:
        super().__init__(shape)
        width, channels, middle = shape.width, shape.channels, shape.middle
        self.planes = Planes(width)
        self.guide = nn.Sequential(conv(3, 16, 2), nn.GELU(), conv(16, channels, 2))
        self.guide_middle = conv(channels, middle, 2)
        self.from_tokens = nn.Linear(TAPS * shape.encoder_size.width, 2 * middle)
        self.to_middle = nn.Linear(width + 2 * middle, 4 * middle)
        self.middle = nn.ModuleList(conv(middle, middle) for _ in range(2))
        self.to_cells = nn.Linear(middle, 4 * channels)
        self.sides = nn.Conv2d(channels, 4, 1)
        self.doubt = nn.ModuleDict({"hidden": nn.Linear(width, 16), "out": nn.Linear(16, 1)})

    def patch_depth(self, grid: Tensor) -> Tensor:
        """See `Decoder`."""
        return self.planes(grid, super().patch_depth(grid))

    def depth_heads(self) -> list[nn.Module]:
        """See `Decoder`."""
        return [*super().depth_heads(), self.planes, self.sides]

    def first_cells(self, features: Tensor, grid: Tensor, guide: Tensor) -> Tensor:
        """The tokens are read again, since they know where in a patch its edges lie."""
        tokens = self.from_tokens(features[:, 1:]).unflatten(1, grid.shape[1:3])
        patches = self.to_middle(torch.cat([grid.to(tokens.dtype), tokens], -1))
        halves = functional.pixel_shuffle(patches.permute(0, 3, 1, 2), 2) + self.guide_middle(guide)
        halves = halves + self.middle[1](functional.gelu(self.middle[0](functional.gelu(halves))))
        quarters = self.to_cells(functional.gelu(halves).permute(0, 2, 3, 1))
        return functional.pixel_shuffle(quarters.permute(0, 3, 1, 2), 2)

    def scale_error(self, grid: Tensor) -> Tensor:
        """See `Heads`."""
        hidden = functional.gelu(self.doubt["hidden"](grid)).mean((1, 2), keepdim=True)
        return (self.doubt["out"](hidden).float().clamp(-3, 3) - 2).exp()

    def cell_depth(self, cells: Tensor, coarse: Tensor) -> Tensor:
        """See `Decoder`."""
        among_patches, among_cells = (self.sides(cells).contiguous() - 2).chunk(2, 1)
        first = snapped(enlarged(coarse), enlarged(extremes(coarse, 3)), among_patches)
        first = first + self.regression(cells)
        return snapped(first, extremes(first, 3), among_cells)
