"""The TTA paper's own network: ResNet-50, a transposed-convolution decoder, and uniform bins."""

import copy
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.devices import claim_device, image_tensor
from adaptive_depth_ros.networks.dinov2.encoder import IMAGENET_MEAN, IMAGENET_STD
from adaptive_depth_ros.networks.heads import LastLayers, count_votes
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights
from adaptive_depth_ros.networks.tensor_files import reading, serialise
from adaptive_depth_ros.settings import Settings

HUB_NAME = "microsoft/resnet-50"
FILE = "resnet50.safetensors"
STRIDE = 32
REFERENCE_FOCAL_PX = 370.0
"""Outputs are metres as seen under this focal length: about KITTI's and NYU's, once resized."""
_STAGES = (256, 512, 1024, 2048)
_WIDTHS = (256, 128, 64, 32, 16)
_CPU_TILE = 1024
"""Pixels whose logits fit a core's cache."""
_NEAREST_BINS = 0.5
_FIRST_SLOPE = 5.0


@dataclass(frozen=True)
class Scenario:
    """The input size, and K bins from 0 to beta."""

    height: int
    width: int
    bins: int
    far_m: float

    @property
    def bin_m(self) -> float:
        """The width of a bin."""
        return self.far_m / self.bins

    def view(self, camera: Camera) -> Camera:
        """The input's camera: about the scenario's number of pixels, in the camera's shape."""
        height = math.sqrt(self.height * self.width / camera.aspect) / STRIDE
        rows, columns = (max(round(side), 2) for side in (height, height * camera.aspect))
        return camera.resized(columns * STRIDE, rows * STRIDE)


SCENARIOS = {"outdoor": Scenario(192, 640, 160, 80.0), "indoor": Scenario(320, 480, 40, 10.0)}


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    layer = nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)
    # Kernels that start as bilinear ones leave no checkerboard to unlearn.
    taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    layer.weight.data = layer.weight.data[..., :1, :1] * 2 * taps * taps[:, None]
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ELU(inplace=True))


class Tail(LastLayers):
    """The three decoder layers and the heads that adapt."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__()
        self.scenario, self.counts_hard = scenario, False
        self.layers = nn.ModuleList(map(_doubling, _WIDTHS[1:], _WIDTHS[2:]))
        self.outlets = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in _WIDTHS[2:])
        self.ordinal = nn.Linear(_WIDTHS[-1], scenario.bins)
        # The bins start in order, as steps of the first feature in log depth. From random weights
        # they would take thousands of steps to sort themselves.
        with torch.no_grad():
            usual_m, centres_m = (
                scenario.far_m / 6,
                (torch.arange(scenario.bins) + 0.5) * scenario.bin_m,
            )
            self.ordinal.weight.mul_(0.2)[:, 0] = _FIRST_SLOPE * 1.5
            self.ordinal.bias.copy_(_FIRST_SLOPE * (usual_m / 2 / centres_m).log())
            for outlet in self.outlets:
                outlet.get_parameter("weight").zero_()[0, 1] = usual_m
                outlet.get_parameter("bias").fill_(usual_m)

    def scales(self, features: Sequence[Tensor]) -> list[Tensor]:
        """The features at scales 4, 2 and 1, for `outlets`; the last also for `ordinal`."""
        quarter = self.layers[0](features[0]) + features[1]
        half = self.layers[1](quarter)
        return [quarter, half, self.layers[2](half)]

    def forward(self, features: Sequence[Tensor], cells: slice | Tensor) -> tuple[Tensor, Tensor]:
        """See `LastLayers`."""
        last = self.scales(features)[-1]
        logits = self.ordinal(last[0].movedim(0, -1).flatten(0, 1)[cells])
        return self.outlets[-1](last), logits.T[None]

    def log_depth(self, features: Sequence[Tensor]) -> Tensor:
        """TTA Eq. 4 for every pixel."""
        last = self.scales(features)[-1][0]
        pixels = last.movedim(0, -1).flatten(0, 1)
        tiles = pixels.split(len(pixels) if pixels.is_cuda else _CPU_TILE)
        votes = torch.cat([count_votes(self.ordinal(t), hard=self.counts_hard) for t in tiles])
        return self.decoded(votes).view(last.shape[1:])

    def decoded(self, votes: Tensor) -> Tensor:
        """See `LastLayers`."""
        return (votes.clamp(min=_NEAREST_BINS) * self.scenario.bin_m).log()

    def moved(self, votes: Tensor, log_ratio: Tensor) -> Tensor:
        """See `LastLayers`."""
        return votes * log_ratio.exp()


class PaperNetwork(nn.Module):
    """The encoder and the first two decoder layers are frozen at test time; `tail` is not."""

    def __init__(self, scenario: Scenario, encoder: nn.Module | None = None) -> None:
        import transformers  # noqa: PLC0415 - slow, and the shipped model does without

        super().__init__()
        self.encoder = encoder or transformers.ResNetModel(transformers.ResNetConfig())
        self.layers = nn.ModuleList(map(_doubling, (_STAGES[-1], _WIDTHS[0]), _WIDTHS[:2]))
        self.skips = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))
            for inputs, outputs in zip(_STAGES[2::-1], _WIDTHS, strict=False)
        )
        for skip in self.skips:
            nn.init.constant_(skip.get_parameter("1.weight"), 0.3)
        self.tail = Tail(scenario)

    def trunk(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Frozen features at an eighth and a quarter of a (B, 3, H, W) RGB image in 0..1."""
        mean, std = (image.new_tensor(x)[:, None, None] for x in (IMAGENET_MEAN, IMAGENET_STD))
        image = ((image - mean) / std).contiguous(memory_format=torch.channels_last)
        *_, quarter, eighth, sixteenth, last = self.encoder(
            image, output_hidden_states=True
        ).hidden_states
        last = self.layers[0](last) + self.skips[0](sixteenth)
        return self.layers[1](last) + self.skips[1](eighth), self.skips[2](quarter)

    def to_bytes(self, about: dict[str, Any]) -> bytes:
        """The content of FILE."""
        scenario = json.dumps(asdict(self.tail.scenario))
        return serialise(self.state_dict(), scenario=scenario, about=json.dumps(about))


def imagenet_encoder(folder: Path | None) -> nn.Module:
    """ResNet-50 from `folder` or the hub."""
    import transformers  # noqa: PLC0415

    try:
        return transformers.ResNetModel.from_pretrained(folder or HUB_NAME, use_safetensors=True)
    except OSError as error:
        raise ModelError(
            f"cannot load {folder or HUB_NAME}; give a copy of {HUB_NAME} as --encoder DIR"
        ) from error


def read_network(path: Path) -> PaperNetwork:
    """Read what `PaperNetwork.to_bytes` wrote."""
    with reading(path, "write it again with pretrain") as (tensors, metadata):
        scenario = Scenario(**json.loads(metadata["scenario"]))
        if scenario not in SCENARIOS.values():
            raise ValueError(scenario)
        network = PaperNetwork(scenario)
        network.load_state_dict(tensors)
    return network.eval()


class ResnetNetwork(Network):
    """It has no domains and one input size, and states no error. A cell is one input pixel."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._device = claim_device(settings)
        self.name = f"torch float32 on {self._device.type}, ResNet-50"
        self._network = network = read_network(path)
        network.tail.counts_hard = settings.adapt_preset == "paper"
        for layer in list(network.encoder.modules()):
            if isinstance(norm := getattr(layer, "normalization", None), nn.BatchNorm2d):
                layer.convolution = fuse_conv_bn_eval(layer.convolution, norm)  # type: ignore[type-var]
                layer.normalization = nn.Identity()
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, image: Pixels, camera: Camera, *_: object) -> Prediction:
        """See `Network`."""
        tail = self._network.tail
        view = tail.scenario.view(camera)
        features = self._network.trunk(image_tensor(image, view.width, view.height, self._device))
        log_unit = math.log(view.focal / REFERENCE_FOCAL_PX)
        log_depth = tail.log_depth(features) + log_unit
        depth_m = cv2.resize(log_depth.exp().cpu().numpy(), (camera.width, camera.height))
        return Prediction(np.asarray(depth_m, np.float32), log_depth, features, log_unit)

    def last_layers(self, _weights: Weights) -> LastLayers:
        """See `Network`."""
        return copy.deepcopy(self._network.tail)
