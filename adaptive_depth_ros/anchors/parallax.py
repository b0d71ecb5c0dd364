"""Shape from the camera's motion where there is no odometry. The metres stay the network's."""

import math
from collections.abc import Sequence

from adaptive_depth_ros.anchors.odometry_check import Baseline, OdometryCheck, Scale
from adaptive_depth_ros.geometry.poses import angle_rad, length

_NETWORK_SIGMA = 0.25
"""Of one keyframe's scale. The pictures carry the scale, so it is a mean over many."""
_MOST_LOG_SCALE = 0.2
_SUPPORT = 3
_MOST_SLACK = 0.2
_SWING = 0.1


class NetworkScale(OdometryCheck):
    """In odometry's place, each keyframe measures the scale as the network has it."""

    def __init__(self) -> None:
        super().__init__()
        self._in_a_row = 0

    @property
    def is_usable(self) -> bool:
        """Whether the last few keyframes all showed travel."""
        return self.confirmed

    def blame(self, fault: object) -> None:
        """With no odometry, nothing is at fault. But what was carried is lost."""
        self.scale, self.confirmed, self._in_a_row = Scale(), False, 0

    def __call__(
        self, baselines: Sequence[Baseline], misfit: float, *, mounted: bool, is_keyframe: bool
    ) -> None:
        """See `OdometryCheck`."""
        if is_keyframe:
            travels = any(
                math.hypot(one.sigma, _SWING * angle_rad(one.seen)) < _MOST_SLACK * length(one.seen)
                for one in baselines
            )
            self._in_a_row = self._in_a_row + 1 if travels else 0
            self.confirmed = self._in_a_row >= _SUPPORT
        if is_keyframe or not math.isfinite(self.scale.variance):
            log, variance = self.scale.updated(Scale(0, _NETWORK_SIGMA**2))
            self.scale = Scale(min(max(log, -_MOST_LOG_SCALE), _MOST_LOG_SCALE), variance)
