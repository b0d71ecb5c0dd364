"""One frame's pass through the prompted model, whose heads can be run again under other weights."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.networks.dinov2.graph import Output
from adaptive_depth_ros.networks.dinov2.inputs import log_focal
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import soft_decode
from adaptive_depth_ros.networks.protocol import Selection, spread


def last_layers(domain: Domain, device: torch.device) -> DomainWeights:
    """A copy of a domain in which only the three depth heads require gradients."""
    weights = domain.weights().to(device).requires_grad_(False)
    for head in (weights.decoder.coarse, weights.decoder.regression, weights.decoder.ordinal):
        head.requires_grad_(True)
    return weights


class PromptedPass:
    """The runtime has decoded the frame already, so adapted depth is a factor on its result."""

    def __init__(
        self, output: Output, view: Camera, selection: Selection, source: Callable[[], nn.Module]
    ) -> None:
        self._output, self._log_focal, self._source = output, log_focal(view), source
        self.selection, self.error = selection, output.error

    @property
    def source(self) -> nn.Module:
        """The domain's own weights."""
        return self._source()

    @cached_property
    def features(self) -> list[Floats]:
        """The decoder's features for patches and for cells."""
        trunk = self._output.trunk
        return [one[0].cpu().numpy() for one in (trunk.grid, trunk.cells.movedim(1, -1))]

    def _heads(self, layers: nn.Module) -> tuple[Tensor, Tensor]:
        trunk, decoder = self._output.trunk, layers.decoder
        return decoder.depth(trunk.cells, decoder.patch_depth(trunk.grid))  # type: ignore[union-attr, operator]

    def heads(self, layers: nn.Module, cells: int) -> tuple[Tensor, Tensor]:
        """Regressed metres, and the logits of about `cells` cells."""
        regression, logits = self._heads(layers)
        chosen = logits.flatten(2)[..., spread(regression.numel(), cells)]
        return (regression + self._log_focal).exp(), chosen

    @torch.no_grad()
    def decode(self, layers: nn.Module | None = None) -> Floats:
        """Log metres for each cell."""
        if layers is None:
            return self._frozen
        return self._on_host(layers.adapter(soft_decode(self._heads(layers)[1])))  # type: ignore[operator]

    @cached_property
    def _frozen(self) -> Floats:
        return self._on_host(self._output.trunk.log_depth)

    def _on_host(self, log_depth: Tensor) -> Floats:
        return log_depth[0, 0].cpu().numpy() + np.float32(self._log_focal)

    def depth_m(self, log_depth: Floats | None = None) -> Floats:
        """Metres at the frame's size. Sky stays sky."""
        depth_m = self._output.depth_m
        if log_depth is None:
            return depth_m
        return depth_m * cv2.resize(np.exp(log_depth - self.decode()), depth_m.shape[::-1])
