"""Anchor the scale to the frames before, while the picture stands still."""

import math

import numpy as np

from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_unchanged, thumbnail

_GAIN = 0.05
_MOST_NOISE = 0.05
"""In log depth. A larger change is real, however little the picture shows of it."""
_SAMPLES = 5000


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
