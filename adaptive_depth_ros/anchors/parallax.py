"""The scale for a camera's motion where there is no odometry: the network's own, over time."""

import math
from collections.abc import Sequence

from adaptive_depth_ros.anchors.odometry_check import (
    LEVER_M,
    MOST_SIGMA,
    Baseline,
    Fault,
    OdometryCheck,
    Scale,
)
from adaptive_depth_ros.geometry.poses import angle_rad, length

_NETWORK_SIGMA = 0.25
"""Of one keyframe's scale. The pictures carry the scale, so it becomes a mean over many."""
_MOST_LOG_SCALE = 0.2
"""From the frame's own."""
_SUPPORT = 3


def _shows_travel(baseline: Baseline) -> bool:
    """Beyond its own error, and beyond the swing of a camera that only turns."""
    slack = math.hypot(baseline.sigma, LEVER_M * angle_rad(baseline.seen))
    return slack < MOST_SIGMA * length(baseline.seen)


class NetworkScale(OdometryCheck):
    """In odometry's place, each keyframe measures the scale as the network has it."""

    @property
    def is_usable(self) -> bool:
        """Whether the last few keyframes all showed travel."""
        return self.confirmed

    def blame(self, _fault: Fault) -> None:
        """With no odometry, nothing is at fault. But what was carried is lost."""
        self.scale, self.confirmed, self._agreements = Scale(), False, 0

    def __call__(
        self,
        baselines: Sequence[Baseline],
        misfit: float,  # noqa: ARG002
        *,
        mounted: bool,  # noqa: ARG002
        is_keyframe: bool,
    ) -> None:
        """See `OdometryCheck`."""
        if is_keyframe:
            self._agreements = self._agreements + 1 if any(map(_shows_travel, baselines)) else 0
            self.confirmed = self._agreements >= _SUPPORT
        if is_keyframe or not math.isfinite(self.scale.variance):
            log, variance = self.scale.updated(Scale(0, _NETWORK_SIGMA**2))
            self.scale = Scale(min(max(log, -_MOST_LOG_SCALE), _MOST_LOG_SCALE), variance)
