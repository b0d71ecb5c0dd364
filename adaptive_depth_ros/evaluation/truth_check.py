"""Compare a recording's truth with the camera's depth, to catch truth that is none."""

import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest

_FRAMES = 8
_MOST_SCALE_GAP = 4.0
_LEAST_SPREAD = 0.004
"""Of the log ratio within a frame. Against a sensor, the network's is ten times this."""


class TruthCheck:
    """Judges by the first few frames that have metric truth and depth."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._log_ratios: list[float] = []
        self._spreads: list[float] = []

    def see(self, frame: Frame, depth: Depth) -> None:
        """Take in a frame and its depth."""
        if len(self._log_ratios) == _FRAMES or frame.truth_m is None or not frame.metric:
            return
        truth_m = frame.truth_m
        ratios = truth_m / resize_nearest(depth.metres, *truth_m.shape[::-1])
        if len(log_ratios := np.log(ratios[ratios > 0])):
            self._log_ratios.append(middle := float(np.median(log_ratios)))
            # Range points, or a few true points, can bring a real sensor's depth this near.
            is_telling = depth.anchors is None and len(log_ratios) > 1000
            self._spreads.append(float(np.median(abs(log_ratios - middle))) if is_telling else 1)

    def refuse_own_output(self) -> None:
        """Raise if the truth is the network's depth again, at whatever scale."""
        if self._spreads and np.median(self._spreads) < _LEAST_SPREAD:
            raise RecordingError(
                f"the truth in {self._source} is this package's own output: it repeats the "
                "network's depth; name a sensor's topic with --truth-topic"
            )

    @property
    def unit_hint(self) -> str:
        """Empty unless the truth's unit seems wrong."""
        ratio = float(np.exp(np.median(self._log_ratios or [0])))
        if 1 / _MOST_SCALE_GAP < ratio < _MOST_SCALE_GAP:
            return ""
        return (
            f"the truth in {self._source} is {ratio:.3g} times the depth that the camera suggests, "
            "so its unit is probably wrong; correct it with --truth-scale, or in frames.csv"
        )
