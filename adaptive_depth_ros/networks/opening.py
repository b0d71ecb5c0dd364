"""Choose the network for a model that takes domains, and for the hardware."""

import logging

from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.sizes import SMALL
from adaptive_depth_ros.networks.dinov2.torch_runtime import TorchNetwork
from adaptive_depth_ros.networks.hub import Backbone
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint
from adaptive_depth_ros.networks.hub_network import HubNetwork
from adaptive_depth_ros.networks.one_scale import OneScale
from adaptive_depth_ros.networks.protocol import Network, Weights
from adaptive_depth_ros.settings import Settings


def open_checkpoint(
    settings: Settings, encoder: Encoder, checkpoint: Checkpoint, guide: Weights
) -> Network:
    """A hub backbone, guided by the shipped design under these weights."""
    if settings.method == "dorn":
        logging.getLogger(__name__).warning("No layer of %s can adapt.", settings.model)
    backbone, exact = Backbone(checkpoint, encoder.device), settings.runtime == "torch"
    return HubNetwork(backbone, open_network(settings, encoder), guide, exact=exact)


def open_network(settings: Settings, encoder: Encoder) -> Network:
    """The shipped design."""
    if encoder.device.type == "cuda" or settings.runtime == "torch" or encoder.size != SMALL:
        return OneScale(TorchNetwork(encoder, exact=settings.runtime == "torch"))
    # Some builds of onnxruntime abort on import, so only the path that runs it imports it.
    from adaptive_depth_ros.networks.dinov2.onnx_runtime import OnnxNetwork  # noqa: PLC0415

    return OneScale(OnnxNetwork(encoder, settings))
