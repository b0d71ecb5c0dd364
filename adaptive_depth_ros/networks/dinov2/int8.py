"""The network with its linear layers in int8, as ONNX Runtime's own operators.

Each product rounds its whole input to 256 levels, so a few loud channels would leave the rest
with none. SmoothQuant (Xiao et al., 2023) moves half of that imbalance into the weights.
"""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from adaptive_depth_ros.networks.dinov2.encoder import Block, Encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.dinov2.sizes import HEAD_WIDTH
from adaptive_depth_ros.networks.tensor_files import reading

CALIBRATION = Path(__file__).parents[2] / "weights" / "int8.safetensors"
"""For each of the encoder's `linear_layers`: its input channels' usual mean, least and most."""
_LEVELS = 64
"""To each side. Seven bits keep processors without VNNI from saturating, and all results alike."""
_UNEVEN_BLOCKS, _LEAST_HIDDEN_REACH = 4, 0.2
"""Smoothing a hidden layer costs a pass over it, which pays only in the first blocks."""
_DECODER_LAYERS = ("fuse", "from_tokens", "to_middle", "fc1", "fc2")


def _vendor_operator(
    name: str, inputs: list[Tensor | None], width: int, **attributes: int
) -> Tensor:
    shape = (*inputs[0].shape[:-1], width)  # type: ignore[union-attr]
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}",
        inputs,
        dict(attributes),
        dtype=torch.float,
        shape=shape,
        version=1,
    )


def fused_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """As `attend`. It runs only once exported."""
    width = queries.shape[-1]
    return _vendor_operator(
        "MultiHeadAttention", [queries, keys, values], width, num_heads=width // HEAD_WIDTH
    )


class Int8Linear(nn.Module):
    """It runs only once exported. Its bias makes up for the rounding at the `mean` input."""

    def __init__(self, weight: Tensor, bias: Tensor, mean: Tensor | None = None) -> None:
        super().__init__()
        step = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / _LEVELS
        levels = (weight / step).round()
        self.levels, self.step = nn.Buffer(levels.T.char().contiguous()), nn.Buffer(step[:, 0])
        self.bias = nn.Buffer(bias + (0 if mean is None else (weight - levels * step) @ mean))

    def forward(self, inputs: Tensor) -> Tensor:
        """As `nn.Linear`."""
        operands = [inputs, self.levels, self.step, None, self.bias]
        return _vendor_operator("DynamicQuantizeMatMul", operands, len(self.bias))


class _Scaled(nn.Module):
    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.factors = nn.Buffer(factors)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * self.factors


def linear_layers(encoder: Encoder) -> Iterator[tuple[str, nn.Linear]]:
    """Those of its blocks, by name."""
    named = encoder.blocks.named_modules()
    return ((name, layer) for name, layer in named if isinstance(layer, nn.Linear))


def _smoothed(
    layer: nn.Linear, mean: Tensor, centre: Tensor, reach: Tensor
) -> tuple[Int8Linear, Tensor]:
    """The layer for inputs that are less `centre` and times some factors; and those factors."""
    factors = (layer.weight.norm(dim=0).clamp(min=1e-6) / reach.clamp(min=1e-3)).sqrt()
    bias = layer.bias + layer.weight @ centre
    return Int8Linear(layer.weight / factors, bias, (mean - centre) * factors), factors


def _quantise(block: Block, inputs: dict[str, Tensor], *, is_uneven: bool) -> None:
    for name, norm in (("qkv", block.norm1), ("fc1", block.norm2)):
        mean, least, most = inputs[name]
        centre = (most + least) / 2
        layer, factors = _smoothed(getattr(block, name), mean, centre, most - centre)
        setattr(block, name, layer)
        norm.weight.mul_(factors)
        norm.bias.sub_(centre).mul_(factors)
    if is_uneven:
        mean, _, most = inputs["fc2"]
        reach = most.clamp(min=_LEAST_HIDDEN_REACH)
        layer, factors = _smoothed(block.fc2, mean, torch.zeros_like(mean), reach)
        block.add_module("fc2", nn.Sequential(_Scaled(factors), layer))
    for name, plain in list(block.named_children()):
        if isinstance(plain, nn.Linear):
            setattr(block, name, Int8Linear(plain.weight, plain.bias, inputs[name][0]))
    block.attend = fused_attention


def quantise_encoder(encoder: Encoder) -> None:
    """In place. Keys and values keep their meaning, so the float encoder's prompt cache fits."""
    with reading(CALIBRATION, "install the package again") as (stored, _):
        for index, block in enumerate(encoder.plain + encoder.prompted):
            inputs = {k: stored[f"{index}.{k}"].float() for k in ("qkv", "out", "fc1", "fc2")}
            _quantise(block, inputs, is_uneven=index < _UNEVEN_BLOCKS)


class Int8Graph(FrameGraph):
    """A domain's wide layers are rounded as it is fed in."""

    @staticmethod
    @torch.no_grad()
    def as_run(weights: DomainWeights) -> DomainWeights:
        """See `FrameGraph`."""
        for name, layer in list(weights.named_modules()):
            if isinstance(layer, nn.Linear) and name.endswith(_DECODER_LAYERS):
                weights.set_submodule(name, Int8Linear(layer.weight, layer.bias))
        return weights
