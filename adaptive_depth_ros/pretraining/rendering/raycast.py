"""Find the nearest solid behind every pixel."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.pretraining.rendering.scene import Solid
from adaptive_depth_ros.pretraining.rendering.textures import SIZE, VARIANTS, Pattern, atlas

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float32)
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_NEAR_M = 0.02
# The axes along which each shape is round. Along the others it is cut flat.
_ROUND_AXES = {"box": (), "post": (0, 1), "wheel": (1, 2), "ball": (0, 1, 2), "foliage": (0, 1, 2)}


@dataclass(frozen=True)
class Hits:
    """Per pixel: z depth (inf for sky), the solid's index, and the ray in world axes."""

    depth_m: Floats
    solid: NDArray[np.intp]
    rays: Floats
    normals: Floats
    local_m: Floats
    """Where the hit lies in the solid's own frame. Like `rays` and `normals`, (3, H, W)."""
    facing: NDArray[np.intp]
    """The solid's own axis that the surface is most nearly square to."""


def yaw_matrix(solid: Solid) -> Floats:
    """World from solid, (3, 3)."""
    return Rotation.from_euler("z", solid.yaw).as_matrix().astype(np.float32)


def corners_m(solid: Solid) -> Floats:
    """The corners of a solid's box in the world, (8, 3)."""
    return (_CORNERS * solid.size_m / 2) @ yaw_matrix(solid).T + solid.centre_m


def _window(corners: Floats, camera: Camera) -> tuple[slice, slice] | None:
    """The pixels that a box can cover, given its corners in the optical frame."""
    start, end = corners[_EDGES[:, 0]], corners[_EDGES[:, 1]]
    cut = (start[:, 2] > _NEAR_M) != (end[:, 2] > _NEAR_M)
    share = (_NEAR_M - start[cut, 2:]) / (end[cut, 2:] - start[cut, 2:])
    points = np.vstack([corners[corners[:, 2] > _NEAR_M], start[cut] + share * (end - start)[cut]])
    if not len(points):
        return None
    pixels = (points @ camera.matrix.T)[:, :2] / points[:, 2:]
    size = (camera.width, camera.height)
    left, top = np.clip(np.floor(pixels.min(0)), 0, size).astype(int)
    right, bottom = np.clip(np.ceil(pixels.max(0)) + 1, 0, size).astype(int)
    return (slice(top, bottom), slice(left, right)) if right > left and bottom > top else None


def _enter(origin: Floats, rays: Floats, round_axes: tuple[int, ...]) -> Floats:
    """How far along each ray the unit shape begins; NaN for a miss."""
    near, far = np.float32(-np.inf), np.float32(np.inf)
    for axis in set(range(3)) - set(round_axes):
        first, second = (-1 - origin[axis]) / rays[axis], (1 - origin[axis]) / rays[axis]
        near = np.maximum(near, np.minimum(first, second))
        far = np.minimum(far, np.maximum(first, second))
    if round_axes:
        a = sum(rays[axis] ** 2 for axis in round_axes)
        middle = -sum(rays[axis] * origin[axis] for axis in round_axes) / a
        gap = sum((origin[axis] + middle * rays[axis]) ** 2 for axis in round_axes)
        reach = np.sqrt((1 - gap) / a)
        near, far = np.maximum(near, middle - reach), np.minimum(far, middle + reach)
    return np.where((near <= far) & (near > _NEAR_M), near, np.float32(np.nan))


def _is_leaf(unit: Floats, rays: Floats) -> NDArray[np.bool_]:
    """Thin a crown towards its outline, so that trees have ragged edges."""
    facing = -(unit * rays).sum(0) / np.linalg.norm(rays, axis=0)
    u, v = ((unit[0] + unit[1] * 0.7) * 40).astype(int), (unit[2] * 40).astype(int)
    return atlas()[Pattern.LEAVES * VARIANTS, 1][v % SIZE, u % SIZE] * facing > 0.55


def cast(solids: list[Solid], camera: Camera, eye_m: Floats, world_from_optical: Floats) -> Hits:
    """Intersect every pixel's ray with `solids`."""
    optical = np.concatenate([camera.rays(), np.ones((1, camera.height, camera.width), np.float32)])
    rays = np.einsum("ij,jhw->ihw", world_from_optical, optical)
    depth_m = np.full(rays.shape[1:], np.inf, np.float32)
    nearest = np.zeros(depth_m.shape, np.intp)
    for index, solid in enumerate(solids):
        window = _window((corners_m(solid) - eye_m) @ world_from_optical, camera)
        if window is None:
            continue
        to_unit = (yaw_matrix(solid) * 2 / solid.size_m).T.astype(np.float32)
        origin = (to_unit @ (eye_m - solid.centre_m)).astype(np.float32)
        local = np.einsum("ij,jhw->ihw", to_unit, rays[:, window[0], window[1]])
        with np.errstate(all="ignore"):
            along = _enter(origin, local, _ROUND_AXES[solid.shape])
            nearer = along < depth_m[window]
            if solid.shape == "foliage":
                nearer &= _is_leaf(origin[:, None, None] + along * local, local)
        np.copyto(depth_m[window], along, where=nearer)
        np.copyto(nearest[window], index, where=nearer)
    points_m = eye_m[:, None, None] + rays * np.minimum(depth_m, 1e3)
    return Hits(depth_m, nearest, rays, *_surfaces(solids, nearest, points_m))


def _surfaces(
    solids: list[Solid], nearest: NDArray[np.intp], points_m: Floats
) -> tuple[Floats, Floats, NDArray[np.intp]]:
    def per_pixel(values: list) -> Floats:
        return np.array(values, np.float32).T[..., nearest]

    cos, sin = per_pixel([(np.cos(solid.yaw), np.sin(solid.yaw)) for solid in solids])
    half_m = per_pixel([solid.size_m for solid in solids]) / 2
    is_round = per_pixel([[a in _ROUND_AXES[s.shape] for a in range(3)] for s in solids]) > 0
    x, y, z = points_m - per_pixel([solid.centre_m for solid in solids])
    local_m = np.stack([cos * x + sin * y, cos * y - sin * x, z])
    on_flat = ~is_round & (half_m - abs(local_m) < 5e-4)
    normals = np.where(on_flat.any(0), on_flat * np.sign(local_m), is_round * local_m / half_m**2)
    normals /= np.linalg.norm(normals, axis=0) + 1e-9
    x, y, z = normals
    return np.stack([cos * x - sin * y, sin * x + cos * y, z]), local_m, abs(normals).argmax(0)
