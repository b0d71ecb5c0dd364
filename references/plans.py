"""A rendered room from above, as a robot's body meets it."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.pretraining.rendering.scene import Scene

SIDE_M, CELL_M = 34.0, 0.02
_SQUARE = np.array(list(itertools.product((-1, 1), repeat=2)))
_CIRCLE = np.array([(np.cos(a), np.sin(a)) for a in np.linspace(0, 2 * np.pi, 16)])
_SQUARE_SHAPES = ("box", "cushion", "wheel")


def clearances_m(scene: Scene, height_m: float, climbed_m: float = 0.03) -> NDArray:
    """From each cell, by x and then y about the origin, to what a robot so high would hit."""
    free = np.ones((round(SIDE_M / CELL_M),) * 2, np.uint8)
    for solid in scene.solids:
        ring = _SQUARE if solid.shape in _SQUARE_SHAPES else _CIRCLE
        unit = np.concatenate([np.c_[ring, np.full(len(ring), z)] for z in (-1, 1)])
        outline_m = solid.centre_m + (unit * solid.size_m / 2) @ solid.turn.T
        if outline_m[:, 2].max() > climbed_m and outline_m[:, 2].min() < height_m:
            cells = ((outline_m[:, 1::-1] + SIDE_M / 2) / CELL_M).astype(np.int32)
            cv2.fillConvexPoly(free, cv2.convexHull(cells), (0,))
    return cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * CELL_M
