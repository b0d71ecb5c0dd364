"""The CPU runtime: one int8 graph, built once and cached, that takes the domain as inputs."""

import json
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder, find_weights
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera, log_focal
from adaptive_depth_ros.networks.dinov2.int8 import Int8Graph
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.onnx_sessions import graph_path, open_session
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights
from adaptive_depth_ros.settings import EncoderSettings

_BUILDER = "adaptive_depth_ros.networks.dinov2.onnx_export"
_GRAPH_SOURCES = (
    "weights/int8.safetensors",
    "networks/heads.py",
    *(
        f"networks/dinov2/{name}.py"
        for name in (
            "encoder",
            "decoder",
            "sharp_decoder",
            "inputs",
            "model",
            "graph",
            "int8",
            "onnx_export",
        )
    ),
)


def cache_path(shape: DecoderShape) -> Path:
    """Where the graph is kept."""
    return graph_path(_GRAPH_SOURCES, shape)


def _view_feed(
    graph: FrameGraph, camera: Camera, quality: str
) -> tuple[Camera, float, dict[str, NDArray]]:
    view = input_camera(camera, quality)
    positions, rays = graph.view_inputs(view)
    return view, log_focal(view), {"positions": positions.numpy(), "rays": rays.numpy()}


def _domain_feed(graph: FrameGraph, stored: Weights) -> dict[str, NDArray]:
    named = zip(["prompt_cache", *graph.weight_names], graph.domain_inputs(stored), strict=True)
    return {name: tensor.numpy() for name, tensor in named}


class OnnxNetwork(Network):
    """A change of domain only changes which arrays are passed in."""

    name = "onnxruntime int8"

    def __init__(self, encoder: Encoder, settings: EncoderSettings) -> None:
        self._encoder = encoder
        self._encoder_folder = find_weights(as_path(settings.encoder)).parent.absolute()
        self._threads = settings.threads
        self._sessions: dict[DecoderShape, tuple[FrameGraph, onnxruntime.InferenceSession]] = {}
        self._view_feed, self._domain_feed = lru_cache(16)(_view_feed), lru_cache(8)(_domain_feed)

    def prepare(self, weights: Weights) -> None:
        """Load the graph for this shape of decoder."""
        if (shape := weights.shape) not in self._sessions:
            arguments = (self._encoder_folder, json.dumps(asdict(shape)))
            session = open_session(cache_path(shape), self._threads, _BUILDER, *arguments)
            self._sessions[shape] = (Int8Graph(self._encoder, shape), session)

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        self.prepare(weights)
        graph, session = self._sessions[weights.shape]
        view, log_unit, feed = self._view_feed(graph, camera, quality)
        pixels = {"pixels": shrink(image, *view.size)[None]}
        outputs = session.run(None, feed | pixels | self._domain_feed(graph, weights))
        inverse, error, descriptor, doubt, *rest = (one[0] for one in outputs)
        depth_m = np.asarray(cv2.resize(inverse, camera.size), np.float32)
        with np.errstate(divide="ignore", over="ignore"):
            np.divide(1, depth_m, out=depth_m)
        return Prediction.of(depth_m, error, descriptor, doubt, rest, log_unit)

    def last_layers(self, weights: Weights) -> LastLayers:
        """See `Network`."""
        return DomainWeights.of(weights).last_layers()
