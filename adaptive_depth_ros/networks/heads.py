"""The output layers that the two papers define: ordinal depth, and the S2 adapter.

The shipped network's output space is the logarithm of metres per unit of focal length, with the
focal length in hundreds of input pixels. An object of known size fixes that whatever the lens.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

FOCAL_UNIT_PX = 100.0
LOG_NEAR, LOG_FAR = math.log(0.01), math.log(400.0)
_HIDDEN = 16


class LastLayers(nn.Module, ABC):
    """From frozen features to depth. The parameters that may adapt require gradients."""

    @abstractmethod
    def forward(self, features: Sequence[Tensor], cells: slice | Tensor) -> tuple[Tensor, Tensor]:
        """Regressed depth, (1, 1, h, w), and the (1, K, n) ordinal logits of some of the cells."""

    @abstractmethod
    def log_depth(self, features: Sequence[Tensor]) -> Tensor:
        """The decoded output, (h, w)."""

    @abstractmethod
    def decoded(self, votes: Tensor) -> Tensor:
        """The log depth of (N,) counts of bins."""

    @abstractmethod
    def moved(self, votes: Tensor, log_ratio: Tensor) -> Tensor:
        """The counts of bins for depths that are farther by `log_ratio`."""


def bin_width(bins: int) -> float:
    """The width of one bin in the output space."""
    return (LOG_FAR - LOG_NEAR) / bins


def thresholds(bins: int) -> Tensor:
    """The centre of each bin, (bins,)."""
    return LOG_NEAR + (torch.arange(bins) + 0.5) * bin_width(bins)


def probabilities(logits: Tensor) -> Tensor:
    """TTA Eq. 3: that a pixel lies beyond each bin. A logit is the paper's two, subtracted."""
    return torch.sigmoid(logits)


def count_votes(logits: Tensor, *, hard: bool) -> Tensor:
    """TTA Eq. 4, summed along axis 1. Unless `hard`, each bin votes with its probability."""
    # P >= 0.5 where the logit is >= 0. Comparing in place spares a pass over a tensor of booleans.
    votes = logits.clone().ge_(0) if hard else probabilities(logits)
    return votes.sum(1, keepdim=True)


def votes_as_log_depth(votes: Tensor, bins: int) -> Tensor:
    """TTA Eq. 4 on the logarithmic bins."""
    return LOG_NEAR + votes * bin_width(bins)


def soft_decode(logits: Tensor) -> Tensor:
    """TTA Eq. 3-4 with probabilities for votes: (B, K, H, W) logits to (B, 1, H, W) log depth."""
    return votes_as_log_depth(count_votes(logits, hard=False), logits.shape[1])


def bin_loss(logits: Tensor, bins_nearer: Tensor) -> Tensor:
    """The DORN term of TTA Eq. 1 per pixel, (B, 1, H, W), for a truth counted in bins.

    A bin's label is the share of it that lies nearer than the truth, so that soft decoding of the
    labels returns the truth exactly.
    """
    edges = torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    labels = (bins_nearer - edges).clamp(0, 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return entropy.sum(1, keepdim=True)


def ordinal_loss(logits: Tensor, log_depth: Tensor) -> Tensor:
    """`bin_loss` on the logarithmic bins, in units of the output space."""
    width = bin_width(logits.shape[1])
    return bin_loss(logits, (log_depth - LOG_NEAR) / width) * width


class ScaleShiftAdapter(nn.Module):
    """DSSP Eq. 13-16, on log depth, where any scale and shift still give a positive distance."""

    def __init__(self) -> None:
        super().__init__()
        self.scale_in, self.scale_out = nn.Conv2d(1, _HIDDEN, 1), nn.Conv2d(_HIDDEN, 1, 1)
        self.shift_in, self.shift_out = nn.Conv2d(1, _HIDDEN, 1), nn.Conv2d(_HIDDEN, 1, 1)
        self.start_as(1.0, 0.0)

    def start_as(self, scale: float, shift: float) -> None:
        """Become the global fit of Eq. 12."""
        for layer, value in ((self.scale_out, scale), (self.shift_out, shift)):
            nn.init.zeros_(layer.weight)
            nn.init.constant_(layer.get_parameter("bias"), value)

    def forward(self, relative: Tensor) -> Tensor:
        """Map (B, 1, H, W) to (B, 1, H, W)."""
        scale = torch.relu(self.scale_out(torch.relu(self.scale_in(relative))))
        shift = self.shift_out(torch.relu(self.shift_in(relative)))
        return scale * relative + shift
