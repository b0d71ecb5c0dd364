"""The CPU runtime: one int8 graph, built once and cached, that takes the domain as inputs."""

import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import platformdirs
from numpy.typing import NDArray

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder, find_weights
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera, log_focal
from adaptive_depth_ros.networks.dinov2.int8 import Int8Graph
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights
from adaptive_depth_ros.settings import EncoderSettings

_PACKAGE = Path(__file__).parents[2]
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
_DIGEST_BYTES = 32
_log = logging.getLogger(__name__)


def cache_path(shape: DecoderShape) -> Path:
    """Where the graph is kept. The name changes with anything that the graph depends on."""
    sources = b"".join((_PACKAGE / name).read_bytes() for name in _GRAPH_SOURCES)
    key = hashlib.sha256(sources + f"{shape}{onnxruntime.__version__}".encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("adaptive_depth_ros") / f"int8-{key}.graph"


def _build(shape: DecoderShape, encoder_folder: Path) -> bytes:
    _log.info("Building the int8 graph for this CPU. This happens once, and takes about 20 s.")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "int8.onnx"
        module = "adaptive_depth_ros.networks.dinov2.onnx_export"
        command = [
            sys.executable,
            "-m",
            module,
            *map(str, (path, encoder_folder, json.dumps(asdict(shape)))),
        ]
        # `-m` looks in the working directory first, so the child runs this copy of the package.
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=_PACKAGE.parent, check=False
        )
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n\n")[2][-500:]
            raise ModelError(f"cannot build the int8 graph ({reason}); runtime torch needs none")
        return path.read_bytes()


def _cached_graph(shape: DecoderShape, encoder_folder: Path) -> bytes:
    """The graph, stored behind its hash: damaged weights would load, and give wrong depth."""
    path = cache_path(shape)
    stored = path.read_bytes() if os.access(path, os.R_OK) else b""
    graph = stored[_DIGEST_BYTES:]
    if hashlib.sha256(graph).digest() != stored[:_DIGEST_BYTES]:
        graph = _build(shape, encoder_folder)
        try:
            write_atomically(path, hashlib.sha256(graph).digest() + graph)
        except OSError as error:
            _log.warning("Cannot cache the graph, so every start will build it: %s", error)
    return graph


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
        self._options = onnxruntime.SessionOptions()
        self._options.intra_op_num_threads = settings.threads or len(os.sched_getaffinity(0))
        # Spinning between operators gains 3% on idle cores, and halves the rate on busy ones.
        self._options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions: dict[DecoderShape, tuple[FrameGraph, onnxruntime.InferenceSession]] = {}
        self._view_feed, self._domain_feed = lru_cache(16)(_view_feed), lru_cache(8)(_domain_feed)

    def prepare(self, weights: Weights) -> None:
        """Load the graph for this shape of decoder."""
        if (shape := weights.shape) not in self._sessions:
            graph = _cached_graph(shape, self._encoder_folder)
            session = onnxruntime.InferenceSession(graph, self._options, ["CPUExecutionProvider"])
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
