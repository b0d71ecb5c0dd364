"""Make the stated error true for frames that training did not see."""

import math
from collections.abc import Iterable

import numpy as np

from adaptive_depth_ros.evaluation.metrics import scored_pixels
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.validation import predictions
from adaptive_depth_ros.networks.dinov2.model import Network


def calibrate_error(network: Network, frames: Iterable[Frame]) -> None:
    """Scale the stated error so that its mean is the observed one on `frames`."""
    stated = observed = 0.0
    for truth_m, depth_m, error in predictions(network, frames):
        scored, predicted, true = scored_pixels(depth_m, truth_m)
        if len(true):
            stated += float(error[scored].mean())
            observed += float(np.mean(abs(predicted - true) / true))
    if 0 < stated < math.inf and observed > 0:
        network.weights.decoder.error.out.get_parameter("bias").data += math.log(observed / stated)
