"""The frozen DINOv2 encoder, with prompts as extra keys and values.

The forward pass is written out because transformers' has no place for prompts, and importing that
library would double the start-up time. A test holds the two equal.
"""

from __future__ import annotations

import hashlib
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.devices import claim_device, mixed_precision
from adaptive_depth_ros.networks.dinov2.sizes import HEAD_WIDTH, PATCH, SMALL, EncoderSize
from adaptive_depth_ros.settings import EncoderSettings

WEIGHTS_FILE = "model.safetensors"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_TRAINED_GRID = 37


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Multi-head attention of (B, N, C) queries over (B, M, C) keys and values."""
    q, k, v = (x.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for x in (queries, keys, values))
    if q.is_cpu and q.dtype == torch.bfloat16:
        # torch's fused kernel does not use a CPU's bfloat16 units; plain products do.
        mixed = torch.softmax((q * q.shape[-1] ** -0.5) @ k.mT, dim=-1) @ v
    else:
        mixed = functional.scaled_dot_product_attention(q, k, v)
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    """A pre-norm transformer block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)
        self.attend = attend

    def forward(self, tokens: Tensor, prompt_cache: Tensor | None = None) -> Tensor:
        """(B, N, C) tokens, which also attend to the (B or 1, L, 2C) keys and values of prompts."""
        queries, keys, values = self.qkv(self.norm1(tokens)).chunk(3, dim=-1)
        if prompt_cache is not None:
            extra = prompt_cache.to(keys.dtype).expand(tokens.shape[0], -1, -1).chunk(2, dim=-1)
            keys, values = torch.cat([extra[0], keys], 1), torch.cat([extra[1], values], 1)
        tokens = tokens + self.out(self.attend(queries, keys, values))
        return tokens + self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class Encoder(nn.Module):
    """DINOv2."""

    def __init__(self, size: EncoderSize) -> None:
        super().__init__()
        self.size, width = size, size.width
        self.embed = nn.Linear(PATCH * PATCH * 3, width)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.position_table = nn.Parameter(torch.zeros(1, width, _TRAINED_GRID, _TRAINED_GRID))
        blocks = [Block(width) for _ in range(size.blocks)]
        self.blocks = nn.ModuleList(blocks)
        self.plain, self.prompted = blocks[: size.plain_blocks], blocks[size.plain_blocks :]
        self.requires_grad_(False)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.class_token.device

    def for_mixed_precision(self) -> Encoder:
        """Round the weights once as `mixed_precision` would in every pass. Then only that runs."""
        with mixed_precision(self.device):
            if torch.is_autocast_enabled(self.device.type):
                for layer in self.modules():
                    if isinstance(layer, nn.Linear):
                        layer.bfloat16()
        return self

    def positions(self, rows: int, columns: int) -> Tensor:
        """The position embedding of a patch grid, (1, rows * columns, width)."""
        table = functional.interpolate(self.position_table.float(), (rows, columns), mode="bicubic")
        return table.flatten(2).transpose(1, 2).contiguous().to(self.position_table)

    def prompt_cache(self, prompts: Tensor) -> Tensor:
        """Keys and values, (blocks, L, 2 * width), of each prompted block's (L, width) prompts.

        DSSP Eq. 5-6 drop the prompts' outputs after each block, so keys and values are all that
        the image ever sees of them, and neither depends on the image.
        """
        pairs = zip(self.prompted, prompts, strict=True)
        return torch.stack(
            [block.qkv(block.norm1(tokens))[:, self.size.width :] for block, tokens in pairs]
        )

    def first_tap(self, image: Tensor, positions: Tensor | None = None) -> Tensor:
        """The (B, 1 + N, width) tokens of a (B, 3, H, W) RGB image in 0..1, before any prompt."""
        if positions is None:
            positions = self.positions(image.shape[2] // PATCH, image.shape[3] // PATCH)
        patches = image.unflatten(2, (-1, PATCH)).unflatten(4, (-1, PATCH))
        patches = patches.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
        tokens = self.embed(patches - 0.5) + positions
        tokens = torch.cat([self.class_token.expand(image.shape[0], -1, -1), tokens], 1)
        for block in self.plain:
            tokens = block(tokens)
        return tokens

    @torch.no_grad()
    def block_inputs(self, image: Tensor) -> Tensor:
        """The patches that images bring to each prompted block, (prompted blocks, N, width)."""
        tokens = [self.first_tap(image)]
        for block in self.prompted[:-1]:
            tokens.append(block(tokens[-1]))
        return torch.stack(tokens)[:, :, 1:].flatten(1, 2)

    def forward(
        self, image: Tensor, prompt_cache: Tensor | None = None, positions: Tensor | None = None
    ) -> list[Tensor]:
        """The tokens after each quarter of the blocks, class token first."""
        taps = [tokens := self.first_tap(image, positions)]
        for index, block in enumerate(self.prompted):
            tokens = block(tokens, None if prompt_cache is None else prompt_cache[index, None])
            if (index + 1) % len(self.plain) == 0:
                taps.append(tokens)
        return taps


def from_published(published: dict[str, Tensor], size: EncoderSize) -> Encoder:
    """Build the encoder from the hub's tensors, folding input normalisation and layer scales in."""
    mean, std = (torch.tensor(x)[:, None, None] for x in (IMAGENET_MEAN, IMAGENET_STD))
    kernel = published["embeddings.patch_embeddings.projection.weight"] / std
    bias = published["embeddings.patch_embeddings.projection.bias"]
    positions = published["embeddings.position_embeddings"]
    state = {
        "embed.weight": kernel.flatten(1),
        "embed.bias": bias + (kernel * (0.5 - mean)).sum((1, 2, 3)),
        "class_token": published["embeddings.cls_token"] + positions[:, :1],
        "position_table": positions[:, 1:].mT.unflatten(2, (_TRAINED_GRID, -1)).contiguous(),
    }
    for index in range(size.blocks):
        source, target = f"encoder.layer.{index}", f"blocks.{index}"
        for kind in ("weight", "bias"):
            parts = (f"{source}.attention.attention.{x}.{kind}" for x in ("query", "key", "value"))
            state[f"{target}.qkv.{kind}"] = torch.cat([published[part] for part in parts])
            for name, origin in (("norm1", "norm1"), ("norm2", "norm2"), ("fc1", "mlp.fc1")):
                state[f"{target}.{name}.{kind}"] = published[f"{source}.{origin}.{kind}"]
            for name, origin, number in (
                ("out", "attention.output.dense", 1),
                ("fc2", "mlp.fc2", 2),
            ):
                scale = published[f"{source}.layer_scale{number}.lambda1"]
                scale = scale[:, None] if kind == "weight" else scale
                state[f"{target}.{name}.{kind}"] = published[f"{source}.{origin}.{kind}"] * scale
    with torch.device("meta"):
        encoder = Encoder(size)
    encoder.load_state_dict(state, assign=True)
    return encoder.eval()


def find_weights(folder: Path | None, size: EncoderSize = SMALL) -> Path:
    """The encoder's weights: in `folder`, else in the hub's cache, else downloaded."""
    if folder is not None:
        return folder / WEIGHTS_FILE
    import huggingface_hub  # noqa: PLC0415 - slow, and not needed with a local folder

    try:
        # A commit hash as the revision is served from the cache without any request.
        return Path(
            huggingface_hub.hf_hub_download(size.hub_name, WEIGHTS_FILE, revision=size.revision)
        )
    except Exception as error:  # The hub client raises its HTTP library's errors too.
        name = size.hub_name
        raise ModelError(
            f"{name} is not cached and cannot be downloaded ({type(error).__name__}). On a "
            f"machine with a network run `hf download {name} {WEIGHTS_FILE} --local-dir DIR`, "
            "copy DIR here, and give it as --encoder DIR (or encoder:=DIR)"
        ) from error


def load_encoder(folder: Path | None = None, size: EncoderSize = SMALL) -> Encoder:
    """The pinned encoder. Other weights are refused, since every domain depends on these."""
    path = find_weights(folder, size)
    if not path.is_file():
        raise ModelError(f"no {WEIGHTS_FILE} in {path.parent}; give a copy of {size.hub_name}")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != size.sha256:
        raise ModelError(f"{path} is damaged or is not {size.hub_name}; download it again")
    return from_published(safetensors.torch.load(data), size)


def open_encoder(settings: EncoderSettings, size: EncoderSize = SMALL) -> Encoder:
    """The encoder on its device."""
    device = claim_device(settings)
    return load_encoder(as_path(settings.encoder), size).to(device)
