"""The torch runtime: half precision in one CUDA graph on a GPU, plain torch on a CPU."""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor

from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.geometry.pictures import Size, size_of
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph, PictureGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera, log_focal
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.heads import LastLayers
from adaptive_depth_ros.networks.launching import Launcher, in_batches
from adaptive_depth_ros.networks.protocol import Network, Pending, Prediction, Query, Weights

_MOST_PIPELINES = 16
_NAMES = {
    torch.half: "cuda float16",
    torch.bfloat16: "torch bfloat16",
    torch.float: "torch float32",
}
_view_of = lru_cache(64)(input_camera)


def _sizes(query: Query) -> tuple[Size, Size, Size]:
    """Of the picture, the network's input and the depth."""
    return size_of(query.image), _view_of(query.camera, query.quality).size, query.camera.size


def _prediction(wait: Callable[[], Sequence[Tensor]], index: int, view: Camera) -> Prediction:
    depth_m, error, descriptor, doubt, *rest = (one[index] for one in wait())
    return Prediction.of(depth_m.numpy(), error, descriptor, doubt, rest, log_focal(view))


class TorchNetwork(Network):
    """A change of domain copies its weights into the recorded graph's buffers."""

    def __init__(self, encoder: Encoder, *, exact: bool = True) -> None:
        """Unless `exact`, a CPU that has bfloat16 runs the encoder in it."""
        # Copies, since learning goes on using the encoder in float32.
        if encoder.device.type == "cuda":
            encoder = copy.deepcopy(encoder).half()
        elif not exact:
            encoder = copy.deepcopy(encoder).for_mixed_precision()
        self._encoder, self.name = encoder, _NAMES[encoder.embed.weight.dtype]
        self._launcher = Launcher(encoder.device)
        self._graph = lru_cache(lambda shape: FrameGraph(encoder, shape).to(encoder.device))
        self._pipeline = lru_cache(_MOST_PIPELINES)(self._new_pipeline)
        self._view_inputs = lru_cache(64)(FrameGraph.view_inputs)
        self._domain_inputs = lru_cache(8)(FrameGraph.domain_inputs)

    def _new_pipeline(
        self, shape: DecoderShape, sizes: tuple[Size, Size, Size], *_other_shapes: int
    ) -> Callable[..., tuple[Tensor, ...]]:
        return self._launcher.prepared(PictureGraph(self._graph(shape), *sizes))

    def __call__(self, image: Pixels, camera: Camera, weights: Weights, quality: str) -> Prediction:
        """See `Network`."""
        return self.start([Query(image, camera, weights, quality)])[0]()

    def start(self, queries: Sequence[Query]) -> list[Pending]:
        """Pictures of one size under one domain run as a batch."""
        return in_batches(queries, lambda query: (query.weights, _sizes(query)), self._launch)

    def _launch(self, batch: Sequence[Query]) -> list[Pending]:
        weights, views = batch[0].weights, [_view_of(one.camera, one.quality) for one in batch]
        graph, sizes = self._graph(weights.shape), _sizes(batch[0])
        wait = self._launcher(
            self._pipeline(weights.shape, sizes, len(batch), weights.prompt_length),
            [one.image for one in batch],
            *self._view_inputs(graph, *views),
            *self._domain_inputs(graph, weights),
            to_host=4,
        )
        return [partial(_prediction, wait, *numbered) for numbered in enumerate(views)]

    def last_layers(self, weights: Weights) -> LastLayers:
        """See `Network`."""
        return DomainWeights.of(weights).last_layers().to(self._encoder.device)
