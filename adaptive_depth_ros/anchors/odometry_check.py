"""Compare odometry with the motion that the pictures show: for its metres, and for its faults."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from adaptive_depth_ros.geometry.poses import Pose, angle_rad, length

_SLACK_M, LEVER_M, _UNKNOWN_LEVER_M = 0.005, 0.1, 0.5
"""Odometry's error in the camera's travel: always, and for each radian turned."""
_LENGTH_NOISE = 0.02
MOST_SIGMA = 0.2
_OVERLAP = 2.0
"""Successive baselines share most of their way, and so count for less than independent ones."""
_SCATTER_GAIN = 0.15
_TOLERANCE, _MOST_OWN_SIGMA = 0.08, 0.04
_SIGMAS_NEARER, _SIGMAS_FARTHER = 2.0, 1.2
"""Odometry is doubted sooner when it would put a confirmed scale farther."""
_FARTHEST, _NEAREST = math.log(3), math.log(5)
"""How wrong the network's scale is ever taken to be."""
_LEAST_COSINE = math.cos(math.radians(40))
_SUPPORT, _FARTHER_BEYOND = 3, 0.2
"""Keyframes in a row that must agree after a fault, or before depth is put this much farther."""
_MOST_COASTING, _RETURN_GAIN = 0.035, 0.1
"""The error that a scale may gather unchecked, after which it returns to the last checked one."""
_KEYFRAMES_NAMED, _MOST_DISAGREEMENTS = 5, 300
"""How long a fault is named with no evidence either way, and how long less travel is refused."""


class Fault(Enum):
    """Why odometry gives no metres."""

    STUCK = "odometry reports less travel than the pictures show: is it stuck, or its tracker lost?"
    SPINNING = "odometry reports more travel than the pictures show: wheel spin, or a car ahead?"
    RESET = "odometry jumped: was it reset?"
    SIGN = "odometry runs backwards to the pictures: is its sign wrong, or the camera's mount?"
    MOUNT = "odometry and the pictures differ in direction: is the mount wrong, or a tracker lost?"
    NO_POSE = "odometry has no finite pose for the frame: has it stopped, or its tracker been lost?"
    NO_TEXTURE = "the pictures have too little to track: is the view bare, dark or blurred?"


class Scale(NamedTuple):
    """The logarithm of the metres in one of the network's, and its variance."""

    log: float = 0.0
    variance: float = math.inf

    def updated(self, measured: "Scale") -> "Scale":
        """One step of a scalar Kalman filter."""
        gain = 1 / (1 + measured.variance / self.variance)
        return Scale(self.log + gain * (measured.log - self.log), gain * measured.variance)


class Baseline(NamedTuple):
    """A keyframe from the frame in hand."""

    seen: Pose
    """By the pictures, in the network's metres."""
    sigma: float
    """Of its translation."""
    reported: Pose


class OdometryCheck:
    """Holds the scale. The pictures carry it from frame to frame, and odometry corrects it.

    So a change in the network's own scale is no fault, while one in odometry's is.
    """

    def __init__(self) -> None:
        self.scale = self._checked = Scale()
        """Now, and when odometry last agreed."""
        self.fault: Fault | None = None
        self.doubted = False
        """From a fault of odometry until it has agreed for long enough."""
        self.confirmed = False
        self._agreements = self._disagreements = self._unchecked = 0
        self._scatter, self._innovation = 0.0, math.nan

    @property
    def is_usable(self) -> bool:
        """Whether the scale has enough support, and has not been carried too far without it."""
        is_fresh = self.scale.variance < self._checked.variance + _MOST_COASTING**2
        return is_fresh and (self.confirmed or self.scale.log < _FARTHER_BEYOND)

    def rescale(self, log_ratio: float) -> None:
        """Follow a network that now puts everything farther by `log_ratio`."""
        if math.isfinite(self.scale.variance):
            self.scale, self._checked = (
                one._replace(log=one.log - log_ratio) for one in (self.scale, self._checked)
            )

    def carry(self, scale: Scale) -> None:
        """Go on with the scale that the pictures give. Unchecked for long, that would drift."""
        self.scale = scale if math.isfinite(scale.variance) else Scale()
        if self.confirmed and not self.is_usable:
            self.scale = scale._replace(
                log=scale.log + _RETURN_GAIN * (self._checked.log - scale.log)
            )

    def blame(self, fault: Fault) -> None:
        """Note a fault. A lasting one may be the scale's own, if giving that up is safe."""
        self.fault, self._unchecked = fault, 0
        if fault is Fault.NO_TEXTURE:
            return
        self.doubted, self._agreements = True, 0
        self._disagreements += fault is Fault.STUCK
        if self._disagreements >= _MOST_DISAGREEMENTS or not self.confirmed:
            self.scale, self.confirmed, self._disagreements = Scale(), False, 0

    def __call__(
        self, baselines: Sequence[Baseline], misfit: float, *, mounted: bool, is_keyframe: bool
    ) -> Fault | None:
        """Correct the scale by `baselines`, or say what is wrong with them."""
        measured, factor = Scale(), math.exp(self.scale.log)
        for seen, sigma, reported in baselines:
            seen_m, reported_m = factor * length(seen) + 1e-9, length(reported) + 1e-9
            turned_m = (LEVER_M if mounted else _UNKNOWN_LEVER_M) * angle_rad(seen)
            slack = math.hypot(_SLACK_M + turned_m, factor * sigma) / max(seen_m, reported_m)
            if slack < MOST_SIGMA:
                one = Scale(math.log(reported_m / seen_m * factor), slack**2 + _LENGTH_NOISE**2)
                cosine = float(seen[:3, 3] @ reported[:3, 3]) * factor / (seen_m * reported_m)
                if fault := self._fault(one, cosine if mounted else 1, misfit):
                    return fault
                measured = measured.updated(one)
        self._unchecked += is_keyframe
        if self.fault is Fault.NO_TEXTURE or self._unchecked >= _KEYFRAMES_NAMED:
            self.fault = None
        if math.isfinite(measured.variance):
            variance = _OVERLAP * max(measured.variance * misfit**2, self._scatter)
            self._accept(measured._replace(variance=variance), is_keyframe=is_keyframe)
        return None

    def _fault(self, measured: Scale, cosine: float, misfit: float) -> Fault | None:
        own = (
            min(self.scale.variance, _MOST_OWN_SIGMA**2) if self.confirmed else self.scale.variance
        )
        variance = max(measured.variance * misfit, self._scatter)
        gap = measured.log - self.scale.log
        sigmas = _SIGMAS_FARTHER if self.confirmed and gap > 0 else _SIGMAS_NEARER
        allowed = _TOLERANCE + sigmas * math.sqrt(variance + own)
        if measured.log > _FARTHEST or gap > allowed:
            return Fault.SPINNING
        if measured.log < -_NEAREST or gap < -allowed:
            return Fault.STUCK
        if cosine < _LEAST_COSINE - variance:
            return Fault.SIGN if cosine < -_LEAST_COSINE else Fault.MOUNT
        return None

    def _accept(self, measured: Scale, *, is_keyframe: bool) -> None:
        self._agreements += is_keyframe
        if self._agreements >= _SUPPORT:
            self.fault, self.doubted, self._disagreements = None, False, 0
        if self.doubted:
            return
        if is_keyframe and math.isfinite(self.scale.variance):
            # Only changes of the innovation count as scatter, so a lasting fault does not.
            last, self._innovation = self._innovation, measured.log - self.scale.log
            if not math.isnan(last):
                self._scatter += _SCATTER_GAIN * (
                    (self._innovation - last) ** 2 / 2 - self._scatter
                )
        self.scale = self._checked = self.scale.updated(measured)
        self.confirmed |= self._agreements >= _SUPPORT
