"""Hold the scale still while the picture stands still."""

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
        self._glance: Floats | None = None
        self._log_scale = 0.0

    def __call__(self, image: Pixels, depth_m: Floats) -> float:
        """The factor on this frame's depth: exactly 1 once any part of the picture has changed."""
        stride = max(round(math.sqrt(depth_m.size / _SAMPLES)), 1)
        sample_m = depth_m[::stride, ::stride]
        finite_m = sample_m[np.isfinite(sample_m)]
        glance, log_scale = (
            thumbnail(image),
            math.log(np.median(finite_m)) if len(finite_m) else 0.0,
        )
        if is_unchanged(glance, self._glance) and abs(log_scale - self._log_scale) < _MOST_NOISE:
            self._log_scale += _GAIN * (log_scale - self._log_scale)
        else:
            self._glance, self._log_scale = glance, log_scale
        return math.exp(self._log_scale - log_scale)
