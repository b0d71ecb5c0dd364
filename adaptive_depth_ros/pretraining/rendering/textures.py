"""Procedural grey textures, each a square that tiles."""

from enum import IntEnum
from functools import cache

import numpy as np
from scipy import ndimage

from adaptive_depth_ros.geometry.camera import Floats

SIZE = 128
BLUR_LEVELS = 7
VARIANTS = 4


class Pattern(IntEnum):
    """What a surface looks like."""

    PLAIN = 0
    GRAIN = 1
    MOTTLE = 2
    LEAVES = 3
    PLANKS = 4
    TILES = 5
    BRICKS = 6
    FACADE = 7
    BOOKS = 8
    PICTURE = 9
    KEYS = 10


def noise(rng: np.random.Generator, *sigmas: float | tuple[float, float]) -> Floats:
    """Tiling noise of unit spread, with equal energy at each blur radius."""
    layers = [
        ndimage.gaussian_filter(rng.normal(size=(SIZE, SIZE)), s, mode="wrap") for s in sigmas
    ]
    total = sum(layer / layer.std() for layer in layers)
    return np.asarray((total - np.mean(total)) / np.std(total), np.float32)


def _courses(rng: np.random.Generator, rows: int, columns: int, stagger: float) -> Floats:
    y, x = np.mgrid[:SIZE, :SIZE] / SIZE
    y, x = y * rows, (x * columns + np.floor(y * rows) * stagger) % columns
    shade = rng.normal(1, rng.uniform(0.03, 0.14), (rows, columns))[y.astype(int), x.astype(int)]
    joint = (y % 1 < rows / SIZE) | (x % 1 < columns / SIZE)
    return np.where(joint, rng.uniform(0.5, 0.85), shade).astype(np.float32)


def _facade(rng: np.random.Generator) -> Floats:
    y, x = np.mgrid[:SIZE, :SIZE] / SIZE - 0.5
    half_width, half_height = rng.uniform(0.15, 0.35), rng.uniform(0.2, 0.27)
    edge = np.maximum(abs(x) - half_width, abs(y) - half_height)
    pane = np.where(abs(x) < 0.01, 1.1, 0.25 + 0.08 * noise(rng, 8))
    return np.select([edge < 0, edge < 0.025], [pane, 1.25], 1 + 0.04 * noise(rng, 1, 9))


def _draw(pattern: Pattern, rng: np.random.Generator) -> Floats:
    spines = np.cumsum(rng.random(SIZE) < 0.25)
    standing = np.arange(SIZE)[:, None] % 43 < rng.integers(24, 40, SIZE + 1)[spines]
    drawings = {
        Pattern.PLAIN: lambda: 1 + 0.015 * noise(rng, 2, 12),
        Pattern.GRAIN: lambda: 1 + 0.09 * noise(rng, (0.7, 14), (2, 25)),
        Pattern.MOTTLE: lambda: 1 + rng.uniform(0.04, 0.12) * noise(rng, 0.5, 0.8, 3, 12),
        Pattern.LEAVES: lambda: np.exp(0.45 * noise(rng, 0.8, 1.5, 5)),
        Pattern.PLANKS: lambda: _courses(rng, 8, 1, 0.37) + 0.06 * noise(rng, (0.6, 10)),
        Pattern.TILES: lambda: _courses(rng, 3, 3, 0) + 0.03 * noise(rng, 1, 5),
        Pattern.BRICKS: lambda: _courses(rng, 12, 4, 0.5) + 0.06 * noise(rng, 0.7, 9),
        Pattern.FACADE: lambda: _facade(rng),
        Pattern.BOOKS: lambda: np.where(standing, rng.uniform(0.3, 1.7, SIZE + 1)[spines], 0.15),
        Pattern.PICTURE: lambda: 1 + 0.3 * np.round(noise(rng, 2, 7, 14)).clip(-2, 2),
        Pattern.KEYS: lambda: _courses(rng, 16, 16, 0.3) ** 3,
    }
    return np.asarray(drawings[pattern](), np.float32)


@cache
def atlas() -> Floats:
    """Every texture at every blur, (len(Pattern) * VARIANTS, BLUR_LEVELS, SIZE, SIZE)."""
    rng = np.random.default_rng(0)
    tiles = [_draw(pattern, rng) for pattern in Pattern for _ in range(VARIANTS)]
    sigmas = [0, *(2.0**level / 2 for level in range(1, BLUR_LEVELS))]
    return np.array([[ndimage.gaussian_filter(t, s, mode="wrap") for s in sigmas] for t in tiles])
