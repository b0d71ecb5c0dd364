"""Losses on tilt and on edges, which AbsRel hardly notices."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.dssp.losses import frame_means
from adaptive_depth_ros.learning.views import Batch
from adaptive_depth_ros.networks.dinov2.decoder import CELLS, UPSAMPLING
from adaptive_depth_ros.networks.dinov2.sizes import PATCH
from adaptive_depth_ros.networks.heads import FOCAL_UNIT_PX

_STEP = 0.08
"""In log depth, across two pixels."""
_WINDOW, _STRIDE = 8, 3
"""Within a window of pixels, an edge counts as being in the right place."""


class Slopes(NamedTuple):
    """True slopes of log depth by x/z and y/z, (B, 2, h, w), and where the surface is flat."""

    slopes: Tensor
    flat: Tensor
    focal: Tensor
    """In steps of the grid."""

    def on_patches(self) -> "Slopes":
        """From cells."""
        slopes, share = pooled(self.slopes, self.flat, CELLS)
        return Slopes(slopes, share > 0.6, self.focal / CELLS)


def pooled(values: Tensor, known: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The mean of the known values in each square, and their share of it."""
    share = functional.avg_pool2d(known.float(), side)
    return functional.avg_pool2d(values * known, side) / share.clamp(min=1e-6), share


def _slopes_and_bend(log_depth: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Central differences, and second differences of 1/z, which a plane has none of."""
    padded = functional.pad(log_depth, (reach,) * 4, value=math.nan)
    inner, span = slice(reach, -reach), 2 * reach
    before = torch.cat([padded[..., inner, :-span], padded[..., :-span, inner]], 1)
    after = torch.cat([padded[..., inner, span:], padded[..., span:, inner]], 1)
    bend = ((log_depth - before).exp() + (log_depth - after).exp() - 2).abs().sum(1, keepdim=True)
    return (after - before) / span, bend


def true_slopes(batch: Batch) -> Slopes:
    """On cells. A sensor's slopes are taken over three times the span, for its noise and steps."""
    cells, share = pooled(
        batch.log_depth.nan_to_num(0, 0, 0), batch.log_depth.isfinite(), UPSAMPLING
    )
    cells = torch.where(share > 0.5, cells, math.nan)
    (fine, fine_bend), (wide, wide_bend) = (_slopes_and_bend(cells, reach) for reach in (1, 3))
    flat = torch.where(batch.exact, fine_bend < 0.02, (wide_bend < 0.03) & (fine_bend < 0.05))
    focal = batch.log_focal.exp() * (FOCAL_UNIT_PX * CELLS / PATCH)
    return Slopes(torch.where(batch.exact, fine, wide).nan_to_num(0, 0, 0) * focal, flat, focal)


def _normals(slopes: Tensor) -> Tensor:
    length = (1 + slopes.square().sum(1, keepdim=True)).sqrt()
    return torch.cat([slopes, torch.ones_like(length)], 1) / length


def tilt_loss(log_depth: Tensor, truth: Slopes) -> Tensor:
    """How far the normals between neighbours differ from the truth's, which ripple raises too."""
    slopes = torch.cat([log_depth.diff(dim=3)[..., :-1, :], log_depth.diff(dim=2)[..., :-1]], 1)
    flat = truth.flat[..., :-1, :-1] & truth.flat[..., 1:, :-1] & truth.flat[..., :-1, 1:]
    gaps = (_normals(slopes * truth.focal) - _normals(truth.slopes[..., :-1, :-1])).abs()
    # A frame with a few flat spots must not count as much as one that is full of them.
    counts = flat.sum((1, 2, 3)) + 0.1 * flat[0].numel()
    return ((gaps * flat).sum((1, 2, 3)) / counts).mean()


def _steps(log_depth: Tensor) -> Tensor:
    down = log_depth[..., 2:, 1:-1] - log_depth[..., :-2, 1:-1]
    return torch.maximum(down.abs(), (log_depth[..., 1:-1, 2:] - log_depth[..., 1:-1, :-2]).abs())


@torch.no_grad()
def beside_edges(log_depth: Tensor, truth: Tensor) -> Tensor:
    """The pixels within about a cell of a step in either."""
    steps = functional.pad(
        torch.maximum(_steps(truth).nan_to_num(0, 0, 0), _steps(log_depth)), (1,) * 4
    )
    cells = functional.max_pool2d(steps, 2 * UPSAMPLING, UPSAMPLING, UPSAMPLING // 2) > _STEP
    return cells.repeat_interleave(UPSAMPLING, 2).repeat_interleave(UPSAMPLING, 3)


def _tamed(values: Tensor, knee: float) -> Tensor:
    """Linear up to about `knee`, so that a skyline does not outweigh a chair's legs."""
    return torch.log1p(values / knee) * knee


def edge_loss(log_depth: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Each frame's, against exact labels.

    Matching gradients pixel by pixel charges twice for a sharp edge that is one pixel off, and so
    teaches blur. Here each window must hold as high a step as the truth's, with no more variation
    in all, which a ragged edge would have. The error less its local mean then places the edge.
    """

    def highest(values: Tensor) -> Tensor:
        return _tamed(functional.max_pool2d(_steps(values), _WINDOW - 2, _STRIDE), 0.2)

    def variation(values: Tensor) -> Tensor:
        total = values.diff(dim=3)[..., 1:, :].abs() + values.diff(dim=2)[..., 1:].abs()
        return functional.avg_pool2d(total, _WINDOW - 1, _STRIDE)

    whole = functional.avg_pool2d(known.float(), _WINDOW, _STRIDE) > 0.999
    height = (highest(log_depth) - highest(truth)).abs()
    ragged = torch.relu(variation(log_depth) - variation(truth))
    gap = log_depth - truth
    sums = functional.avg_pool2d(torch.cat([gap * known, known], 1), _WINDOW)
    sums = functional.avg_pool2d(sums, 3, 1, 1)
    local = functional.interpolate(
        sums[:, :1] / sums[:, 1:].clamp(min=0.01), gap.shape[2:], mode="bilinear"
    )
    return frame_means(2 * height + ragged, whole) + 2 * frame_means(
        _tamed((gap - local).abs(), 0.3), known
    )
