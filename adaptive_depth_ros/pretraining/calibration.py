"""Measure what the encoder's layers are fed, for rounding them to int8."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import input_image
from adaptive_depth_ros.networks.dinov2.int8 import linear_layers


def layer_inputs(encoder: Encoder, frames: Iterable[Frame]) -> dict[str, Tensor]:
    """The content of `int8.CALIBRATION`, (3, channels) a layer, as a mean over the frames."""
    seen = defaultdict[str, list[Tensor]](list)

    def note(name: str, _layer: nn.Module, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0][0]
        seen[name].append(torch.stack([tokens.mean(0), *tokens.aminmax(dim=0)]))

    hooks = [one.register_forward_pre_hook(partial(note, k)) for k, one in linear_layers(encoder)]
    for frame in frames:
        encoder(input_image(frame.image, frame.camera, "balanced", encoder.device))
    for hook in hooks:
        hook.remove()
    return {name: torch.stack(values).mean(0).half() for name, values in seen.items()}
