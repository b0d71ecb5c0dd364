"""A network that answers a picture which it has seen from memory, for a second pass."""

import hashlib

import numpy as np
from torch import Tensor

from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights


class Remembering(Network):
    """Its memory grows by about 2 MB a picture."""

    def __init__(self, network: Network) -> None:
        self._network, self.name = network, network.name
        self._seen: dict[tuple[bytes, Camera, Weights, str], Prediction] = {}

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        digest = hashlib.sha256(np.ascontiguousarray(image).data).digest()
        if (key := (digest, camera, weights, quality)) not in self._seen:
            self._seen[key] = self._network(image, camera, weights, quality)
        return self._seen[key]._replace(depth_m=self._seen[key].depth_m.copy())

    def query_features(self, image: Pixels, camera: Camera) -> Tensor | None:
        """See `Network`."""
        return self._network.query_features(image, camera)

    def last_layers(self, weights: Weights) -> LastLayers | None:
        """See `Network`."""
        return self._network.last_layers(weights)
