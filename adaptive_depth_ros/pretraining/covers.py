"""Train the network that finds covers, on clean pictures that are soiled as they are drawn."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.networks.covers import CELL, CoverNet, input_size
from adaptive_depth_ros.networks.devices import keep_freed_memory
from adaptive_depth_ros.networks.tensor_files import serialise
from adaptive_depth_ros.pretraining.soiling import Painter
from adaptive_depth_ros.progress import Progress, Report

_PLANS = {"cpu": (5000, 32), "cuda": (24_000, 96)}
"""Steps, and pictures in each."""
_RATE = 3e-3
_KEPT_SIZE = (320, 192)
_ASPECTS = (4 / 3, 4 / 3, 4 / 3, 16 / 9, 16 / 9, 3.3, 0.75)
_SOILED_SHARE, _SHAKEN_EVERY = 0.55, 5
_CLEAN_WEIGHT = 2.0
"""Nearly every real pixel is clean."""


def _stacked(pictures: Iterable[Pixels], device: torch.device) -> Tensor:
    small = np.stack([shrink(picture, *_KEPT_SIZE) for picture in pictures])
    return torch.from_numpy(small).to(device).movedim(-1, 1)


def _cropped(pictures: Tensor, size: tuple[int, int]) -> Tensor:
    """A random window of each, or its mirror image, in 0..1."""
    draw = Painter(pictures)
    spans = (draw.between(0.4, 1.6) * draw.between(0.8, 1.2, 2)).clamp(max=1)[..., 0]
    shifts = (1 - spans) * draw.between(-1, 1, 2)[..., 0]
    spans[:, 0] *= draw.between(-1, 1)[:, 0, 0].sign()
    windows = torch.cat([torch.diag_embed(spans[..., 0]), shifts], -1)
    grid = functional.affine_grid(windows, [len(pictures), 3, *size[::-1]], align_corners=False)
    return functional.grid_sample(pictures / 255, grid, padding_mode="border", align_corners=False)


def _loss(network: CoverNet, pictures: Tensor) -> Tensor:
    image = Painter(pictures).exposed(pictures[torch.randperm(len(pictures))])
    shaken, dirty = image[::_SHAKEN_EVERY], image[: round(_SOILED_SHARE * len(image))]
    shaken[:] = Painter(shaken).shaken(shaken)
    label = torch.zeros_like(image[:, :1, ::CELL, ::CELL])
    dirty[:], label[: len(dirty)] = Painter(dirty).soiled(dirty, CELL)
    weight = label.isfinite() * torch.where(label == 0, _CLEAN_WEIGHT, 1)
    logits = network(Painter(image).sensed(image))
    return functional.binary_cross_entropy_with_logits(logits, label.nan_to_num(), weight)


def train_covers(
    network: CoverNet,
    kinds: Sequence[Iterable[Pixels]],
    device: torch.device,
    report: Report,
    steps: int = 0,
) -> None:
    """Each of the `kinds` of picture gets an equal share of every batch."""
    usual_steps, batch = _PLANS[device.type]
    steps, stacks = steps or usual_steps, [_stacked(kind, device) for kind in kinds]
    keep_freed_memory()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisation = Optimisation([Group(network, _RATE)], steps, 0.05, muon=True)
    for step in range(steps):
        drawn = [one[torch.randint(len(one), (batch // len(stacks),))] for one in stacks]
        clean = _cropped(torch.cat(drawn), input_size(_ASPECTS[step % len(_ASPECTS)]))
        loss = optimisation.descend(partial(_loss, network, clean))
        report(Progress("training", step + 1, steps, loss.item()))


def stored(network: CoverNet, terms: str) -> bytes:
    """The weights file."""
    return serialise({name: one.half() for name, one in network.state_dict().items()}, terms=terms)
