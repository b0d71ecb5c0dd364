"""Find the nearest solid behind every pixel."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Camera, Floats
from adaptive_depth_ros.geometry.poses import Pose
from adaptive_depth_ros.pretraining.rendering.scene import Shape, Solid
from adaptive_depth_ros.pretraining.rendering.textures import SIZE, solid_part

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float32)
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_NEAR_M = 0.02
# A shape is the part of the unit box where a x^2 + b y^2 + c z^2 + d z + e <= 0. A cushion has
# fourth powers instead.
_QUADRICS: dict[Shape, tuple[float, ...]] = {
    "box": (0, 0, 0, 0, -1),
    "cushion": (1, 1, 1, 0, -1),
    "ball": (1, 1, 1, 0, -1),
    "foliage": (1, 1, 1, 0, -1),
    "post": (1, 1, 0, 0, -1),
    "wheel": (0, 1, 1, 0, -1),
    "cone": (1, 1, -0.2025, 0.495, -0.3025),
    "shade": (1, 1, -0.04, 0.32, -0.64),
    "cup": (1, 1, -0.0064, -0.1472, -0.8464),
    "bowl": (1, 1, 0.2, -0.4, -0.8),
}
_HOLLOW = ("cup", "bowl")
_NEWTON_STEPS = 6


class Boxes:
    """The boxes that some solids fill, as arrays."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        self.solids = solids
        self.centres_m = np.array([solid.centre_m for solid in solids], np.float32)
        self.halves_m = np.array([solid.size_m for solid in solids], np.float32) / 2
        self.turns = np.array([solid.turn for solid in solids], np.float32)

    def local_m(self, point_m: NDArray) -> Floats:
        """A point in each box's own frame, (N, 3)."""
        return np.einsum("nij,ni->nj", self.turns, point_m.astype(np.float32) - self.centres_m)

    def clearance_m(self, point_m: NDArray) -> float:
        """The distance from a point to the nearest box."""
        outside_m = (abs(self.local_m(point_m)) - self.halves_m).clip(0)
        return float(np.linalg.norm(outside_m, axis=1).min())


@dataclass(frozen=True)
class Hits:
    """Per pixel: z depth (inf for sky), the solid's index, and the ray in world axes."""

    depth_m: Floats
    solid: NDArray[np.intp]
    rays: Floats
    points_m: Floats
    normals: Floats
    local_m: Floats
    """Where the hit lies in the solid's own frame. Like the three before, (3, H, W)."""
    facing: NDArray[np.intp]
    """The solid's own axis that the surface is most nearly square to."""


def _windows(boxes: Boxes, camera: Camera, pose: Pose) -> tuple[NDArray, Floats]:
    """The left, top, right and bottom of the pixels that each box can cover, and its least z."""
    corners = (_CORNERS * boxes.halves_m[:, None]) @ boxes.turns.transpose(0, 2, 1)
    corners = (corners + boxes.centres_m[:, None] - pose[:3, 3]) @ pose[:3, :3]
    start, end = corners[:, _EDGES[:, 0]], corners[:, _EDGES[:, 1]]
    share = (_NEAR_M - start[..., 2:]) / (end[..., 2:] - start[..., 2:])
    points = np.concatenate([corners, start + share * (end - start)], 1)
    counts = np.concatenate([corners[..., 2:] > _NEAR_M, (share > 0) & (share < 1)], 1)
    pixels = (points @ camera.matrix.T)[..., :2] / points[..., 2:]
    low, high = np.where(counts, pixels, np.inf).min(1), np.where(counts, pixels, -np.inf).max(1)
    windows = np.c_[np.ceil(low), np.floor(high) + 1].clip(0, (camera.width, camera.height) * 2)
    return windows.astype(int), corners[..., 2].min(1)


def _to_surface(shape: Shape, start: Floats, rays: Floats) -> Floats:
    """How far (3, N) rays go from where they enter the unit box; NaN for a miss."""
    if shape == "cushion":
        along = np.zeros_like(start[0])
        for _ in range(_NEWTON_STEPS):
            cubes = (at := start + along * rays) * at * at
            excess, slope = (cubes * at).sum(0) - 1, 4 * (cubes * rays).sum(0)
            along = along - excess / np.minimum(slope, -1e-6)
        return np.where(excess < 0.02, along, np.float32(np.nan))
    *squares, linear, constant = _QUADRICS[shape]
    weights = np.array(squares, np.float32)
    a, b = weights @ (rays * rays), 2 * weights @ (start * rays) + linear * rays[2]
    c = weights @ (start * start) + linear * start[2] + constant
    root = np.sqrt(b * b - 4 * a * c)
    inside = np.where(start[2] > 0.99, -2 * c / (b + root), 0) if shape in _HOLLOW else 0
    return np.where(c > 0, 2 * c / (root - b), inside)


def _is_there(solid: Solid, unit: Floats, rays: Floats) -> NDArray[np.bool_]:
    """Which hits miss the holes of a cutout. Foliage also thins towards its outline."""
    material, (x, y, z) = solid.material, unit
    if material.cutout is None:
        return np.ones(x.shape, bool)
    across, up = (solid.size_m[axis] / (material.period_m or solid.size_m[axis]) for axis in (0, 2))
    is_foliage = solid.shape == "foliage"
    u, v = (x + 1 + 0.7 * y * is_foliage) * across, (z + 1 + 0.3 * y * is_foliage) * up
    row, column = ((axis * (SIZE / 2)).astype(int) % SIZE for axis in (v, u))
    holes = solid_part(*material.cutout)
    if not is_foliage:
        return holes[row, column]
    facing = -(unit * rays).sum(0) / np.linalg.norm(rays, axis=0)
    return facing > 0.8 - 0.3 * holes[row, column] - 0.4 * (holes[row, column] & holes[column, row])


def nearest(boxes: Boxes, camera: Camera, pose: Pose) -> tuple[Floats, NDArray[np.intp]]:
    """Each pixel's z depth and solid, for a camera at `pose`: world from optical."""
    x, y = camera.rays()
    depth_m, index_of = np.full(x.shape, np.inf, np.float32), np.zeros(x.shape, np.intp)
    origins = (boxes.local_m(pose[:3, 3]) / boxes.halves_m)[..., None, None]
    to_unit = boxes.turns.transpose(0, 2, 1) / boxes.halves_m[..., None] @ pose[:3, :3]
    with np.errstate(all="ignore"):
        windows, least_m = _windows(boxes, camera, pose)
        seen = np.flatnonzero((windows[:, 2:] > windows[:, :2]).all(1))
        for index in seen[np.argsort(least_m[seen])]:
            left, top, right, bottom = windows[index]
            if (so_far := depth_m[top:bottom, left:right]).max() < least_m[index]:
                continue
            solid, origin = boxes.solids[index], origins[index]
            across, down, ahead = to_unit[index].T.astype(np.float32)[..., None, None]
            rays = across * x[:1, left:right] + (down * y[top:bottom, :1] + ahead)
            first, second = (-1 - origin) / rays, (1 - origin) / rays
            near, far = np.minimum(first, second).max(0), np.maximum(first, second).min(0)
            near = np.maximum(near, _NEAR_M, out=near)
            hit = (near <= far) & (near < so_far)
            if solid.shape != "box" or solid.material.cutout:
                rays, along = rays[:, hit], near[hit]
                if solid.shape != "box":
                    extra = _to_surface(solid.shape, origin[..., 0] + along * rays, rays)
                    along = np.where(
                        (extra > -1e-3) & (along + extra <= far[hit]), along + extra, np.inf
                    )
                there = _is_there(solid, origin[..., 0] + along * rays, rays)
                near[hit] = np.where(there, along, np.inf)
                hit &= near < so_far
            hit &= near > _NEAR_M
            np.copyto(so_far, near, where=hit)
            np.copyto(index_of[top:bottom, left:right], index, where=hit)
    return depth_m, index_of


def per_pixel(values: NDArray | list, solid: NDArray[np.intp]) -> Floats:
    """Each solid's K values at each pixel, (K, H, W)."""
    return np.take(np.asarray(values, np.float32).reshape(len(values), -1).T.copy(), solid, axis=1)


def cast(boxes: Boxes, camera: Camera, pose: Pose) -> Hits:
    """Intersect every pixel's ray with the solids."""
    depth_m, solid = nearest(boxes, camera, pose)
    (x, y), turn = camera.rays(), pose[:3, :3].astype(np.float32)[..., None, None]
    rays = turn[:, 0] * x + turn[:, 1] * y + turn[:, 2]
    points_m = pose[:3, 3, None, None].astype(np.float32) + rays * np.minimum(depth_m, 1e3)
    turns = per_pixel(boxes.turns, solid).reshape(3, 3, *solid.shape)
    local_m = np.einsum("ijhw,ihw->jhw", turns, points_m - per_pixel(boxes.centres_m, solid))
    halves_m = per_pixel(boxes.halves_m, solid)
    unit = (local_m / halves_m).clip(-2, 2)
    terms = per_pixel([(*_QUADRICS[s.shape], s.shape == "cushion") for s in boxes.solids], solid)
    slopes = terms[:3] * unit * (1 + terms[5] * (unit * unit - 1))
    is_flat = (slopes * unit).sum(0) + terms[3] * unit[2] + terms[4] < -0.05
    slopes[2] += terms[3] / 2
    inset_m = halves_m - abs(local_m)
    normals = np.where(is_flat, (inset_m == inset_m.min(0)) * unit, slopes / halves_m)
    normals /= np.sqrt((normals * normals).sum(0)) + 1e-9
    facing = np.where(abs(normals[2]) > 0.65, 2, abs(normals[1]) > abs(normals[0]))
    normals = np.einsum("ijhw,jhw->ihw", turns, normals)
    normals *= -np.sign((normals * rays).sum(0))
    return Hits(depth_m, solid, rays, points_m, normals, local_m, facing)
