"""One camera's depth under one domain as standard ONNX, for accelerators that torch lacks."""

import copy
import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.anchors.blocked import BLOCKED_M, lacks_relief
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.errors import ModelError, SettingsError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.frame import FARTHEST_M, Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.networks import covers
from adaptive_depth_ros.networks.dinov2.graph import FrameGraph, PictureGraph
from adaptive_depth_ros.networks.dinov2.inputs import input_camera
from adaptive_depth_ros.networks.resampling import Shrink

INPUT, OUTPUTS = "picture", ("metres", "sky", "uncertainty")
FILES = {"depth.onnx": torch.float, "depth_half.onnx": torch.half}
ABOUT = "depth.json"
_OPSET = 18


class _Rectify(nn.Module):
    """`Camera.rectify` for (B, H, W, 3)."""

    def __init__(self, camera: Camera) -> None:
        super().__init__()
        places = (np.stack(camera.sources, -1)[None] + 0.5) / camera.size
        self.grid = nn.Buffer(torch.from_numpy(2 * places - 1).float())

    def forward(self, pictures: Tensor) -> Tensor:
        planes = functional.grid_sample(
            pictures.movedim(-1, 1), self.grid, padding_mode="border", align_corners=False
        )
        return planes.round().movedim(1, -1)


class _Covered(nn.Module):
    """(1, H, W, 3) to (1, H, W), 1 wherever the estimator would find the lens covered."""

    def __init__(self, finder: covers.CoverFinder, camera: Camera) -> None:
        super().__init__()
        size = covers.input_size(camera.width / camera.height)
        self.network, self.shrink = finder.network, Shrink(camera.size, size)
        cells = np.indices((size[1] // covers.CELL, size[0] // covers.CELL), np.float32)
        rows, columns = (torch.from_numpy(resize_nearest(one, *camera.size)) for one in cells)
        self.rows, self.columns = nn.Buffer(rows[:, 0].long()), nn.Buffer(columns[0].long())

    def forward(self, picture: Tensor) -> Tensor:
        cells = covers.covered_at_most(self.network.logits(self.shrink(picture)))
        return cells.index_select(1, self.rows).index_select(2, self.columns)


class _Exported(nn.Module):
    """What the estimator does to a frame that stands alone."""

    def __init__(self, estimator: DepthEstimator, frame: Frame, precision: torch.dtype) -> None:
        super().__init__()
        selector, flat = estimator.selector_for(), frame.rectified()
        camera, self._turns = flat.upright().camera, frame.turns or 0
        weights, view = selector.expected(None), input_camera(camera, estimator.settings.quality)
        graph = FrameGraph(copy.deepcopy(selector.encoder).to(precision), weights.shape)
        self.rectify = _Rectify(frame.camera) if frame.camera.distorted else nn.Identity()
        self.network = PictureGraph(graph, camera.size, view.size, camera.size)
        self._inputs = (*graph.view_inputs(view), *graph.domain_inputs(weights))
        self.doubt_factor = selector.router.doubt_factor
        finds = estimator.settings.covers == "auto" and covers.can_tell(camera.size)
        self.covered = _Covered(estimator.covers, camera) if finds else None
        self._hidden = None if flat.hidden is None else torch.from_numpy(flat.hidden)

    def forward(self, picture: Tensor) -> tuple[Tensor, ...]:
        picture = _turned(self.rectify(picture.float()), self._turns)
        inverse, error, descriptor, doubt, cells, *_ = self.network.inverse(picture, *self._inputs)
        doubt = doubt * self.doubt_factor(descriptor[0], inverse[0])
        inverse = torch.maximum(inverse, lacks_relief(cells, doubt).float() / BLOCKED_M)
        error = (error.square() + doubt.square()).sqrt()[:, None]
        error = functional.interpolate(error, inverse.shape[1:], mode="bilinear")[:, 0]
        covered = self.covered(picture) if self.covered else torch.zeros_like(inverse)
        inverse, error, covered = (_turned(one, -self._turns) for one in (inverse, error, covered))
        # Runtimes differ in their arithmetic on inf and NaN, so those are only ever selected.
        unknown = covered > 0 if self._hidden is None else (covered > 0) | self._hidden
        sky = (inverse <= 0) & ~unknown
        metres = (1 / inverse.clamp(min=1 / FARTHEST_M)).masked_fill(sky, torch.inf)
        return (
            metres.masked_fill(unknown, torch.nan),
            sky,
            error.masked_fill(sky | unknown, torch.nan),
        )


def _turned(values: Tensor, turns: int) -> Tensor:
    """(B, H, W, ...), clockwise."""
    for _ in range(turns % 4):
        values = values.transpose(1, 2).flip(2)
    return values


def _domain(estimator: DepthEstimator) -> Domain:
    selector = estimator.selector
    if selector is None or selector.catalogue.checkpoint:
        raise ModelError(f"{estimator.settings.model} is not of the shipped design: no export")
    learned = [name for name, one in selector.catalogue.domains.items() if one.tensors]
    if learned and not selector.pinned:
        raise SettingsError(
            "an exported graph holds one domain; choose it with --domain: "
            + ", ".join([BASE, *learned])
        )
    return selector.pinned or selector.catalogue.base


@torch.no_grad()
def _as_onnx(module: nn.Module, camera: Camera) -> bytes:
    picture = torch.zeros(1, camera.height, camera.width, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            module.eval(),
            (picture,),
            input_names=[INPUT],
            output_names=OUTPUTS,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    model: onnx.ModelProto = program.model_proto  # type: ignore[union-attr]
    # The exporter notes this machine's paths in every node.
    for node in model.graph.node:
        del node.metadata_props[:]
    return model.SerializeToString()


def export(estimator: DepthEstimator, frame: Frame, folder: Path) -> str:
    """Write FILES and ABOUT for pictures like the frame's. Gives the domain's name."""
    domain, settings = _domain(estimator), estimator.settings
    folder.mkdir()
    for name, precision in FILES.items():
        (folder / name).write_bytes(_as_onnx(_Exported(estimator, frame, precision), frame.camera))
    about = {
        "domain": domain.name,
        "quality": settings.quality,
        "terms": estimator.catalogue.weights_of(domain).about.get("terms", ""),
        "picture_camera": asdict(frame.camera),
        "depth_camera": asdict(frame.camera.pinhole()),
    }
    (folder / ABOUT).write_text(json.dumps(about, indent=2) + "\n")
    return domain.name
