"""Build the int8 ONNX graph. It runs as its own process, so that the node never holds the tools."""

import json
import sys
import tempfile
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import load_encoder
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph
from adaptive_depth_ros.networks.dinov2.model import DomainWeights
from adaptive_depth_ros.networks.dinov2.sizes import PATCH
from adaptive_depth_ros.networks.protocol import Weights


def _sensitive_products(model: Path) -> list[str]:
    """The patch embedding, block 1, and the last layer of blocks 2 to 4.

    Left in float32, these halve int8's error of scale for about a quarter more time.
    """
    nodes = onnx.load(model).graph
    constants = {tensor.name for tensor in nodes.initializer}
    names = [n.name for n in nodes.node if n.op_type == "MatMul" and n.input[1] in constants]
    # After the embedding, each block has four products.
    return names[:5] + names[8:17:4]


def export(graph: FrameGraph, shape: DecoderShape, path: Path) -> None:
    """Write one graph for every input size and prompt length."""
    view = Camera.from_hfov(21 * PATCH, 16 * PATCH, 60)
    example = Weights(DomainWeights(shape, 5).state_dict(), shape)
    pixels = torch.zeros(view.height, view.width, 3, dtype=torch.uint8)
    rows, columns = (torch.export.Dim(name, min=2, max=512) for name in ("rows", "columns"))
    free = torch.export.Dim.DYNAMIC
    sizes = ({0: PATCH * rows, 1: PATCH * columns}, {1: free}, {2: rows, 3: columns}, {1: free})
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        full = Path(scratch) / "float32.onnx"
        torch.onnx.export(
            graph,
            (pixels, *graph.view_inputs(view), *graph.domain_inputs(example)),
            full,
            input_names=graph.input_names,
            dynamic_shapes=(*sizes, [None] * len(graph.weight_names)),
            dynamo=True,
            external_data=False,
        )
        # Only constant weights are quantised, so the decoder stays float32. Seven bits keep
        # processors without VNNI from saturating, and every processor's result alike.
        quantize_dynamic(
            full,
            path,
            ["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
            nodes_to_exclude=_sensitive_products(full),
        )


if __name__ == "__main__":
    out, encoder_folder, sizes_json = sys.argv[1:]
    decoder_shape = DecoderShape(**json.loads(sizes_json))
    export(FrameGraph(load_encoder(Path(encoder_folder)), decoder_shape), decoder_shape, Path(out))
