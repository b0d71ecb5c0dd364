"""Textures and cutouts, each a square that tiles. A texture multiplies a material's colour."""

import string
from collections.abc import Callable
from enum import IntEnum
from functools import cache, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import to_rgb
from adaptive_depth_ros.recordings.folder import read_picture

SIZE = 256
VARIANTS = 40
LEVELS = 7
NEUTRAL = 128
"""The stored value that leaves a colour as it is."""
LEVEL_STARTS = np.cumsum([0] + [(SIZE >> level) + 2 for level in range(LEVELS)])
_Y, _X = (np.mgrid[:SIZE, :SIZE] / SIZE).astype(np.float32)

Pattern = IntEnum(
    "Pattern",
    "PLAIN GRAIN MOTTLE LEAVES PLANKS TILES BRICKS FACADE BOOKS PICTURE KEYS LABEL WEAVE FOLDS "
    "DAPPLE ASPHALT",
)
Cutout = IntEnum("Cutout", "BARS SLATS MESH SPOKES LEAVES")
Texture = tuple[Pattern | Path, int]
"""A pattern or a photograph, and which variant or crop of it."""


def noise(rng: Generator, *sigmas: float | tuple[float, float]) -> Floats:
    """Tiling noise of unit spread, with equal energy at each blur radius."""
    down, across = fft.fftfreq(SIZE)[:, None], fft.rfftfreq(SIZE)
    radii = (np.broadcast_to(sigma, 2) for sigma in sigmas)
    gain = sum(
        np.exp(-20 * ((down * a) ** 2 + (across * b) ** 2)) * (a * b) ** 0.5 for a, b in radii
    )
    total = fft.irfft2(fft.rfft2(rng.standard_normal((SIZE, SIZE), np.float32)) * gain)
    return np.asarray((total - total.mean()) / total.std(), np.float32)


def _courses(rng: Generator, rows: int, columns: int, stagger: float) -> NDArray:
    y, x = _Y * rows, (_X * columns + np.floor(_Y * rows) * stagger) % columns
    shade = rng.normal(1, rng.uniform(0.01, 0.16), (rows, columns))[y.astype(int), x.astype(int)]
    width = rng.uniform(1, 2.5) / SIZE
    return np.where(
        (y % 1 < rows * width) | (x % 1 < columns * width), rng.uniform(0.5, 1.2), shade
    )


def _facade(rng: Generator) -> NDArray:
    """Two storeys of windows."""
    x, y = _X * rng.integers(2, 5) % 1 - 0.5, _Y * 2 % 1 - 0.5
    edge = np.maximum(abs(x) - rng.uniform(0.15, 0.45), abs(y) - rng.uniform(0.18, 0.33))
    bars = (abs(x) < 0.012) | (abs(y - rng.uniform(-0.2, 0.5)) < 0.008)
    pane = np.where(bars, 1.3, rng.uniform(0.2, 0.6) + 0.1 * noise(rng, 5, 20))
    wall = _courses(rng, 64, 24, 0.5) if rng.random() < 0.4 else 1 + 0.04 * noise(rng, 1, 9, 30)
    return np.select([edge < 0, edge < 0.025], [pane, rng.uniform(0.6, 1.5)], wall)


def _collage(rng: Generator, count: int, largest: float, spread: float) -> NDArray:
    """Overlapping shapes of all sizes, whose edges are as common as a photograph's."""
    palette = np.exp(rng.normal(0, spread, (8, 1)) + rng.normal(0, spread * rng.random(), (8, 3)))
    canvas = np.full((SIZE, SIZE, 3), palette[0], np.float32)
    for size in np.sort(largest * rng.random(count) ** 2 + 2)[::-1]:
        centre, colour = rng.uniform(0, SIZE, 2), palette[rng.integers(8)].tolist()
        if rng.random() < 0.5:
            axes = size * rng.uniform(0.3, 1, 2)
            cv2.ellipse(canvas, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), colour, -1)
        else:
            corners = (centre + rng.normal(0, size / 3, (4, 2))).astype(np.int32)
            cv2.fillPoly(canvas, [corners], colour)
    return canvas * (1 + rng.uniform(0, 0.15) * noise(rng, 2, 8, 30))[..., None]


def _label(rng: Generator) -> NDArray:
    paper = _collage(rng, int(rng.integers(0, 8)), 200, rng.choice([0.03, 0.6]))
    ink, y = np.zeros((SIZE, SIZE), np.uint8), int(rng.integers(0, 60))
    while y < SIZE - 30:
        scale = rng.choice([0.3, 0.4, 0.4, 0.8, 1.6])
        y += int(scale * rng.uniform(28, 45))
        line = "".join(
            rng.choice(list(string.ascii_letters + " " * 9), int(rng.uniform(6, 11) / scale))
        )
        cv2.putText(ink, line, (20, y), int(rng.integers(5)), scale, (255,), 1 + int(scale * 1.5))
    return np.where(ink[::-1, :, None] > 100, rng.uniform(0, 0.5, 3), paper)


def _weave(rng: Generator) -> NDArray:
    """Stripes, checks or dots."""
    count, tint = rng.integers(2, 14), np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.2, 3)) - 1
    x, y = _X * count % 1, _Y * count % 1
    stripes, across = x < rng.uniform(0.1, 0.6), y < rng.uniform(0.1, 0.6)
    motifs = (stripes, across, (1.0 * stripes + across) / 2, np.hypot(x - 0.5, y - 0.5) < 0.25)
    return (1 + motifs[rng.integers(4)][..., None] * tint) * _folds(rng)[..., None]


def _folds(rng: Generator) -> NDArray:
    creases = abs(noise(rng, (rng.uniform(8, 40), rng.uniform(8, 40)), 14))
    slope = np.roll(creases, 2, 0) - creases
    return 1 + rng.uniform(0.03, 0.14) * slope / slope.std() + 0.03 * noise(rng, 0.6)


def _books(rng: Generator) -> NDArray:
    spines = np.cumsum(rng.random(SIZE) < 0.13)
    colours = np.exp(rng.normal(-0.1, 0.5, (SIZE + 1, 1)) + rng.normal(0, 0.25, (SIZE + 1, 3)))
    titles = (noise(rng, 1.2) > 0.6) & (noise(rng, (14, 1.5)) > 0.7)
    return np.where(titles[..., None], 1.5, colours[spines][None])


def _asphalt(rng: Generator) -> NDArray:
    cracks = (abs(noise(rng, 3, 25)) < 0.02) & (noise(rng, 25) > rng.uniform(0, 2))
    patches = rng.uniform(0, 0.15) * (noise(rng, 2, (40, 14)) > 1)
    return 1 + 0.05 * noise(rng, 0.5, 0.7, 4, (60, 8)) - 0.3 * cracks - patches


_DRAWINGS: dict[Pattern, Callable[[Generator], NDArray]] = {
    Pattern.PLAIN: lambda rng: 1 + rng.uniform(0, 0.02) * noise(rng, 0.7, 4, 24),
    Pattern.GRAIN: lambda rng: 1 + rng.uniform(0.03, 0.13) * noise(rng, (0.7, 20), (3, 50)),
    Pattern.MOTTLE: lambda rng: 1 + rng.uniform(0.02, 0.13) * noise(rng, 0.5, 1, 3, 16),
    Pattern.LEAVES: lambda rng: (
        _collage(rng, 900, 10, 0.2) * np.exp(0.4 * noise(rng, 1, 2, 9))[..., None]
    ),
    Pattern.PLANKS: lambda rng: (
        _courses(rng, int(rng.integers(5, 13)), 1, 0.37) + 0.06 * noise(rng, (0.8, 20))
    ),
    Pattern.TILES: lambda rng: (
        _courses(rng, n := int(rng.integers(2, 5)), n, 0) + 0.03 * noise(rng, 1, 9)
    ),
    Pattern.BRICKS: lambda rng: _courses(rng, 12, 4, 0.5) + 0.06 * noise(rng, 0.7, 2, 18),
    Pattern.FACADE: _facade,
    Pattern.BOOKS: _books,
    Pattern.PICTURE: partial(_collage, count=70, largest=200, spread=0.55),
    Pattern.KEYS: lambda rng: _courses(rng, 16, 16, 0.3) ** 3,
    Pattern.LABEL: _label,
    Pattern.WEAVE: _weave,
    Pattern.FOLDS: _folds,
    Pattern.DAPPLE: lambda rng: _collage(rng, 300, rng.uniform(10, 60), rng.uniform(0.08, 0.4)),
    Pattern.ASPHALT: _asphalt,
}


def _crop(path: Path, rng: Generator) -> NDArray:
    photo = to_rgb(read_picture(path))[::-1]
    side = max(int(min(photo.shape[:2]) * rng.uniform(0.15, 1)), 1)
    top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
    crop = cv2.resize(photo[top : top + side, left : left + side], (SIZE, SIZE))
    return crop / (crop.mean() + 20)


@lru_cache(800)
def pyramid(texture: Texture) -> Pixels:
    """The texture at each level of detail, side by side, each inside a one-pixel wrapped border."""
    source, variant = texture
    if isinstance(source, Path):
        drawn = _crop(source, np.random.default_rng(variant))
    else:
        drawn = _DRAWINGS[source](np.random.default_rng([source, variant]))
    tile = (np.broadcast_to(np.atleast_3d(drawn), (SIZE, SIZE, 3)) * NEUTRAL).clip(0, 255)
    sheet = np.zeros((SIZE + 2, LEVEL_STARTS[-1], 3), np.uint8)
    for level, start in enumerate(LEVEL_STARTS[:-1]):
        side = SIZE >> level
        small = cv2.resize(tile.astype(np.uint8), (side, side), interpolation=cv2.INTER_AREA)
        sheet[: side + 2, start : start + side + 2] = np.pad(
            small, ((1, 1), (1, 1), (0, 0)), "wrap"
        )
    return sheet


@cache
def solid_part(cutout: Cutout, variant: int) -> NDArray[np.bool_]:
    """Where a cutout leaves material."""
    rng = np.random.default_rng([cutout, variant])
    count, share = rng.integers(3, 8), rng.uniform(0.15, 0.6)
    rim = np.maximum(abs(_X - 0.5), abs(_Y - 0.5)) > 0.45
    if cutout == Cutout.LEAVES:
        return noise(rng, rng.uniform(1.5, 4), 4, 12) > rng.uniform(-0.6, 0.4)
    if cutout == Cutout.SPOKES:
        radius, angle = 2 * np.hypot(_X - 0.5, _Y - 0.5), np.arctan2(_Y - 0.5, _X - 0.5)
        spokes = abs(np.sin(angle * count)) * radius < share * 0.25
        return (radius < 1) & (spokes | (radius > 0.95 - share * 0.55))
    upright, level = _X * count % 1 < share, _Y * count % 1 < share
    meshed = (_X * count % 1 < share / 2) | (_Y * count % 1 < share / 2)
    return rim | {Cutout.BARS: upright, Cutout.SLATS: level, Cutout.MESH: meshed}[cutout]
