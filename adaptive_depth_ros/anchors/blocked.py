"""A view that shows nothing of known size is taken to be near.

A bare wall looks the same from 0.2 m as from 2 m, and the network's guess between them is one that
a robot would drive into. The limits were chosen on rendered panels and on training frames.
"""

import numpy as np

from adaptive_depth_ros.networks.protocol import Prediction

BLOCKED_M = 0.5
_LEAST_DOUBT = 0.2
_RELIEF_IN_DOUBTS = 1.8
"""Relief is in log depth, between the nearest and the farthest twentieth of the view."""


def is_blocked(prediction: Prediction) -> bool:
    """Whether the view has little relief, beside the network's doubt about its scale."""
    if prediction.scale_error < _LEAST_DOUBT:
        return False
    nearest, farthest = np.percentile(prediction.log_depth.cpu().numpy(), [5, 95])
    return bool(farthest - nearest < _RELIEF_IN_DOUBTS * prediction.scale_error)
