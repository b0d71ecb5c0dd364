"""Build the int8 ONNX graph. It runs as its own process, so that the node never holds the tools."""

import json
import sys
from pathlib import Path

import torch

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import Encoder, load_encoder
from adaptive_depth_ros.networks.dinov2.int8 import Int8Graph, quantise_encoder
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.dinov2.sizes import PATCH
from adaptive_depth_ros.networks.protocol import Weights


@torch.no_grad()
def export(encoder: Encoder, shape: DecoderShape, path: Path) -> None:
    """Write one graph for every input size and prompt length. It uses `encoder` up."""
    graph, view = Int8Graph(encoder, shape), Camera.from_hfov(21 * PATCH, 16 * PATCH, 60)
    cache, *weights = graph.domain_inputs(Weights(DomainWeights(shape, 5).state_dict(), shape))
    inputs = (
        torch.zeros(1, view.height, view.width, 3, dtype=torch.uint8),
        *graph.view_inputs(view),
        cache,
        weights,
    )
    quantise_encoder(encoder)
    rows, columns = (torch.export.Dim(name, min=2, max=512) for name in ("rows", "columns"))
    free = torch.export.Dim.DYNAMIC
    sizes = ({1: PATCH * rows, 2: PATCH * columns}, {1: free}, {2: rows, 3: columns}, {1: free})
    torch.onnx.export(
        graph,
        inputs,
        path,
        input_names=graph.input_names,
        dynamic_shapes=(*sizes, [None] * len(graph.weight_names)),
        dynamo=True,
        external_data=False,
    )


if __name__ == "__main__":
    out, encoder_folder, sizes_json = sys.argv[1:]
    export(load_encoder(Path(encoder_folder)), DecoderShape(**json.loads(sizes_json)), Path(out))
