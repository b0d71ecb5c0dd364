"""ONNX Runtime sessions for graphs that are built once, by a process of their own, and cached."""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnxruntime
import platformdirs

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically

_PACKAGE = Path(__file__).parents[1]
_DIGEST_BYTES = 32
_log = logging.getLogger(__name__)


def graph_path(sources: Sequence[str], identity: object) -> Path:
    """Where a graph is kept. The name changes with its `identity` and the package's `sources`."""
    content = b"".join((_PACKAGE / name).read_bytes() for name in sources)
    key = hashlib.sha256(content + f"{identity}{onnxruntime.__version__}".encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("adaptive_depth_ros") / f"int8-{key}.graph"


def _build(module: str, arguments: Sequence[object]) -> bytes:
    _log.info("Building the int8 graph for this CPU. This happens once, and takes about 20 s.")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "int8.onnx"
        command = [sys.executable, "-m", module, *map(str, (path, *arguments))]
        # `-m` looks in the working directory first, so the child runs this copy of the package.
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=_PACKAGE.parent, check=False
        )
        if result.returncode:
            reason = " ".join(result.stderr[-500:].split())
            raise ModelError(f"cannot build the int8 graph ({reason}); runtime torch needs none")
        return path.read_bytes()


def _cached_graph(path: Path, module: str, arguments: Sequence[object]) -> bytes:
    """The graph, stored behind its hash: damaged weights would load, and give wrong depth."""
    stored = path.read_bytes() if os.access(path, os.R_OK) else b""
    graph = stored[_DIGEST_BYTES:]
    if hashlib.sha256(graph).digest() != stored[:_DIGEST_BYTES]:
        graph = _build(module, arguments)
        try:
            write_atomically(path, hashlib.sha256(graph).digest() + graph)
        except OSError as error:
            _log.warning("Cannot cache the graph, so every start will build it: %s", error)
    return graph


def open_session(
    path: Path, threads: int, module: str, *arguments: object
) -> onnxruntime.InferenceSession:
    """For the graph at `path`. If it is missing, `python -m module OUT arguments` writes it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
    # Spinning between operators gains 3% on idle cores, and halves the rate on busy ones.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    graph = _cached_graph(path, module, arguments)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
