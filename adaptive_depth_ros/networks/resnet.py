"""The paper's own network: ResNet-50, a transposed-convolution decoder, and uniform bins."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.encoder import IMAGENET_MEAN, IMAGENET_STD

HUB_NAME = "microsoft/resnet-50"
FILE = "resnet50.safetensors"
FORMAT_VERSION = 1
STRIDE = 32
REFERENCE_FOCAL_PX = 370.0
"""Outputs are metres as seen under this focal length: about KITTI's and NYU's, once resized."""
_STAGES = (256, 512, 1024, 2048)
_WIDTHS = (256, 128, 64, 32, 16)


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


SCENARIOS = {"outdoor": Scenario(192, 640, 160, 80.0), "indoor": Scenario(320, 480, 40, 10.0)}


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    layer = nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ELU(inplace=True))


class Trunk(NamedTuple):
    """What the frozen layers give: features at an eighth and a quarter of the input's size."""

    eighth: Tensor
    quarter: Tensor


class Tail(nn.Module):
    """The three decoder layers and the heads that adapt."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__()
        self.scenario = scenario
        self.layers = nn.ModuleList(map(_doubling, _WIDTHS[1:], _WIDTHS[2:]))
        self.outlets = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in _WIDTHS[2:])
        self.ordinal = nn.Linear(_WIDTHS[-1], scenario.bins)
        # The bins start in order, as steps of the first feature. From random weights they would
        # take thousands of steps to sort themselves.
        with torch.no_grad():
            unit_bins = scenario.bins / 8
            self.ordinal.weight[:, 0] = unit_bins / 2
            self.ordinal.bias.copy_((unit_bins - torch.arange(scenario.bins) - 0.5) / 2)
            for outlet in self.outlets:
                outlet.get_parameter("weight").zero_()[0, 0] = scenario.far_m / 8
                outlet.get_parameter("bias").fill_(scenario.far_m / 8)

    def forward(self, trunk: Trunk) -> list[Tensor]:
        """The features at scales 4, 2 and 1, for `outlets`; the last also for `ordinal`."""
        quarter = self.layers[0](trunk.eighth) + trunk.quarter
        half = self.layers[1](quarter)
        return [quarter, half, self.layers[2](half)]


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

    def trunk(self, image: Tensor) -> Trunk:
        """Run the frozen layers on a (B, 3, H, W) RGB image in 0..1."""
        mean, std = (image.new_tensor(x)[:, None, None] for x in (IMAGENET_MEAN, IMAGENET_STD))
        image = ((image - mean) / std).contiguous(memory_format=torch.channels_last)
        *_, quarter, eighth, sixteenth, last = self.encoder(
            image, output_hidden_states=True
        ).hidden_states
        last = self.layers[0](last) + self.skips[0](sixteenth)
        return Trunk(self.layers[1](last) + self.skips[1](eighth), self.skips[2](quarter))

    def to_bytes(self, about: dict[str, Any]) -> bytes:
        """The content of FILE."""
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "scenario": json.dumps(asdict(self.tail.scenario)),
            "about": json.dumps(about),
        }
        state = {name: value.cpu().contiguous() for name, value in self.state_dict().items()}
        return safetensors.torch.save(state, metadata)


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
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise ModelError(f"{path} has the newer format {version}; upgrade the package")
        scenario = Scenario(**json.loads(metadata["scenario"]))
        if scenario not in SCENARIOS.values():
            raise ValueError(scenario)
        network = PaperNetwork(scenario)
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged; write it again with pretrain") from error
    return network.eval()
