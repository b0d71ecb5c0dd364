"""The colour of each hit under white light."""

from functools import cache

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.pretraining.rendering.raycast import Hits, per_pixel
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.textures import (
    LEVEL_STARTS,
    LEVELS,
    NEUTRAL,
    SIZE,
    noise,
    pyramid,
)

_SHEETS_A_COLUMN = 120
"""OpenCV samples pictures of at most 32,767 pixels a side."""
_FINE_TEXEL_M = 0.0006


@cache
def _grain() -> Floats:
    return noise(np.random.default_rng(0), 0.7, 2, 6, 20)


def wrapped(texture: Floats, u: Floats, v: Floats) -> Floats:
    """A tiling texture at some texels."""
    u, v = (axis - np.floor(axis / SIZE) * SIZE for axis in (u, v))
    return np.asarray(cv2.remap(texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))


def albedo(scene: Scene, hits: Hits, focal: float) -> Floats:
    """(H, W, 3), with each texture at the level of detail that a pixel can show."""
    shown = np.flatnonzero(np.bincount(hits.solid.ravel()))
    textures = dict.fromkeys(scene.solids[index].material.texture for index in shown)
    places = {texture: divmod(n, _SHEETS_A_COLUMN) for n, texture in enumerate(textures)}
    rows, columns = min(len(places), _SHEETS_A_COLUMN), len(places) // _SHEETS_A_COLUMN + 1
    atlas = np.empty((rows, SIZE + 2, columns, LEVEL_STARTS[-1], 3), np.uint8)
    for texture, (column, row) in places.items():
        atlas[row, :, column] = pyramid(texture)
    table = np.zeros((len(scene.solids), 8))
    for index in shown:
        _, _, size_m, _, material = scene.solids[index]
        periods_m = (material.period_m,) * 3 if material.period_m else size_m
        table[index] = (*periods_m, *material.colour, *places[material.texture])
    values = per_pixel(table, hits.solid)

    def on_face(vectors: Floats) -> tuple[Floats, Floats]:
        x, y, z = vectors
        return np.where(hits.facing == 0, y, x), np.where(hits.facing == 2, y, z)

    (u_m, v_m), (across_m, up_m) = on_face(hits.local_m), on_face(values[:3])
    slant = abs((hits.normals * hits.rays).sum(0)).clip(0.02, 1)
    pixel_m = np.minimum(hits.depth_m, 1e3) / np.float32(focal) / np.sqrt(slant)
    level = np.log2(pixel_m * SIZE / np.sqrt(across_m * up_m)).clip(0, LEVELS - 1).astype(int)
    side = (SIZE >> level).astype(np.float32)
    u, v = (axis - np.floor(axis) for axis in (u_m / across_m + 0.5, v_m / up_m + 0.5))
    left = values[6] * int(LEVEL_STARTS[-1]) + LEVEL_STARTS.astype(np.float32)[level]
    at = (left + u * side + 0.5, values[7] * (SIZE + 2) + v * side + 0.5)
    texels = cv2.remap(atlas.reshape(rows * (SIZE + 2), -1, 3), *at, cv2.INTER_LINEAR)
    # Stains hide that a texture repeats, and grain gives a close look something to see.
    stains = wrapped(_grain(), u_m * 9, v_m * 9) * scene.between(0, 0.05)
    grain = wrapped(_grain(), u_m / _FINE_TEXEL_M, v_m / _FINE_TEXEL_M)
    grain *= scene.between(0, 0.05) * (1.5 - pixel_m / (3 * _FINE_TEXEL_M)).clip(0, 1)
    return np.asarray(texels * cv2.merge(list(values[3:6] * (1 + stains + grain) / NEUTRAL)))
