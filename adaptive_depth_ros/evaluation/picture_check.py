"""Notice pictures that give wrong depth and no other sign: turned ones, and stereo pairs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import HALF_HINT, Pixels
from adaptive_depth_ros.geometry.pictures import is_blank, shrink, turned

_LOOKS, _FRAMES_APART, _FRAMES_TO_RETRY = 3, 10, 100
_STRANGENESS_WEIGHT = 2.0
_LEAST_LEADS, _LEAST_GAINS = (0, 0.3, 0.2, 0.3), (0, 0.03, -math.inf, 0.03)
"""By quarter turns. A wall at one side recedes as a floor does, so strangeness must fall too."""
_EYE = (96, 64)
_BANDS, _MOST_DISPARITY, _LEAST_LIKENESS = 4, 12, 0.55


def halves_likeness(image: Pixels) -> float:
    """How well the vertical edges of one half match the other's, at each band's best disparity."""
    width, height = _EYE
    grey = cv2.cvtColor(shrink(image, 2 * width, height), cv2.COLOR_RGB2GRAY)
    edges = cv2.Sobel(grey, cv2.CV_32F, 1, 0)
    return float(
        np.median(
            [
                cv2.matchTemplate(
                    band[:, :width],
                    band[:, width + _MOST_DISPARITY : -_MOST_DISPARITY],
                    cv2.TM_CCORR_NORMED,
                ).max()
                for band in np.split(edges, _BANDS)
            ]
        )
    )


def cues(estimator: DepthEstimator, frame: Frame, turns: int) -> tuple[float, float]:
    """Of a rectified frame, turned: its strangeness, and how much it recedes from the bottom up."""
    image, camera = turned(frame.image, turns), frame.camera.turned(turns)
    prediction = estimator.network(image, camera, estimator.catalogue.base, "fast")
    _, middle, bottom = np.array_split(prediction.log_depth.cpu().numpy(), 3)
    novelty = estimator.selector_for().novelty(prediction)
    signs = (novelty, math.sqrt(prediction.scale_error))
    return sum(math.log(one) for one in signs if 0 < one < math.inf), middle.mean() - bottom.mean()


class PictureCheck:
    """Looks at a few of a camera's first frames, and at later ones while it has a `problem`."""

    def __init__(self, estimator: DepthEstimator) -> None:
        self._estimator, self._frames_to_wait = estimator, 0
        self._likenesses: list[float] = []
        self._cues: list[list[tuple[float, float]]] = []
        self._looking: Iterator[None] = iter(())
        self.problem = ""
        """What seems wrong, if anything."""

    def see(self, frame: Frame) -> None:
        """Take in the next frame, on the thread that runs the network."""
        self.glance(frame)
        list(self._looking)

    def glance(self, frame: Frame) -> None:
        """The same for a live frame, which waits for one pass of the network at most."""
        self._frames_to_wait -= 1
        looks = len(self._likenesses)
        is_due = self._frames_to_wait <= 0 and (looks < _LOOKS or self.problem)
        if is_due and not is_blank(frame.image):
            self._looking = self._passes(frame)
            self._frames_to_wait = _FRAMES_TO_RETRY if looks + 1 >= _LOOKS else _FRAMES_APART
        next(self._looking, None)

    def look(self, frame: Frame) -> None:
        """Add a frame to the evidence."""
        list(self._passes(frame))

    def _passes(self, frame: Frame) -> Iterator[None]:
        is_wide = frame.camera.width >= 2 * frame.camera.height
        self._likenesses.append(halves_likeness(frame.image) if is_wide else 0.0)
        selector = self._estimator.selector
        if frame.turns is not None:
            self._cues.clear()
        elif selector and not selector.catalogue.checkpoint:
            flat, found = frame.rectified(), []
            for turns in range(4):
                found.append(cues(self._estimator, flat, turns))
                yield
            self._cues.append(found)
        del self._likenesses[:-_LOOKS], self._cues[:-_LOOKS]
        self.problem = self._verdict()

    def _verdict(self) -> str:
        if self._likenesses and np.mean(self._likenesses) > _LEAST_LIKENESS:
            return f"the picture's two halves look alike, and its depth may be wrong; {HALF_HINT}"
        if not self._cues:
            return ""
        strangeness, recession = np.mean(self._cues, 0).T
        gain = strangeness[0] - strangeness
        lead = _STRANGENESS_WEIGHT * gain + recession - recession[0]
        lead = np.where((lead > _LEAST_LEADS) & (gain > _LEAST_GAINS), lead, 0)
        if not (degrees := 90 * int(lead.argmax())):
            return ""
        return (
            f"the picture looks far more familiar turned by {degrees} degrees, and its depth may "
            f"be wrong. If the camera is mounted so, give --rotate {degrees}, or "
            f"rotate:={degrees}; if it is upright, 0"
        )
