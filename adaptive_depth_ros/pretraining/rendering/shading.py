"""Colour the hits: textures, light, shadows, haze and sky."""

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.pretraining.rendering.raycast import Hits, corners_m
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.textures import BLUR_LEVELS, SIZE, atlas, noise

_SHADOW_CELLS = 1024


def _albedo(scene: Scene, hits: Hits, focal: float) -> Floats:
    materials = [solid.material for solid in scene.solids]
    texels_per_m = np.array([SIZE / m.period_m for m in materials], np.float32)[hits.solid]
    x, y, z = hits.local_m
    u, v = np.where(hits.facing == 0, y, x), np.where(hits.facing == 2, y, z)
    slant = abs((hits.normals * hits.rays).sum(0)).clip(0.02, 1)
    footprint = np.minimum(hits.depth_m, 1e3) / focal * texels_per_m / np.sqrt(slant)
    level = np.rint(np.log2(footprint + 1e-6)).clip(0, BLUR_LEVELS - 1).astype(int)
    column, row = (np.floor(axis * texels_per_m).astype(int) % SIZE for axis in (u, v))
    grey = atlas()[np.array([m.texture for m in materials])[hits.solid], level, row, column]
    return np.array([m.colour for m in materials], np.float32)[hits.solid] * grey[..., None]


def _ground_shadow(scene: Scene, points_m: Floats, light: Floats) -> Floats:
    """How deep in shadow each pixel on the ground lies, 0..1."""
    cells_per_m = _SHADOW_CELLS / (120 if scene.outdoors else 26)
    plan = np.zeros((_SHADOW_CELLS, _SHADOW_CELLS), np.float32)
    for solid in scene.solids:
        corners = corners_m(solid)
        ceiling = not scene.outdoors and corners[:, 2].min() > 1.3
        if corners[:, 2].max() > 0.14 and not ceiling and max(solid.size_m) < 100:
            fallen = corners[:, :2] - corners[:, 2:].clip(0) * light[:2] / light[2]
            outline = cv2.convexHull((fallen * cells_per_m + _SHADOW_CELLS / 2).astype(np.int32))
            cv2.fillConvexPoly(plan, outline, (1.0,))
    soft = cv2.GaussianBlur(plan, (0, 0), scene.between(0.7, 2 if scene.outdoors else 6))
    x, y = points_m[:2] * cells_per_m + _SHADOW_CELLS / 2
    return cv2.remap(soft, x, y, cv2.INTER_LINEAR) * (points_m[2] < 0.13)


def _crevices(depth_m: Floats) -> Floats:
    """How much nearer each pixel's surroundings are than a plane through it, 0..1."""
    inverse = 1 / np.minimum(depth_m, 300)
    return ((cv2.GaussianBlur(inverse, (0, 0), 6) / inverse - 1) * 12).clip(0, 1)


def _sky(scene: Scene, rays: Floats) -> tuple[Floats, Floats]:
    """The sky's colour at each pixel, and at the horizon."""
    height = (rays[2] / np.linalg.norm(rays, axis=0)).clip(0.01, 1)
    blue = np.array([scene.between(0.2, 0.55), scene.between(0.55, 0.75), 1], np.float32)
    white = np.array([0.95, 0.97, 1], np.float32) * scene.between(0.6, 1.2)
    u, v = rays[:2] / (height + 0.15) * 9
    billows = cv2.remap(
        noise(scene.rng, 1, 3, 7, 9), u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
    )
    cloud = (billows * 0.6 + scene.between(-1.5, 2)).clip(0, 1)
    pale = np.maximum(cloud, np.exp(-height * scene.between(3, 9)))[..., None]
    return blue * (1 - pale) + white * pale * (1 - 0.05 * (billows * cloud)[..., None]), white


def shade(scene: Scene, hits: Hits, eye_m: Floats, focal: float) -> Pixels:
    """The RGB picture."""
    points_m = (eye_m[:, None, None] + hits.rays * np.minimum(hits.depth_m, 1e3)).astype(np.float32)
    lean = 1.2 if scene.outdoors else 0.3
    sun = np.array([scene.between(-lean, lean), scene.between(-lean, lean), 1], np.float32)
    if scene.outdoors:
        direct = np.einsum("i,ihw->hw", sun / np.linalg.norm(sun), hits.normals).clip(0)
    else:
        lamp_m = np.array([scene.between(-1, 1), scene.between(-1.2, 1.2), 2.2], np.float32)
        towards = lamp_m[:, None, None] - points_m
        reach_m = np.linalg.norm(towards, axis=0)
        direct = ((towards * hits.normals).sum(0) / reach_m).clip(0) * 1.6 / (1 + reach_m / 4)
    contrast = scene.between(0.2, 0.75)
    ambient = (0.85 + 0.15 * hits.normals[2]) * (1 - 0.45 * _crevices(hits.depth_m))
    direct *= 1 - 0.9 * _ground_shadow(scene, points_m, sun)
    light = (1.1 - contrast) * ambient + 1.15 * contrast * direct
    picture = _albedo(scene, hits, focal) * light[..., None]
    if scene.outdoors:
        sky, horizon = _sky(scene, hits.rays)
        clear = np.exp(-hits.depth_m / scene.between(300, 2000))[..., None]
        picture = np.where(clear > 0, picture * clear + horizon * (1 - clear), sky)
    return (cv2.GaussianBlur(picture.clip(0, 1), (0, 0), 0.6) * 255).astype(np.uint8)
