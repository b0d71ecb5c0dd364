"""Find where a lens is covered, smeared or blinded.

A depth network takes a white cover for sky, and guesses the road behind a smear. This small network
reads the picture alone, so it serves every model and domain alike.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.geometry.camera import Hidden, Pixels
from adaptive_depth_ros.geometry.pictures import (
    Size,
    grown,
    regions_of,
    resize_nearest,
    shrink,
    size_of,
)
from adaptive_depth_ros.networks.devices import side_thread
from adaptive_depth_ros.networks.dinov2.decoder import ContextBlock, conv
from adaptive_depth_ros.networks.dinov2.inputs import patch_grid
from adaptive_depth_ros.networks.launching import Launcher, in_batches
from adaptive_depth_ros.networks.resampling import Shrink
from adaptive_depth_ros.networks.tensor_files import reading

FILE = "covers.safetensors"
CELL = 4
"""Input pixels a side of one output."""
_BLOCK, _BLOCKS = 16, 70
_LEAST_UNMASKED = 0.3
_LIKELY_LOGIT, _SURE_LOGIT, _LEAST_SURE_SHARE = -1.0, 1.5, 0.02
"""A region counts if so much of the picture in it is surely covered."""


def input_size(aspect: float) -> tuple[int, int]:
    """The width and height that a picture is shown at."""
    rows, columns = patch_grid(aspect, _BLOCKS)
    return columns * _BLOCK, rows * _BLOCK


def can_tell(size: Size) -> bool:
    """Whether a picture is large enough. Enlarged, every one looks smeared."""
    width, height = input_size(size[0] / size[1])
    return size[0] >= width and size[1] >= height


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv(inputs, outputs, stride), nn.BatchNorm2d(outputs), nn.ReLU())


class CoverNet(nn.Module):
    """A U-Net. Its bottom sees the whole picture, which tells a cover from a wall or the sky."""

    def __init__(self) -> None:
        super().__init__()
        self.quarter = nn.Sequential(_layer(5, 16, 2), _layer(16, 32, 2))
        self.eighth = nn.Sequential(_layer(32, 48, 2), _layer(48, 48))
        self.sixteenth = _layer(48, 64, 2)
        self.context = nn.Sequential(*(ContextBlock(64) for _ in range(4)), nn.LayerNorm(64))
        self.to_eighth = nn.Conv2d(64, 48, 1)
        self.to_quarter = nn.Sequential(_layer(48, 32), nn.Conv2d(32, 16, 1))
        self.skip, self.out = nn.Conv2d(32, 16, 1), nn.Sequential(nn.ReLU(), conv(16, 1))

    def forward(self, image: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..255 to the logits of being covered, (B, 1, H / CELL, W / CELL)."""
        grey = image.mean(1, keepdim=True)
        steps = [(grey - grey.roll(1, axis)).abs_().add_(0.5).log_() for axis in (2, 3)]
        pixels = torch.cat([image / 64 - 2, *steps], 1)
        quarter = self.quarter(pixels.contiguous(memory_format=torch.channels_last))
        eighth = self.eighth(quarter)
        whole = self.context(self.sixteenth(eighth).movedim(1, -1)).movedim(-1, 1)
        eighth = torch.relu(eighth + _doubled(self.to_eighth(whole)))
        return self.out(self.skip(quarter) + _doubled(self.to_quarter(eighth)))

    def logits(self, pixels: Tensor) -> Tensor:
        """The same from (B, H, W, 3) of any type, as (B, H / CELL, W / CELL)."""
        # It reads the finest steps between pixels, and has only seen whole levels.
        return self(pixels.movedim(-1, 1).float().round())[:, 0]


def _doubled(values: Tensor) -> Tensor:
    return functional.interpolate(values, scale_factor=2.0, mode="bilinear")


def covered_cells(logits: np.ndarray) -> Hidden | None:
    """The covered cells, and one more around them, where depth is bent; None if there are none."""
    sure = logits > _SURE_LOGIT
    if sure.mean() < _LEAST_SURE_SHARE:
        return None
    labels = regions_of(logits > _LIKELY_LOGIT)
    areas = np.bincount(labels[sure], minlength=labels.max() + 1)
    covered = (areas >= _LEAST_SURE_SHARE * sure.size)[labels]
    return grown(covered, 3, 3) if covered.any() else None


def covered_at_most(logits: Tensor) -> Tensor:
    """1 on all of `covered_cells` and any lesser region, for a graph that cannot label regions."""
    is_any = (logits > _SURE_LOGIT).float().mean() >= _LEAST_SURE_SHARE
    return functional.max_pool2d(((logits > _LIKELY_LOGIT) & is_any).float()[:, None], 3, 1, 1)[
        :, 0
    ]


def beyond_mask(covered: Hidden, hidden: Hidden) -> Hidden | None:
    """A robot's own body looks like a cover. Only a region that lies mostly outside its mask is."""
    labels = regions_of(covered)
    outside = covered & ~resize_nearest(hidden, *covered.shape[::-1])
    areas = [np.bincount(labels[where], minlength=labels.max() + 1) for where in (outside, covered)]
    outside &= (areas[0] > _LEAST_UNMASKED * areas[1])[labels]
    return outside if outside.any() else None


class CoverFinder:
    """The trained network on its hardware. It keeps nothing of a stream."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.network = CoverNet().eval().requires_grad_(False)
        with reading(path, "install the package again") as (tensors, _):
            self.network.load_state_dict(tensors)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._launcher, self._thread = device, Launcher(device), side_thread()
        self._pipeline = lru_cache(16)(self._new_pipeline)

    def _new_pipeline(self, size: Size, _count: int) -> Callable[..., tuple[Tensor, ...]]:
        shrunk = Shrink(size, input_size(size[0] / size[1])).to(self._device)
        return self._launcher.prepared(lambda pictures: (self.network.logits(shrunk(pictures)),))

    def __call__(self, image: Pixels) -> Hidden | None:
        """Over an upright picture, at a smaller size: true where it is covered."""
        return self.start([image])[0]()

    def start(self, images: Sequence[Pixels | None]) -> list[Callable[[], Hidden | None]]:
        """What gives each picture's result, which is None for none. It begins beside the caller."""
        return in_batches(images, lambda one: None if one is None else one.shape, self._launch)

    def _launch(self, images: list) -> list[Callable[[], Hidden | None]]:
        if images[0] is None or not can_tell(size := size_of(images[0])):
            return [lambda: None] * len(images)
        if self._device.type == "cpu":
            if torch.get_num_threads() == 1:
                return [partial(self._on_host, image) for image in images]
            return [self._thread.submit(self._on_host, image).result for image in images]
        wait = self._launcher(self._pipeline(size, len(images)), images, to_host=1)
        return [
            partial(lambda n: covered_cells(wait()[0][n].numpy()), n) for n in range(len(images))
        ]

    @torch.inference_mode()
    def _on_host(self, image: Pixels) -> Hidden | None:
        small = shrink(image, *input_size(image.shape[1] / len(image)))
        return covered_cells(self.network.logits(torch.from_numpy(small)[None])[0].numpy())
