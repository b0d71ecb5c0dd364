"""How much light reaches each pixel: from one source, and from all around."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.pretraining.rendering.raycast import Boxes, Hits, nearest
from adaptive_depth_ros.pretraining.rendering.scene import Scene, rotation

_SHADOW_PIXELS = 288
_SHADOWS_WITHIN_M = 45.0
_GOLDEN_ANGLE = 2.4


def light_pose(light_m: NDArray, target_m: NDArray) -> NDArray:
    """World from optical, for a camera at a light."""
    x, y, z = target_m - light_m
    pose = np.eye(4)
    pose[:3, :3] = rotation(math.atan2(x, -y), math.atan2(math.hypot(x, y), z))
    pose[:3, 3] = light_m
    return pose


def unshadowed(scene: Scene, hits: Hits, light_m: NDArray, softness: float) -> Floats:
    """The share of a light that each pixel sees, by a shadow map of the nearer part of the view."""
    sample = hits.points_m[:, ::12, ::12][:, hits.depth_m[::12, ::12] < _SHADOWS_WITHIN_M].T
    if not len(sample):
        return np.ones_like(hits.depth_m)
    pose = light_pose(light_m, sample.mean(0))
    seen = (sample - light_m) @ pose[:3, :3]
    reach = min((abs(seen[:, :2]) / seen[:, 2:].clip(1e-3)).max() * 1.05 + 0.01, 2.5)
    camera = Camera.from_hfov(_SHADOW_PIXELS, _SHADOW_PIXELS, 2 * math.degrees(math.atan(reach)))
    casters = [s for s in scene.solids if not s.material.glows and max(s.size_m) < 100]
    lit_m, _ = nearest(Boxes(casters), camera, pose)
    offsets_m = hits.points_m - light_m.astype(np.float32)[:, None, None]
    # Stepping off the surface by a texel keeps it from shadowing itself.
    texel_m = np.sqrt((offsets_m * offsets_m).sum(0)) / np.float32(camera.focal)
    offsets_m += hits.normals * texel_m * (1.2 + softness)
    x, y, z = np.einsum("ij,ihw->jhw", pose[:3, :3].astype(np.float32), offsets_m)
    u, v = (axis * camera.focal / z.clip(1e-3) + camera.cx for axis in (x, y))
    total, taps = np.zeros_like(z), 8
    for tap in range(taps):
        radius, angle = softness * math.sqrt((tap + 0.5) / taps), tap * _GOLDEN_ANGLE
        at = (u + radius * math.cos(angle), v + radius * math.sin(angle))
        total += cv2.remap(lit_m, *at, cv2.INTER_NEAREST, borderValue=(math.inf,)) > z
    return total / taps


def openness(hits: Hits, focal: float) -> Floats:
    """From 1 in the open to 0 deep in a corner. A thing far in front of another darkens nothing."""
    points_m, normals = (
        np.ascontiguousarray(a[:, ::2, ::2]) for a in (hits.points_m, hits.normals)
    )
    pixel_m, (height, width) = hits.depth_m[::2, ::2].clip(0, 1e3) * 2 / focal, points_m.shape[1:]
    most, taps = 30, 20
    padded = np.pad(points_m, ((0, 0), (most, most), (most, most)), "edge")
    covered = np.zeros_like(pixel_m)
    for tap in range(taps):
        radius = 1.5 * (most / 1.5) ** (tap / taps)
        y, x = (most + round(radius * turn(tap * _GOLDEN_ANGLE)) for turn in (math.sin, math.cos))
        towards = padded[:, y : y + height, x : x + width] - points_m
        squared = (towards * towards).sum(0) + 1e-12
        rise = ((towards * normals).sum(0) / np.sqrt(squared) - 0.1).clip(0)
        covered += rise / (1 + squared / (3 * radius * pixel_m) ** 2)
    return cv2.resize(np.exp(-covered * 4 / taps), hits.depth_m.shape[::-1]).astype(np.float32)
