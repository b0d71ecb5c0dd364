"""DSSP Eq. 5-6 on transformers' own DINOv2."""

from pathlib import Path

import torch
from torch import Tensor
from transformers import Dinov2Config, Dinov2Model

from adaptive_depth_ros.networks.dinov2 import encoder as dino
from adaptive_depth_ros.networks.dinov2.sizes import HEAD_WIDTH, SMALL


def stock_encoder(folder: Path | None = None) -> Dinov2Model:
    """The encoder as transformers runs it."""
    config = Dinov2Config(
        hidden_size=SMALL.width, num_attention_heads=SMALL.width // HEAD_WIDTH, image_size=518
    )
    return Dinov2Model.from_pretrained(dino.find_weights(folder).parent, config=config).eval()


def literal_taps(model: Dinov2Model, image: Tensor, prompts: Tensor) -> list[Tensor]:
    """DSSP Eq. 5-6 to the letter: prompts enter each block as tokens, whose outputs are dropped."""
    mean, std = (
        image.new_tensor(x)[:, None, None] for x in (dino.IMAGENET_MEAN, dino.IMAGENET_STD)
    )
    tokens, taps = model.embeddings((image - mean) / std), []
    for index, block in enumerate(model.encoder.layer):
        extra = (
            prompts[index - SMALL.plain_blocks] if index >= SMALL.plain_blocks else prompts[0, :0]
        )
        joined = block(torch.cat([tokens[:, :1], extra[None], tokens[:, 1:]], 1))
        tokens = torch.cat([joined[:, :1], joined[:, 1 + len(extra) :]], 1)
        if (index + 1) % SMALL.plain_blocks == 0:
            taps.append(tokens)
    return taps
