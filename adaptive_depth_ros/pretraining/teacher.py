"""Dense depth with sharp edges for real frames: a larger model's, held to the sensor's."""

from dataclasses import replace
from typing import Any

import numpy as np

from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.frame import FARTHEST_M, Frame
from adaptive_depth_ros.learning.training_set import remove_hidden

SETTINGS: dict[str, Any] = {"quality": "accurate", "domain": "base", "range_points": 1000}
"""For the teacher."""


def taught(teacher: DepthEstimator, frame: Frame) -> Frame:
    """The frame with the teacher's depth and sky, anchored to any metric truth that it had."""
    range_m = remove_hidden(frame.truth_m) if frame.metric and frame.truth_m is not None else None
    teacher.reset()
    depth = teacher(frame.image, frame.camera, range_m=range_m)
    depth_m = depth.metres
    sky = np.isinf(depth_m).astype(np.float32)
    truth_m = np.where(depth_m < FARTHEST_M, depth_m, np.float32(np.nan))
    is_metric = depth.anchors is not None
    return replace(frame, truth_m=truth_m, sky=sky, metric=is_metric, exact=True)
