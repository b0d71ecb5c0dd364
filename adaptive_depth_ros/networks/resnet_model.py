"""Run the paper's network: frozen layers once a frame, and the full-size logits in tiles."""

import math
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.inputs import image_tensor
from adaptive_depth_ros.networks.heads import count_votes
from adaptive_depth_ros.networks.protocol import Selection, spread
from adaptive_depth_ros.settings import Settings

_CPU_TILE = 1024
"""Pixels whose logits fit a core's cache."""
_NEAREST_BINS = 0.5


class ResnetPass:
    """A cell is one pixel of the network's input."""

    selection = Selection(BASE, novel=False, novelty=math.nan)
    error: Floats = np.full((1, 1), np.nan, np.float32)

    def __init__(
        self, trunk: resnet.Trunk, source: resnet.Tail, camera: Camera, focal: float, *, hard: bool
    ) -> None:
        self._trunk, self.source, self._camera, self._hard = trunk, source, camera, hard
        self._lens_factor = focal / resnet.REFERENCE_FOCAL_PX

    @cached_property
    def features(self) -> list[Floats]:
        """What the frozen layers give."""
        return [one[0].movedim(0, -1).cpu().numpy() for one in self._trunk]

    def heads(self, layers: nn.Module, cells: int) -> tuple[Tensor, Tensor]:
        """Regressed metres, and the logits of about `cells` pixels."""
        last = layers(self._trunk)[-1]
        pixels = last[0].movedim(0, -1).flatten(0, 1)
        chosen = pixels[spread(len(pixels), cells)]
        logits = layers.get_submodule("ordinal")(chosen)
        return layers.get_submodule("outlets.2")(last) * self._lens_factor, logits.T[None]

    @torch.no_grad()
    def _decode(self, layers: nn.Module) -> Floats:
        last, ordinal = layers(self._trunk)[-1][0], layers.get_submodule("ordinal")
        pixels = last.movedim(0, -1).flatten(0, 1)
        tiles = pixels.split(len(pixels) if pixels.is_cuda else _CPU_TILE)
        votes = torch.cat([count_votes(ordinal(tile), hard=self._hard) for tile in tiles])
        depth_m = votes.clamp(min=_NEAREST_BINS) * (self.source.scenario.bin_m * self._lens_factor)
        return depth_m.log().view(last.shape[1:]).cpu().numpy()

    @cached_property
    def _frozen(self) -> Floats:
        return self._decode(self.source)

    def decode(self, layers: nn.Module | None = None) -> Floats:
        """Log metres for each pixel."""
        return self._frozen if layers is None else self._decode(layers)

    def depth_m(self, log_depth: Floats | None = None) -> Floats:
        """Metres at the frame's size."""
        small_m = np.exp(self._frozen if log_depth is None else log_depth)
        return np.asarray(cv2.resize(small_m, (self._camera.width, self._camera.height)))


def input_camera(camera: Camera, scenario: resnet.Scenario) -> Camera:
    """About the scenario's number of pixels, in the camera's shape."""
    height = math.sqrt(scenario.height * scenario.width / camera.aspect) / resnet.STRIDE
    rows, columns = (max(round(side), 2) for side in (height, height * camera.aspect))
    return camera.resized(columns * resnet.STRIDE, rows * resnet.STRIDE)


class ResnetModel:
    """It has no domains, and states no error."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._device, self._hard = claim_device(settings), settings.adapt_preset == "paper"
        self.name = f"torch float32 on {self._device.type}, ResNet-50"
        self._network = network = resnet.read_network(path)
        for layer in list(network.encoder.modules()):
            if isinstance(norm := getattr(layer, "normalization", None), nn.BatchNorm2d):
                layer.convolution = fuse_conv_bn_eval(layer.convolution, norm)  # type: ignore[type-var]
                layer.normalization = nn.Identity()
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, image: Pixels, camera: Camera, *, stream: bool) -> ResnetPass:  # noqa: ARG002
        """Run the frozen layers."""
        tail = self._network.tail
        view = input_camera(camera, tail.scenario)
        trunk = self._network.trunk(image_tensor(image, view.width, view.height, self._device))
        return ResnetPass(trunk, tail, camera, view.focal, hard=self._hard)

    def reset(self) -> None:
        """There is nothing to forget."""
