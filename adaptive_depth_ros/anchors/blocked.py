"""A view that shows nothing of known size is taken to be near.

A bare wall looks the same from 0.2 m as from 2 m, and the network's guess between them is one that
a robot would drive into. The limits were chosen on rendered panels and on training frames.
"""

import numpy as np

from adaptive_depth_ros.networks.protocol import Prediction

BLOCKED_M = 0.5
_FLAT_DOUBT, _ANY_DOUBT = 0.2, 0.8
_MOST_RELIEF = 0.3
"""In log depth, between the nearest and the farthest twentieth of the view."""


def is_blocked(prediction: Prediction) -> bool:
    """Whether the network doubts the scale of a single surface, or has no idea of any."""
    if prediction.scale_error < _FLAT_DOUBT:
        return False
    nearest, farthest = np.percentile(prediction.log_depth.cpu().numpy(), [5, 95])
    return bool(farthest - nearest < _MOST_RELIEF or prediction.scale_error > _ANY_DOUBT)
