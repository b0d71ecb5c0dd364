"""Depths that a sensor has measured at some places of a view."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Floats


class Points(NamedTuple):
    """One sensor's measured depths."""

    places: Floats
    """(N, 2) shares of the view's width and height."""
    log_depth: NDArray
    variance: NDArray
    """(N,), as is `log_depth`."""
    common: float = 0.0
    """The variance of the error that they all share."""

    def where(self, kept: NDArray[np.bool_]) -> "Points":
        """Some of the points."""
        return Points(self.places[kept], self.log_depth[kept], self.variance[kept], self.common)
