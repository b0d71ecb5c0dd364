"""Gives `accurate` the scale of `balanced`, and its doubt about that scale."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Network, Pending, Prediction, Query, Weights


class OneScale(Network):
    """More pixels show more shape, but make near things look larger, and so misplace them.

    The decoder of format 1 keeps the depth that it had.
    """

    def __init__(self, network: Network) -> None:
        self._network, self.name = network, network.name

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        return self.start([Query(image, camera, weights, quality)])[0]()

    def start(self, queries: Sequence[Query]) -> list[Pending]:
        """See `Network`."""
        started = zip(queries, self._network.start(queries), strict=True)
        return [partial(self._rescaled, *one) for one in started]

    def _rescaled(self, query: Query, pending: Pending) -> Prediction:
        prediction = pending()
        if query.quality != "accurate" or not query.weights.shape.middle:
            return prediction
        usual = self._network(*query._replace(quality="balanced"))
        usual_m, fine_m = (one.depth_m[::4, ::4] for one in (usual, prediction))
        both = np.isfinite(usual_m) & np.isfinite(fine_m)
        if not both.any():
            return prediction
        log_ratio = math.log(np.median(usual_m[both] / fine_m[both]))
        return prediction.farther(log_ratio)._replace(scale_error=usual.scale_error)

    def prepare(self, weights: Weights) -> None:
        """See `Network`."""
        self._network.prepare(weights)

    def last_layers(self, weights: Weights) -> LastLayers | None:
        """See `Network`."""
        return self._network.last_layers(weights)
