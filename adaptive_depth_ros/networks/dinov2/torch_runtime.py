"""The torch runtime: half precision in one CUDA graph on a GPU, plain torch on a CPU."""

import copy
from functools import lru_cache, partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.geometry.pictures import resize_method
from adaptive_depth_ros.networks.devices import replayed
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera, log_focal
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.protocol import Network, Prediction, Weights

_MOST_PIPELINES = 16
_NAMES = {
    torch.half: "cuda float16",
    torch.bfloat16: "torch bfloat16",
    torch.float: "torch float32",
}


def _resize_matrix(before: int, after: int, method: int) -> Tensor:
    """OpenCV's resize along one axis as an (after, before) matrix, so both runtimes agree."""
    identity = np.eye(before, dtype=np.float32)
    return torch.from_numpy(cv2.resize(identity, (before, after), interpolation=method))


class _Pipeline:
    """Fixed buffers for one image size and camera, from host pixels to host depth."""

    def __init__(
        self, encoder: Encoder, camera: Camera, quality: str, shape: DecoderShape, _prompts: int
    ) -> None:
        like, view = encoder.class_token, input_camera(camera, quality)
        self._graph, self._on_gpu = FrameGraph(encoder, shape).to(like.device), like.is_cuda
        size = (camera.height, camera.width)
        method = resize_method(size[::-1], (view.width, view.height))
        self._down = _resize_matrix(size[0], view.height, method).to(like)
        self._across = _resize_matrix(size[1], view.width, method).to(like)
        self._staging = torch.zeros(*size, 3, dtype=torch.uint8, pin_memory=self._on_gpu)
        self._view_inputs, self._log_unit = self._graph.view_inputs(view), log_focal(view)
        self._weights: Weights | None = None
        self._run = replayed(self._compute, like.device)

    def _compute(self, image: Tensor) -> tuple[Tensor, ...]:
        (height, width, _), pixels = image.shape, image.to(self._down.dtype)
        rows = (self._down @ pixels.flatten(1)).unflatten(1, (width, 3)).permute(2, 0, 1)
        small = (rows.contiguous() @ self._across.T).permute(1, 2, 0)
        inverse, *rest = self._graph(small, *self._view_inputs, *self._domain_inputs)
        enlarged = functional.interpolate(inverse[None, None], (height, width), mode="bilinear")
        return 1 / enlarged[0, 0], *rest

    def __call__(self, image: Pixels, weights: Weights) -> Prediction:
        if self._weights is None:
            self._domain_inputs = self._graph.domain_inputs(weights)
        elif weights is not self._weights:
            (cache, held), (new_cache, new) = (
                self._domain_inputs,
                self._graph.domain_inputs(weights),
            )
            for buffer, value in zip([cache, *held], [new_cache, *new], strict=True):
                buffer.copy_(value)
        self._weights = weights
        np.copyto(self._staging.numpy(), image)
        results = self._run(self._staging)
        # Each copy lands in its own pinned block, which torch reuses once the caller drops it.
        depth_m, error, descriptor, doubt = (r.to("cpu", non_blocking=True) for r in results[:4])
        if self._on_gpu:
            torch.cuda.current_stream().synchronize()
        log_depth, grid, cells = results[4:]
        features = (grid.movedim(-1, 1), cells)
        return Prediction(
            depth_m.numpy(),
            log_depth,
            features,
            self._log_unit,
            error.numpy(),
            descriptor.numpy(),
            doubt.item(),
        )


class TorchNetwork(Network):
    """A change of domain copies its weights into the pipeline's buffers."""

    def __init__(self, encoder: Encoder, *, exact: bool = True) -> None:
        """Unless `exact`, a CPU that has bfloat16 runs the encoder in it."""
        # Copies, since learning goes on using the encoder in float32.
        if encoder.device.type == "cuda":
            encoder = copy.deepcopy(encoder).half()
        elif not exact:
            encoder = copy.deepcopy(encoder).for_mixed_precision()
        self._encoder, self.name = encoder, _NAMES[encoder.embed.weight.dtype]
        self._pipeline = lru_cache(_MOST_PIPELINES)(partial(_Pipeline, self._encoder))

    @torch.no_grad()
    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        try:
            pipeline = self._pipeline(camera, quality, weights.shape, weights.prompt_length)
            return pipeline(image, weights)
        except torch.OutOfMemoryError as error:
            self._pipeline.cache_clear()
            raise ModelError("the GPU is out of memory; free some, or choose device cpu") from error

    def last_layers(self, weights: Weights) -> LastLayers:
        """See `Network`."""
        return DomainWeights.of(weights).last_layers().to(self._encoder.device)
