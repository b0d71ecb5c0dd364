"""The speed peer: Depth Anything V2 Small at our input size, as a user who cares would run it.

Its weights are random, which changes no time. Each build goes from host pixels to host depth.
"""

import importlib.util
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import Size, size_of
from adaptive_depth_ros.networks.dinov2.encoder import IMAGENET_MEAN, IMAGENET_STD
from adaptive_depth_ros.networks.dinov2.sizes import PATCH
from adaptive_depth_ros.networks.launching import Launcher

Build = Callable[[Pixels], NDArray]


class _Network(nn.Module):
    """With its normalisation inside, and its position embedding resized ahead of time."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.model = DepthAnythingForDepthEstimation(DepthAnythingConfig())
        self.mean, self.std = (
            nn.Buffer(torch.tensor(x) * 255) for x in (IMAGENET_MEAN, IMAGENET_STD)
        )
        self.eval().requires_grad_(False)
        embeddings = self.model.backbone.embeddings
        tokens = torch.zeros(1, 1 + size[0] * size[1] // PATCH**2, embeddings.cls_token.shape[-1])
        self.positions = nn.Buffer(embeddings.interpolate_pos_encoding(tokens, *size[::-1]))
        embeddings.interpolate_pos_encoding = lambda *_: self.positions

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(((pixels - self.mean) / self.std).movedim(-1, 1)).predicted_depth


def _on_cpu(run: Callable[[NDArray], NDArray], size: Size, image: Pixels) -> NDArray:
    small = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(run(small[None].astype(np.float32))[0], size_of(image))


def _onnx_runtime(path: Path) -> Callable[[NDArray], NDArray]:
    import onnxruntime  # noqa: PLC0415

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def _cpu_builds(size: Size) -> dict[str, Build]:
    from onnxruntime.quantization import quantize_dynamic  # noqa: PLC0415

    network, example = _Network(size), torch.zeros(1, size[1], size[0], 3)
    runs: dict[str, Callable[[NDArray], NDArray]] = {
        "eager": lambda pixels: network(torch.from_numpy(pixels)).numpy()
    }
    with tempfile.TemporaryDirectory() as scratch:
        full, int8 = Path(scratch, "full.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            network, (example,), full, input_names=["pixels"], external_data=False, verbose=False
        )
        quantize_dynamic(full, int8, ["MatMul"], per_channel=True, reduce_range=True)
        runs |= {"ONNX Runtime": _onnx_runtime(full), "ONNX Runtime int8": _onnx_runtime(int8)}
        if importlib.util.find_spec("openvino"):
            import openvino  # noqa: PLC0415

            threads = {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
            model = openvino.Core().compile_model(full, "CPU", threads)
            precision = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            runs[f"OpenVINO {precision}"] = lambda pixels: model(pixels, share_outputs=True)[0]
    return {name: partial(_on_cpu, run, size) for name, run in runs.items()}


def _cuda_build(size: Size, device: torch.device) -> Build:
    network, launcher = _Network(size).to(device).half(), Launcher(device)

    def compute(pictures: Tensor) -> tuple[Tensor]:
        small = functional.interpolate(pictures.movedim(-1, 1).half(), size[::-1], mode="bicubic")
        depth = network(small.movedim(1, -1))[None].float()
        return (functional.interpolate(depth, pictures.shape[1:3], mode="bilinear")[0, 0],)

    graph = launcher.prepared(compute)
    return lambda image: launcher(graph, [image], to_host=1)()[0].numpy()


def peer_builds(size: Size, device: torch.device) -> dict[str, Build]:
    """By runtime, for an input of this width and height."""
    if device.type == "cuda":
        return {"half precision in a CUDA graph": _cuda_build(size, device)}
    return _cpu_builds(size)
