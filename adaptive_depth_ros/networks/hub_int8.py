"""A checkpoint on a CPU: its transformer in int8 with fused attention, under ONNX Runtime.

transformers' code fixes the input's size, so there is one graph for each size and prompt length.
"""

import logging
import sys
from collections.abc import Callable
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.int8 import Int8Linear, fused_attention
from adaptive_depth_ros.networks.hub import Backbone
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint, find_checkpoint
from adaptive_depth_ros.networks.onnx_sessions import graph_path, open_session

_SOURCES = ("networks/hub.py", "networks/hub_int8.py", "networks/dinov2/int8.py")
MOST_GAP = 0.05
_log = logging.getLogger(__name__)


class Int8Backbone:
    """Called as a `Backbone` is.

    Some weights round badly, so the first picture runs both ways, and may lead it to `give_up`.
    So does a graph that cannot be built, which would otherwise cost a domain just trained.
    """

    def __init__(self, backbone: Backbone, give_up: Callable[[], None]) -> None:
        self._backbone, self._give_up, self._is_checked = backbone, give_up, False
        self._session = lru_cache(4)(self._open)

    def _open(self, *sizes: int) -> Any:
        checkpoint = self._backbone.checkpoint
        identity = (checkpoint.sha256, checkpoint.config, sizes, metadata.version("transformers"))
        path, folder = graph_path(_SOURCES, identity), checkpoint.folder.absolute()
        return open_session(path, torch.get_num_threads(), __name__, folder, *sizes)

    def __call__(self, image: Tensor, prompts: Any = ()) -> Tensor:
        """See `Backbone`."""
        length = prompts.shape[1] if len(prompts) else 0
        feed = {"image": image.numpy()} | ({"prompts": prompts.numpy()} if length else {})
        try:
            session = self._session(*image.shape[2:], length)
        except ModelError as error:
            _log.warning("Using float32: %s", error)
            self._give_up()
            return self._backbone(image, prompts)
        output = torch.from_numpy(session.run(None, feed)[0])
        if not self._is_checked:
            exact, self._is_checked = self._backbone(image, prompts), True
            if not (gap := float((output - exact).abs().mean() / exact.abs().mean())) <= MOST_GAP:
                _log.warning("Int8 moves this model's output by %.0f%%. Using float32.", 100 * gap)
                self._give_up()
                return exact
        return output


def _attention(_module: nn.Module, *heads: Tensor, **_rest: Any) -> tuple[Tensor, None]:
    """In transformers' form: (B, heads, N, width) in, and (B, N, heads, width) out."""
    mixed = fused_attention(*(one.transpose(1, 2).flatten(2) for one in heads[:3]))
    return mixed.unflatten(2, (heads[0].shape[1], -1)), None


class _Graph(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.model = backbone, backbone.model

    def forward(self, image: Tensor, prompts: Any = ()) -> Tensor:
        return self.backbone(image, prompts)


@torch.no_grad()
def export(checkpoint: Checkpoint, height: int, width: int, prompt_length: int, path: Path) -> None:
    """Write the graph."""
    from transformers import AttentionInterface  # noqa: PLC0415 - slow

    AttentionInterface.register("fused", _attention)
    backbone = Backbone(checkpoint, torch.device("cpu"))
    backbone.vit.config._attn_implementation = "fused"  # noqa: SLF001
    for block in backbone.blocks:
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear):
                block.set_submodule(name, Int8Linear(layer.weight, layer.bias))
    inputs = {"image": torch.zeros(1, 3, height, width)}
    if prompt_length:
        tokens = (len(backbone.blocks), prompt_length, backbone.vit.config.hidden_size)
        inputs["prompts"] = torch.zeros(tokens)
    torch.onnx.export(
        _Graph(backbone).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        dynamo=True,
        external_data=False,
    )


if __name__ == "__main__":
    out, source, rows, columns, length = sys.argv[1:]
    if found := find_checkpoint(source):
        export(found, int(rows), int(columns), int(length), Path(out))
