"""Keep adaptation without labels near the frozen decoder."""

import numpy as np

from adaptive_depth_ros.geometry.camera import Floats

MOST_DRIFT = 0.02
"""Of the adapted weights, as a share of their norm."""
MOST_PARTING = 0.0075
"""Of the scale, of the spread and of the mean cell, in log depth."""
_DARK_BELOW = 12.0


def is_dark(glance: Floats) -> bool:
    """Whether a thumbnail is so dark that its noise would be what is learned."""
    return bool(glance.mean() < _DARK_BELOW)


def parting(adapted: Floats, frozen: Floats) -> float:
    """How far two maps of log depth differ: in the mean cell, hence in scale, or in spread."""
    return float(max(np.mean(abs(adapted - frozen)), abs(adapted.std() - frozen.std())))
