"""The torch runtime: half precision in one CUDA graph on a GPU, plain float32 on a CPU."""

import copy
from collections.abc import Hashable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.geometry.pictures import resize_method
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera, log_focal
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights

_MOST_PIPELINES = 16


def _resize_matrix(before: int, after: int, method: int) -> Tensor:
    """OpenCV's resize along one axis as an (after, before) matrix, so both runtimes agree."""
    identity = np.eye(before, dtype=np.float32)
    return torch.from_numpy(cv2.resize(identity, (before, after), interpolation=method))


class _Pipeline:
    """Fixed buffers for one image size and camera, from host pixels to host depth."""

    def __init__(
        self, graph: FrameGraph, size: tuple[int, int], view: Camera, domain: Weights
    ) -> None:
        like = graph.encoder.class_token
        self._graph, self._on_gpu = graph, like.is_cuda
        method = resize_method(size[::-1], (view.width, view.height))
        self._down = _resize_matrix(size[0], view.height, method).to(like)
        self._across = _resize_matrix(size[1], view.width, method).to(like)
        self._staging = torch.zeros(*size, 3, dtype=torch.uint8, pin_memory=self._on_gpu)
        self._pixels = self._staging.to(like.device)
        self._view_inputs, self._log_unit = graph.view_inputs(view), log_focal(view)
        self._domain, self._domain_inputs = domain, graph.domain_inputs(domain)
        self._results = self._compute()
        if self._on_gpu:
            self._recording = torch.cuda.CUDAGraph()
            # Another thread may be loading domains, which must not abort the capture.
            with torch.cuda.graph(self._recording, capture_error_mode="thread_local"):
                self._results = self._compute()

    def _compute(self) -> tuple[Tensor, ...]:
        height, width, _ = self._pixels.shape
        pixels = self._pixels.to(self._down.dtype)
        rows = (self._down @ pixels.flatten(1)).unflatten(1, (width, 3)).permute(2, 0, 1)
        small = (rows.contiguous() @ self._across.T).permute(1, 2, 0)
        inverse, *rest = self._graph(small, *self._view_inputs, *self._domain_inputs)
        enlarged = functional.interpolate(inverse[None, None], (height, width), mode="bilinear")
        return 1 / enlarged[0, 0], *rest

    def __call__(self, image: Pixels, domain: Weights) -> Prediction:
        if domain is not self._domain:
            (cache, weights), (new_cache, new_weights) = (
                self._domain_inputs,
                self._graph.domain_inputs(domain),
            )
            for buffer, value in zip([cache, *weights], [new_cache, *new_weights], strict=True):
                buffer.copy_(value)
            self._domain = domain
        np.copyto(self._staging.numpy(), image)
        if self._on_gpu:
            self._pixels.copy_(self._staging, non_blocking=True)
            self._recording.replay()
        else:
            self._results = self._compute()
        # Each copy lands in its own pinned block, which torch reuses once the caller drops it.
        depth_m, error, descriptor = (r.to("cpu", non_blocking=True) for r in self._results[:3])
        if self._on_gpu:
            torch.cuda.current_stream().synchronize()
        log_depth, grid, cells = self._results[3:]
        features = (grid.movedim(-1, 1), cells)
        return Prediction(
            depth_m.numpy(), log_depth, features, self._log_unit, error.numpy(), descriptor.numpy()
        )


class TorchNetwork(Network):
    """A change of domain copies its weights into the pipeline's buffers."""

    def __init__(self, encoder: Encoder) -> None:
        on_gpu = encoder.device.type == "cuda"
        # A copy, since learning goes on using the encoder in float32.
        self._encoder = copy.deepcopy(encoder).half() if on_gpu else encoder
        self.name = "cuda float16" if on_gpu else "torch float32"
        self._pipelines: dict[Hashable, _Pipeline] = {}

    @torch.no_grad()
    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        key = (camera, quality, weights.shape, weights.prompt_length)
        try:
            if key not in self._pipelines:
                if len(self._pipelines) >= _MOST_PIPELINES:
                    del self._pipelines[next(iter(self._pipelines))]
                graph = FrameGraph(self._encoder, weights.shape).to(self._encoder.device)
                size, view = (camera.height, camera.width), input_camera(camera, quality)
                self._pipelines[key] = _Pipeline(graph, size, view, weights)
            return self._pipelines[key](image, weights)
        except torch.OutOfMemoryError as error:
            self._pipelines.clear()
            raise ModelError("the GPU is out of memory; free some, or choose device cpu") from error

    def last_layers(self, weights: Weights) -> LastLayers:
        """See `Network`."""
        return DomainWeights.of(weights).last_layers().to(self._encoder.device)
