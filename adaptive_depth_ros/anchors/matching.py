"""Find a frame's corners in another frame, which is first warped to look like it.

Lucas-Kanade can only shift a window, but driving zooms and shears the picture. The warp, by the
network's depth and the expected motion, takes that out. What is left is the error in those two.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden, Pixels
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.geometry.poses import Pose

CELL = 4
"""Pixels of a view along the side of one cell."""
_TILE_SIDE, _USUAL_PIXELS = 17, 86_000
"""About 270 tiles. A larger view has more, and larger ones."""
TEXTURE_LEVELS = 24
"""Grey levels of `View.texture` to one unit of local contrast."""
_WINDOW = 9
_FAINTEST = 0.5
"""The least gradient across a corner's weaker axis, in squared grey levels a pixel."""
_LEAST_CORRELATION = 0.7
_FLOOR_PX, _NOISE_INFLATION = 0.15, 8.0
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
_OFFSETS = np.mgrid[:_WINDOW, :_WINDOW][::-1].reshape(2, -1).astype(np.float32) - _WINDOW // 2


class View(NamedTuple):
    """A small grey copy of a frame."""

    grey: Pixels
    camera: Camera
    texture: Pixels
    """Local contrast about 128, which no change of exposure alters."""

    @classmethod
    def of(cls, image: Pixels, camera: Camera, cells: tuple[int, int]) -> "View":
        """A rectified RGB image at the size of (rows, columns) of cells."""
        small = camera.resized(CELL * cells[1], CELL * cells[0])
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        # Halving is exact and quick. What is left of the ratio is too little to alias.
        while grey.shape[1] >= 2 * small.width and len(grey) >= 2 * small.height:
            grey = cv2.resize(grey, (grey.shape[1] // 2, len(grey) // 2))
        grey = cv2.resize(grey, (small.width, small.height))
        detail = cv2.subtract(grey, cv2.blur(grey, (_WINDOW, _WINDOW)), dtype=cv2.CV_32F)
        contrast = cv2.resize(cv2.blur(pooled(abs(detail)), (3, 3)) + 2, grey.shape[::-1])
        texture = cv2.convertScaleAbs(cv2.divide(detail, contrast), alpha=TEXTURE_LEVELS, beta=128)
        return cls(np.asarray(grey, np.uint8), small, np.asarray(texture, np.uint8))


def pooled(values: NDArray) -> NDArray:
    """The mean over each cell, as two halvings, which are OpenCV's fastest resize."""
    half = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


class Corners(NamedTuple):
    """N places in a view that can be found again."""

    pixels: Floats
    """x and y, (N, 2)."""
    gradients: Floats
    """Sums of xx, xy and yy over each window, (3, N)."""
    patches: Floats
    """Each window less its mean, (N, 81)."""


class Matches(NamedTuple):
    """Where each corner lies in the other view."""

    rays: Floats
    """x/z and y/z, (2, N)."""
    whitening: Floats
    """a, b and c, (3, N): an error (x, y) counts as (a x + b y, c y) sigmas. All 0 if not found."""

    @property
    def found(self) -> int:
        """How many were found."""
        return int(np.count_nonzero(self.whitening[0]))


def _patches(grey: NDArray, pixels: NDArray) -> Floats:
    x, y = pixels.T[:, :, None] + _OFFSETS[:, None]
    values = cv2.remap(grey.astype(np.float32), x, y, cv2.INTER_LINEAR)
    return np.asarray(values - values.mean(1, keepdims=True), np.float32)


def find_corners(view: View, unusable: Hidden) -> Corners | None:
    """The best corner of each tile, so that a faint floor has as many as a busy wall."""
    grey, margin = view.grey, _WINDOW // 2 + 1
    side = min(
        round(_TILE_SIDE * (grey.size / _USUAL_PIXELS) ** 0.25), min(grey.shape) - 2 * margin
    )
    rows, columns = ((n - 2 * margin) // side for n in grey.shape)
    strength = cv2.cornerMinEigenVal(grey, 5) * np.float32(255**2 / 4)
    strength[resize_nearest(unusable, *grey.shape[::-1])] = 0
    top, left = (len(grey) - rows * side) // 2, (grey.shape[1] - columns * side) // 2
    inside = strength[top : top + rows * side, left : left + columns * side]
    tiled = inside.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(-1, side * side)
    best = tiled.argmax(1)
    if not len(kept := np.flatnonzero(tiled[np.arange(len(best)), best] > _FAINTEST)):
        return None
    (row, column), (y, x) = np.divmod(kept, columns), np.divmod(best[kept], side)
    pixels = np.stack([left + column * side + x, top + row * side + y], 1).astype(np.float32)
    patches = _patches(grey, pixels)
    square = patches.reshape(-1, _WINDOW, _WINDOW)
    dx, dy = square[:, 1:-1, 2:] - square[:, 1:-1, :-2], square[:, 2:, 1:-1] - square[:, :-2, 1:-1]
    sums = [np.einsum("nij,nij->n", *pair) for pair in ((dx, dx), (dx, dy), (dy, dy))]
    return Corners(pixels, np.array(sums) / 4, patches)


def warp_map(camera: Camera, inverse: NDArray, other: Camera, other_from_this: Pose) -> Floats:
    """The pixel of `other` that each pixel of `camera` shows, (H, W, 2), given inverse depth."""
    rays, centres, pixels = _grids(camera, inverse.shape)
    projection = other.matrix @ other_from_this[:3, [0, 1, 3, 2]]
    # As flow, which unlike positions can be held constant beyond the outermost cells.
    flow = cv2.perspectiveTransform(cv2.merge([*rays, inverse]), projection) - centres
    warp = cv2.resize(flow, (camera.width, camera.height))
    return np.asarray(np.add(warp, pixels, out=warp), np.float32)


@lru_cache(16)
def _grids(camera: Camera, cells: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
    """The cells' rays, (2, h, w), their centres in pixels, (h, w, 2), and every pixel likewise."""
    x, y = rays = camera.resized(*cells[::-1]).rays()
    centres = np.dstack([x * camera.fx + camera.cx, y * camera.fy + camera.cy])
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)))
    return rays, centres.astype(np.float32), pixels.astype(np.float32)


def match(view: View, corners: Corners, other: View, warp: Floats, levels: int) -> Matches:
    """Search up to about 4 * 2^`levels` pixels from where `warp` expects each corner."""
    warped = cv2.remap(other.grey, warp, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    warped = cv2.convertScaleAbs(
        warped, alpha=cv2.mean(view.grey)[0] / (cv2.mean(warped)[0] + 1e-3)
    )
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        view.grey,
        warped,
        corners.pixels,
        None,
        winSize=(_WINDOW, _WINDOW),
        maxLevel=levels,
        criteria=_STOP,
        minEigThreshold=1e-6,
    )
    moved = np.nan_to_num(moved)
    found = _patches(warped, moved)
    pairs = ((corners.patches, corners.patches), (corners.patches, found), (found, found))
    own, both, theirs = (np.einsum("ni,ni->n", *pair) for pair in pairs)
    correlation = both / np.sqrt(own * theirs + 1e-6)
    x, y = cv2.remap(warp, moved[None], None, cv2.INTER_LINEAR, borderValue=(-1e3, -1e3))[0].T
    lens, margin = other.camera, _WINDOW // 2
    inside = (np.minimum(x, y) > margin) & (x < lens.width - margin) & (y < lens.height - margin)
    good = (status[:, 0] == 1) & inside & (correlation > _LEAST_CORRELATION)

    # Least squares gives a shift the covariance noise * G^-1, for the gradients' sums G.
    noise = _NOISE_INFLATION * (own * (1 - correlation**2) / _WINDOW**2 + 0.25)
    xx, xy, yy = corners.gradients
    share = noise / (xx * yy - xy**2 + 1e-3)
    xx, xy, yy = share * yy + _FLOOR_PX**2, -share * xy, share * xx + _FLOOR_PX**2
    a = 1 / np.sqrt(np.maximum(xx - xy**2 / yy, _FLOOR_PX**2))
    whitening = np.array([a * lens.fx, -a * xy / yy * lens.fy, lens.fy / np.sqrt(yy)]) * good
    rays = np.array([(x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy]) * good
    return Matches(rays, whitening)
