"""Anchor the scale to the frames before: while the picture stands still, and while it moves."""

import math

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_unchanged, shrink, thumbnail, values_at

_GAIN = 0.05
_MOST_NOISE = 0.05
"""In log depth. A larger change is real, however little the picture shows of it."""
_SAMPLES = 5000
MEMORY = 0.5
"""The share of a frame's scale that comes from the frames before it."""
MOST_CORRECTION = 0.15
"""In log depth. Scale that parts further from the frozen decoder's is not believed."""
_TREND_GAIN = 0.05
_PIXELS = 320 * 240
_LATTICE = 14
_FEWEST_POINTS = 25


class Steadier:
    """Sensor noise alone moves a frame's scale by about 1%, which a map would integrate."""

    def __init__(self) -> None:
        self._thumbnail: Floats | None = None
        self._log_scale = 0.0

    def __call__(self, image: Pixels, depth_m: Floats, scale: float = 1.0) -> float:
        """The factor on `depth_m` times `scale`: 1 once any part of the picture has changed."""
        stride = max(round(math.sqrt(depth_m.size / _SAMPLES)), 1)
        sample_m = depth_m[::stride, ::stride]
        finite_m = sample_m[np.isfinite(sample_m)]
        small, log_scale = (
            thumbnail(image),
            math.log(np.median(finite_m) * scale) if len(finite_m) else 0.0,
        )
        if is_unchanged(small, self._thumbnail) and abs(log_scale - self._log_scale) < _MOST_NOISE:
            self._log_scale += _GAIN * (log_scale - self._log_scale)
        else:
            self._thumbnail, self._log_scale = small, log_scale
        return math.exp(self._log_scale - log_scale)


class ScaleTracker:
    """Carries scale through the camera's motion, which it finds from tracked points."""

    def __init__(self) -> None:
        self._last: tuple[Pixels, Floats] | None = None
        self._correction, self._trend, self._followed = 0.0, 0.0, 0

    def __call__(self, image: Pixels, camera: Camera, log_depth: Floats) -> float:
        """What to add to this frame's log depth; 0 if the last frame cannot be followed."""
        factor = min((_PIXELS / (camera.width * camera.height)) ** 0.5, 1)
        small = camera.resized(*(max(round(n * factor), 1) for n in (camera.width, camera.height)))
        grey = cv2.cvtColor(shrink(image, small.width, small.height), cv2.COLOR_RGB2GRAY)
        grey = np.asarray(cv2.GaussianBlur(grey, (0, 0), 1), np.uint8)
        gap = None
        if self._last is not None and self._last[0].shape == grey.shape:
            gap = _scale_gap(*self._last, grey, log_depth, small)
        self._last, carried = (grey, log_depth), 0.0
        if gap is not None:
            # Driving forwards gives a steady gap of about 1%, which would add up. Only what
            # departs from that trend is the network's flicker.
            self._followed += 1
            self._trend += max(_TREND_GAIN, 1 / (self._followed + 2)) * (gap - self._trend)
            carried = MEMORY * (self._correction + gap - self._trend)
        self._correction = float(np.clip(carried, -MOST_CORRECTION, MOST_CORRECTION))
        return self._correction


def _track(before: Pixels, after: Pixels) -> tuple[Floats, Floats]:
    """Corners of `before` and where they went, (N, 2) each."""
    corners = cv2.goodFeaturesToTrack(before, 150, 0.005, _LATTICE)
    if corners is None:
        return np.empty((0, 2), np.float32), np.empty((0, 2), np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, None, winSize=(15, 15))  # type: ignore[call-overload]
    return corners[found == 1], moved[found == 1]


def _scale_gap(
    before: Pixels, log_before: Floats, after: Pixels, log_after: Floats, camera: Camera
) -> float | None:
    """How much farther the last frame's points should now be than the new frame has them."""
    then, now = _track(before, after)
    if len(then) < _FEWEST_POINTS:
        return None

    rays = np.c_[(then - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(then))]
    points_m = rays * np.exp(values_at(log_before, camera.places(then)))[:, None]
    found, turn, shift_m, agreeing = cv2.solvePnPRansac(
        points_m, now, camera.matrix, np.zeros(4), iterationsCount=40, reprojectionError=2.0
    )
    if not found or agreeing is None or len(agreeing) < max(_FEWEST_POINTS, len(then) / 2):
        return None
    kept = agreeing.ravel().astype(int)
    expected_m = (points_m[kept] * cv2.Rodrigues(turn)[0][2]).sum(1) + shift_m[2]
    gaps = np.log(expected_m.clip(1e-3)) - values_at(log_after, camera.places(now[kept]))
    return float(np.median(gaps))
