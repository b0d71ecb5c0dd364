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

import onnxruntime
import platformdirs
import torch
from numpy.typing import NDArray

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph, Output, Trunk, enlarge_to_depth
from adaptive_depth_ros.networks.dinov2.inputs import shrink

_PACKAGE = Path(__file__).parents[2]
_GRAPH_SOURCES = (
    "networks/heads.py",
    *(
        f"networks/dinov2/{name}.py"
        for name in ("encoder", "decoder", "inputs", "model", "graph", "onnx_export")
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


class OnnxRuntime:
    """A change of domain only changes which arrays are passed in."""

    name = "onnxruntime int8"

    def __init__(self, encoder: Encoder, encoder_folder: Path, threads: int) -> None:
        self._encoder, self._encoder_folder = encoder, encoder_folder.absolute()
        self._options = onnxruntime.SessionOptions()
        self._options.intra_op_num_threads = threads
        # Threads spin between operators, which is fastest, but sleep between frames.
        self._options.add_session_config_entry("session.force_spinning_stop", "1")
        self._sessions: dict[DecoderShape, tuple[FrameGraph, onnxruntime.InferenceSession]] = {}
        self._view_feed = lru_cache(16)(self._build_view_feed)
        self._domain_feed = lru_cache(8)(self._build_domain_feed)

    def prepare(self, domain: Domain) -> None:
        """Load the graph for the domain's decoder shape."""
        if domain.shape not in self._sessions:
            graph = _cached_graph(domain.shape, self._encoder_folder)
            session = onnxruntime.InferenceSession(graph, self._options, ["CPUExecutionProvider"])
            self._sessions[domain.shape] = (FrameGraph(self._encoder, domain.shape), session)

    def __call__(self, image: Pixels, view: Camera, domain: Domain) -> Output:
        """Estimate depth for an RGB image, shown to the network as `view`."""
        self.prepare(domain)
        graph, session = self._sessions[domain.shape]
        feed = self._view_feed(graph, view) | self._domain_feed(graph, domain)
        feed["pixels"] = shrink(image, view.width, view.height)
        inverse, error, descriptor, *trunk = session.run(None, feed)
        depth_m = enlarge_to_depth(inverse, *image.shape[1::-1])
        return Output(depth_m, error, descriptor, Trunk(*map(torch.from_numpy, trunk)))

    @staticmethod
    def _build_view_feed(graph: FrameGraph, view: Camera) -> dict[str, NDArray]:
        positions, rays = graph.view_inputs(view)
        return {"positions": positions.numpy(), "rays": rays.numpy()}

    @staticmethod
    def _build_domain_feed(graph: FrameGraph, domain: Domain) -> dict[str, NDArray]:
        cache, weights = graph.domain_inputs(domain)
        named = zip(["prompt_cache", *graph.weight_names], [cache, *weights], strict=True)
        return {name: tensor.numpy() for name, tensor in named}
