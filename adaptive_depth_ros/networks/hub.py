"""A transformers DPT or Depth Anything model, frozen, with prompts in its transformer blocks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.networks.dinov2.encoder import IMAGENET_MEAN, IMAGENET_STD
from adaptive_depth_ros.networks.dinov2.sizes import HEAD_WIDTH
from adaptive_depth_ros.networks.heads import ScaleShiftAdapter
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint
from adaptive_depth_ros.networks.prompts import Prompts
from adaptive_depth_ros.networks.protocol import Weights

_FARTHEST = 200.0
"""Relative depth is 0 for sky. It is floored at the frame's mean over this."""


class Backbone:
    """Prompts join the tokens of every block, and their outputs are dropped: DSSP Eq. 5-6."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        from transformers import AutoModelForDepthEstimation  # noqa: PLC0415 - slow

        try:
            self.model = AutoModelForDepthEstimation.from_pretrained(
                checkpoint.folder, use_safetensors=True, dtype=torch.float32
            )
        except Exception as error:  # transformers, safetensors and torch each have their own.
            raise ModelError(f"cannot load {checkpoint.folder}: {error}") from error
        self.model.requires_grad_(False).eval().to(device)
        self.checkpoint, self.device = checkpoint, device
        self.vit = vit = self.model.dpt if checkpoint.is_dpt else self.model.backbone
        self._side, self._patch = vit.config.image_size, vit.config.patch_size
        spread = ((0.5,) * 3,) * 2 if checkpoint.is_dpt else (IMAGENET_MEAN, IMAGENET_STD)
        self._mean, self._std = torch.tensor(spread, device=device)[..., None, None]
        self.blocks = list(vit.encoder.layer)
        self._prompts: Sequence[Tensor] = ()
        for index, block in enumerate(self.blocks):
            block.forward = partial(self._prompted, block.forward, index)

    @property
    def suits_int8(self) -> bool:
        """Whether the fused attention fits, as it does for the published sizes."""
        config = self.vit.config
        return bool(config.hidden_size == HEAD_WIDTH * config.num_attention_heads)

    def _prompted(
        self, forward: Callable[..., Tensor], index: int, tokens: Tensor, *rest: Any, **named: Any
    ) -> Tensor:
        if not len(self._prompts):
            return forward(tokens, *rest, **named)
        extra = self._prompts[index].to(tokens).expand(len(tokens), -1, -1)
        return forward(torch.cat([tokens, extra], 1), *rest, **named)[:, : tokens.shape[1]]

    def input_size(self, aspect: float) -> tuple[int, int]:
        """Height and width. DPT takes only its square; Depth Anything, any shape."""
        if self.checkpoint.is_dpt:
            return self._side, self._side
        short, long = (
            round(self._side * stretch / self._patch) * self._patch
            for stretch in (1, min(max(aspect, 1 / aspect), 4))
        )
        return (short, long) if aspect >= 1 else (long, short)

    def __call__(self, image: Tensor, prompts: Any = ()) -> Tensor:
        """The model's own output, (B, 1, h, w), for (B, 3, H, W) RGB in 0..1 at `input_size`."""
        self._prompts = prompts
        return self.model((image - self._mean) / self._std).predicted_depth[:, None].float()

    def in_half_precision(self, image: Tensor, prompts: Any = ()) -> Tensor:
        """The same on a GPU."""
        with torch.autocast(self.device.type, torch.half):
            return self(image, prompts)

    def as_log_depth(self, output: Tensor) -> Tensor:
        """It is in metres only for a metric model."""
        if self.checkpoint.is_metric:
            return output.clamp(min=1e-3).log()
        return -(output + output.detach().mean((2, 3), keepdim=True) / _FARTHEST + 1e-12).log()

    @torch.no_grad()
    def block_inputs(self, image: Tensor) -> Tensor:
        """The patches that images bring to each block, (blocks, N, width)."""
        seen: list[Tensor] = []
        hooks = [
            block.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 1:]))
            for block in self.blocks
        ]
        self(image)
        for hook in hooks:
            hook.remove()
        return torch.stack(seen).flatten(1, 2)


def log_zoom(camera: Camera) -> float:
    """The lens's share of log metres, for an input size that does not follow the camera's."""
    return math.log(camera.focal / math.sqrt(camera.width * camera.height))


class BackboneWeights(nn.Module):
    """All that differs between the domains of a hub backbone."""

    def __init__(self, blocks: int, prompt_length: int, width: int) -> None:
        super().__init__()
        self.prompts = Prompts(blocks, prompt_length, width)
        self.adapter = ScaleShiftAdapter()

    @classmethod
    def of(cls, stored: Weights) -> "BackboneWeights":
        """A trainable float32 copy."""
        weights = cls(*stored.tensors["prompts.shared"].shape)
        weights.load_state_dict(stored.tensors)
        return weights
