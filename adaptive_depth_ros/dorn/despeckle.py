"""Adapt the input: filter specks out where that makes the frame look far more familiar.

The filters cannot tell snow from a wire fence, which they also remove. So this is not a default.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Pixels

_FRAMES_BETWEEN_TRIALS = 30
_STRANGE_BEYOND = 1.4
_CLEARLY_BETTER = 0.82
"""On clean pictures, no filter lowered novelty by more than a tenth."""


def _side(image: Pixels, at_vga: int) -> int:
    return max(round(at_vga * math.sqrt(image[..., 0].size / (640 * 480))) | 1, 3)


def _median(image: Pixels) -> Pixels:
    return np.asarray(cv2.medianBlur(image, _side(image, 3)), np.uint8)


def _opening(image: Pixels) -> Pixels:
    kernel = np.ones((_side(image, 5),) * 2, np.uint8)
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_OPEN, kernel), np.uint8)


_FILTERS: tuple[Callable[[Pixels], Pixels], ...] = (np.asarray, _median, _opening)


class Despeckler:
    """`chosen` is 0 for no filter, 1 for a median, and 2 for an opening."""

    def __init__(self) -> None:
        self.chosen = self._frames = 0

    def __call__(self, frame: Frame, novelty: Callable[[Frame], float]) -> Frame:
        """The frame to show to the network."""
        if self._frames % _FRAMES_BETWEEN_TRIALS == 0:
            scores = [novelty(frame) * _CLEARLY_BETTER]
            if scores[0] > _STRANGE_BEYOND * _CLEARLY_BETTER:
                scores += [novelty(replace(frame, image=one(frame.image))) for one in _FILTERS[1:]]
            self.chosen = int(np.argmin(scores))
        self._frames += 1
        return replace(frame, image=_FILTERS[self.chosen](frame.image))
