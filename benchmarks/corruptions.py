"""Faults of the picture that owe nothing to the true depth."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.data import MeasuringSet


def _jpeg(image: NDArray, _rng: np.random.Generator) -> NDArray:
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 6])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def _impulses(image: NDArray, rng: np.random.Generator) -> NDArray:
    draw = rng.random(image.shape, np.float32)
    return np.where(draw < 0.15, (draw < 0.075) * np.uint8(255), image)


def _snow(image: NDArray, rng: np.random.Generator) -> NDArray:
    flakes = np.zeros_like(image)
    for start in rng.integers(0, image.shape[1::-1], (image.size // 1500, 2)):
        end = start + rng.integers((2, 8), (9, 22))
        cv2.line(flakes, start.tolist(), end.tolist(), (170, 170, 170), 2)
    return cv2.add(image, cv2.blur(flakes, (3, 3)))


def _mud(image: NDArray, rng: np.random.Generator) -> NDArray:
    spots = image.copy()
    for centre in rng.integers(0, image.shape[1::-1], (image.size // 6000, 2)):
        cv2.circle(spots, centre.tolist(), int(rng.integers(2, 7)), (45, 35, 25), cv2.FILLED)
    return spots


def _defocus(image: NDArray, _rng: np.random.Generator) -> NDArray:
    return cv2.GaussianBlur(image, (0, 0), image.shape[1] / 100)


def _shake(image: NDArray, _rng: np.random.Generator) -> NDArray:
    return cv2.blur(image, (image.shape[1] // 20, 1))


def _glare(image: NDArray, rng: np.random.Generator) -> NDArray:
    y, x = np.indices(image.shape[:2]) - rng.uniform(0.2, 0.8, (2, 1, 1)) * np.reshape(
        image.shape[:2], (2, 1, 1)
    )
    glow = 300 * np.exp(-(x**2 + y**2) / (image.shape[1] / 3) ** 2)
    return (1.2 * image + glow[..., None]).clip(0, 255).astype(np.uint8)


_Corruption = Callable[[NDArray, np.random.Generator], NDArray]
OPTICAL: dict[str, _Corruption] = {"defocus": _defocus, "shake": _shake, "glare": _glare}
"""Training has milder forms of these."""
CORRUPTIONS: dict[str, _Corruption] = {
    "jpeg": _jpeg,
    "impulses": _impulses,
    "snow": _snow,
    "mud": _mud,
}
"""Training shows none of these."""


def corrupted(data: MeasuringSet, name: str) -> MeasuringSet:
    """The set under one corruption."""
    rng = np.random.default_rng(0)
    frames = [replace(f, image=(CORRUPTIONS | OPTICAL)[name](f.image, rng)) for f in data.frames]
    return replace(data, frames=frames)


def turned(data: MeasuringSet, turns: int) -> MeasuringSet:
    """The set from a camera that is mounted turned, with nothing to say so."""
    frames = [replace(replace(frame, turns=-turns).upright(), turns=None) for frame in data.frames]
    return replace(data, frames=frames)


def with_noise(image: NDArray, rng: np.random.Generator) -> NDArray:
    """The image under sensor noise of 2 grey levels."""
    return (image + rng.normal(0, 2, image.shape)).round().clip(0, 255).astype(np.uint8)
