"""The TTA paper's online step on its own network."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.dorn.losses import gradient_smoothness
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.networks import resnet


class LiteralDorn:
    """Two logits a bin at every pixel; the whole network once to update, and once to infer."""

    def __init__(self, path: Path) -> None:
        self._network = network = resnet.read_network(path).requires_grad_(False)
        single = network.tail.ordinal
        self._pairs = nn.Conv2d(single.in_features, 2 * single.out_features, 1)
        for name, value in copy.deepcopy(single.state_dict()).items():
            halves = torch.stack([-value / 2, value / 2], 1).flatten(0, 1)
            parameter = self._pairs.get_parameter(name)
            parameter.data = halves.view_as(parameter)
        weights = [*network.tail.requires_grad_(True).parameters(), *self._pairs.parameters()]
        self._optimiser = torch.optim.Adam(weights, 1e-5)

    def _forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        last = self._network.tail.scales(self._network.trunk(image))[-1]
        beyond = self._pairs(last).unflatten(1, (-1, 2)).softmax(2)[:, :, 1]
        return self._network.tail.outlets[-1](last), beyond

    def __call__(self, frame: Frame) -> Floats:
        """One online step of Eq. 8, then Eq. 4."""
        scenario = self._network.tail.scenario
        pixels = shrink(frame.image, scenario.width, scenario.height)
        image = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
        depth_m, beyond = self._forward(image)
        entropy = -(beyond * beyond.clamp(min=1e-8).log()).sum(1).mean()
        rising = (rises := beyond.diff(dim=1)) > 0
        order = ((rises * rising).sum(1) / rising.sum(1).clamp(min=1)).mean()
        self._optimiser.zero_grad()
        (gradient_smoothness(depth_m, image, literal=True) + entropy + order).backward()
        self._optimiser.step()
        with torch.no_grad():
            depth_m = (self._forward(image)[1] >= 0.5).sum(1, keepdim=True) * scenario.bin_m
        return np.asarray(
            functional.interpolate(depth_m, frame.image.shape[:2], mode="bilinear")[0, 0]
        )
