"""Training views: what another lens, turned a little, would have seen of a frame."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.networks.dinov2.decoder import OUTPUT_PATCH
from adaptive_depth_ros.networks.dinov2.inputs import (
    PATCH_BUDGETS,
    log_focal,
    patch_grid,
    patch_rays,
)
from adaptive_depth_ros.networks.dinov2.sizes import PATCH


class Batch(NamedTuple):
    """Views of one size. Labels are at the decoder's output size, and NaN where unknown."""

    image: Tensor
    """(B, 3, H, W), uint8."""
    rays: Tensor
    log_depth: Tensor
    """(B, 1, h, w), in the model's output space."""
    sky: Tensor
    log_focal: Tensor
    """(B, 1, 1, 1), as are `metric` and `exact`."""
    metric: Tensor
    exact: Tensor

    def to(self, device: torch.device) -> Batch:
        """The batch on `device`."""
        return Batch(*(part.to(device, non_blocking=True) for part in self))


@dataclass(frozen=True)
class Variety:
    """How far views stray from the recorded camera."""

    plain: float = 0.35
    """The share of views that are the frame as recorded, or its mirror image."""
    zoom: float = 2.0
    roll_deg: float = 25.0
    stretch: float = 0.5
    """The share of the other views whose scene is squeezed or stretched along the optical axis."""
    other_shapes: float = 0.2
    """The share of batches in a shape that no source has."""
    qualities: tuple[float, float, float] = (0.2, 0.72, 0.08)
    """The shares of batches at each input size."""
    flip: bool = True
    close: float = 0.0
    """The share of views that magnify a surface as if the camera had been driven up to it."""
    askew: float = 0.0
    """The share of views with any roll at all."""


_CLOSE_M, _CLOSE_ZOOMS = (0.1, 0.45), (2.5, 16)
_NARROWEST_RAD = math.radians(1.5)
_OTHER_ASPECTS = (0.6, 0.75, 1.0, 4 / 3, 16 / 9, 2.4)


def _close_zoom(
    frame: Frame, view: Camera, variety: Variety, rng: np.random.Generator
) -> float | None:
    """For a `close` view, the zoom that brings the frame's usual depth within reach."""
    if rng.random() >= variety.close or not (frame.metric and frame.has_truth):
        return None
    usual_m = float(np.nanmedian(np.asarray(frame.truth_m)))
    zoom = usual_m / math.exp(rng.uniform(*np.log(_CLOSE_M)))
    span_rad = min(view.width, view.height) / max(view.fx, view.fy)
    return (
        zoom if _CLOSE_ZOOMS[0] < zoom < min(_CLOSE_ZOOMS[1], span_rad / _NARROWEST_RAD) else None
    )


def _aim(
    source: Camera, size: tuple[int, int], zoom: float, variety: Variety, rng: np.random.Generator
) -> tuple[Camera, NDArray[np.float64]]:
    """A view's camera, and the rotation from it to `source`."""
    view = source.resized(*size)
    focal = max(view.fx, view.fy) * zoom
    spare = np.array([source.width / source.fx, source.height / source.fy]) - np.array(size) / focal
    middle = (np.array([source.width, source.height]) - 1) / 2 - (source.cx, source.cy)
    x, y = middle / (source.fx, source.fy) + spare.clip(0) * rng.uniform(-0.5, 0.5, 2)
    cx, cy = (np.array(size) - 1) / 2
    roll = (
        math.radians(variety.roll_deg)
        * rng.uniform(-1, 1)
        * rng.choice([0, 0.15, 1], p=[0.3, 0.55, 0.15])
    )
    if rng.random() < variety.askew:
        roll = rng.choice([-math.pi / 2, math.pi / 2, math.pi, rng.uniform(-math.pi, math.pi)])
    if rng.random() < 0.5:
        view, angles = Camera(*size, focal, focal, cx, cy), (math.atan(x), -math.atan(y), roll)
    else:
        view, angles = Camera(*size, focal, focal, cx - x * focal, cy - y * focal), (0, 0, roll)
    return view, Rotation.from_euler("YXZ", angles).as_matrix()


def _warp(
    picture: NDArray, source: Camera, view: Camera, turn: NDArray, *, labels: bool
) -> NDArray:
    lens = source.resized(*picture.shape[1::-1]).matrix
    return cv2.warpPerspective(
        picture,
        lens @ turn @ np.linalg.inv(view.matrix),
        (view.width, view.height),
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if labels else cv2.INTER_CUBIC),
        borderMode=cv2.BORDER_CONSTANT if labels else cv2.BORDER_REFLECT,
        borderValue=(math.nan,),
    )


def _labels(frame: Frame, output: Camera, turn: NDArray) -> tuple[Floats, Floats]:
    unknown = np.full((output.height, output.width), np.nan, np.float32)
    depth_m, sky = (
        unknown if known is None else _warp(known, frame.camera, output, turn, labels=True)
        for known in (frame.truth_m, frame.sky)
    )
    x, y = output.rays()
    depth_m = depth_m / (turn[2, 0] * x + turn[2, 1] * y + turn[2, 2]).astype(np.float32)
    return np.where(depth_m > 0, depth_m, unknown), np.where(depth_m > 0, np.float32(0), sky)


def make_view(
    frame: Frame,
    grid: tuple[int, int],
    variety: Variety,
    rng: np.random.Generator,
    patch: int = PATCH,
) -> Batch:
    """One view of `grid` patches, each `patch` pixels a side, as a batch of one."""
    rows, columns = grid
    view, turn, zoom = frame.camera.resized(columns * patch, rows * patch), np.eye(3), 1.0
    plain = rng.random() < variety.plain and abs(math.log(view.fx / view.fy)) < 0.1
    if (close := _close_zoom(frame, view, variety, rng)) or not plain:
        power = rng.choice([0, rng.uniform(-0.25, 0), rng.uniform()], p=[0.12, 0.13, 0.75])
        zoom = close or variety.zoom**power
        view, turn = _aim(frame.camera, (view.width, view.height), zoom, variety, rng)
    scales = (view.fx / frame.camera.fx, view.fy / frame.camera.fy)
    size = (round(n * min(s, 1)) for n, s in zip(frame.image.shape[1::-1], scales, strict=True))
    image = _warp(shrink(frame.image, *size), frame.camera, view, turn, labels=False)
    output = view.resized(columns * OUTPUT_PATCH, rows * OUTPUT_PATCH)
    depth_m, sky = _labels(frame, output, turn)
    log_depth = np.log(depth_m) - np.float32(log_focal(view))
    if close or (not plain and rng.random() < variety.stretch):
        # The same picture under another focal length shows a scene scaled along z alone, with the
        # same labels. This makes close-ups, and stops the lens from standing in for the distance.
        factor = 1 / close if close else math.exp(rng.uniform(-0.3 - math.log(max(zoom, 1)), 0.15))
        view = replace(view, fx=view.fx * factor, fy=view.fy * factor)
    if variety.flip and rng.random() < 0.5:
        image, log_depth, sky = image[:, ::-1], log_depth[:, ::-1], sky[:, ::-1]
        view = replace(view, cx=view.width - 1 - view.cx)
    values = (np.float32(log_focal(view)), frame.metric, frame.exact and not close)
    scalars = (np.full((1, 1, 1), value) for value in values)
    parts = (image.transpose(2, 0, 1), patch_rays(view), log_depth[None], sky[None], *scalars)
    return Batch(*(torch.from_numpy(part.copy())[None] for part in parts))


@dataclass(frozen=True)
class Source:
    """Some of the frames of one recording."""

    frames: Sequence[Frame]
    indices: Sequence[int]

    @classmethod
    def whole(cls, frames: Sequence[Frame]) -> Source:
        """All of `frames`."""
        return cls(frames, range(len(frames)))

    def __iter__(self) -> Iterator[Frame]:
        return (self.frames[index] for index in self.indices)

    def thinned(self, count: int) -> Source:
        """At most `count` of the frames, evenly spread."""
        picks = np.linspace(0, len(self.indices) - 1, min(count, len(self.indices)))
        return Source(self.frames, [self.indices[round(pick)] for pick in picks])

    @property
    def weight(self) -> float:
        """Grows slowly with size, so that small sets are seen and a huge one cannot drown them."""
        most = 6000 if self.frames[self.indices[0]].exact else 600
        return math.sqrt(min(len(self.indices), most))


class Views(torch.utils.data.Dataset[Batch]):
    """An endless supply of batches. Each depends only on the seed and its number.

    With a `fixed_grid`, every image has that shape, and the size of its labels.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        size: int,
        variety: Variety,
        seed: int,
        fixed_grid: tuple[int, int] | None = None,
    ) -> None:
        self._fixed_grid = fixed_grid
        self._sources, self._size, self._variety, self.seed = sources, size, variety, seed
        self._weights = np.array([source.weight for source in sources])
        cameras = (source.frames[source.indices[0]].camera for source in sources)
        self._aspects = np.array([camera.aspect for camera in cameras])

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, index])
        aspect = float(rng.choice(self._aspects, p=self._weights / self._weights.sum()))
        if rng.random() < self._variety.other_shapes:
            aspect = float(rng.choice(_OTHER_ASPECTS))
        grid = patch_grid(
            aspect, int(rng.choice(list(PATCH_BUDGETS.values()), p=self._variety.qualities))
        )
        patch = PATCH
        if self._fixed_grid:
            grid, patch = self._fixed_grid, OUTPUT_PATCH
            aspect = grid[1] / grid[0]
        # A source is drawn less often for a shape that would cut most of its picture away.
        chances = self._weights * np.exp(-1.5 * abs(np.log(self._aspects / aspect)))
        views = []
        for choice in rng.choice(len(chances), self._size, p=chances / chances.sum()).tolist():
            source = self._sources[choice]
            frame = source.frames[source.indices[int(rng.integers(len(source.indices)))]]
            views.append(make_view(frame.rectified(), grid, self._variety, rng, patch))
        return Batch(*map(torch.cat, zip(*views, strict=True)))

    def load(self, numbers: range, device: torch.device) -> Iterator[Batch]:
        """The numbered batches on `device`. Worker processes feed a GPU; a CPU is busy enough."""
        on_gpu = device.type == "cuda"
        cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        loader = torch.utils.data.DataLoader(
            self,
            batch_size=None,
            sampler=numbers,
            num_workers=max(cores - 1, 0) if on_gpu and len(numbers) > 200 else 0,
            pin_memory=on_gpu,
            worker_init_fn=_use_one_thread,
        )
        return (batch.to(device) for batch in loader)


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
