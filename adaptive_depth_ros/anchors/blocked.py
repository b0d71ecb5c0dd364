"""A view that shows nothing of known size is taken to be near.

A bare wall looks the same from 0.2 m as from 2 m, and the network's guess between them is one that
a robot would drive into. The limits were chosen on rendered panels and on training frames.
"""

import torch
from torch import Tensor

from adaptive_depth_ros.networks.protocol import Prediction

BLOCKED_M = 0.5
_LEAST_DOUBT = 0.2
_RELIEF_IN_DOUBTS = 1.8
"""Relief is in log depth, between the nearest and the farthest twentieth of the view."""


def lacks_relief(log_depth: Tensor, doubt: Tensor | float) -> Tensor:
    """Whether a view has little relief, beside the network's `doubt` about its scale."""
    cells = log_depth.flatten()
    ends = torch.stack([cells, -cells]).topk(len(cells) // 20 + 1).values[:, -1]
    return (ends.sum() < _RELIEF_IN_DOUBTS * doubt) & (doubt >= _LEAST_DOUBT)


def is_blocked(prediction: Prediction) -> bool:
    """`lacks_relief`, which is skipped where it cannot hold."""
    doubt, guide = prediction.scale_error, prediction.guide_log_depth
    log_depth = prediction.log_depth if guide is None else guide
    return doubt >= _LEAST_DOUBT and bool(lacks_relief(log_depth, doubt))
