"""A relative checkpoint in Depth Anything V2 Small's format, for where that cannot be downloaded.

It has the real DINOv2-small, frozen, and a head that trains for minutes. Its input is about half
the published size. So it tries the code that serves such a model, and says nothing of theirs.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import torch
import transformers
import typer
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.cli.terminal import progress_bars
from adaptive_depth_ros.dssp.losses import frame_means
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.learning.views import Batch, Source, Variety, Views
from adaptive_depth_ros.networks.devices import keep_freed_memory
from adaptive_depth_ros.networks.dinov2.encoder import IMAGENET_MEAN, IMAGENET_STD
from adaptive_depth_ros.networks.dinov2.sizes import PATCH, SMALL
from adaptive_depth_ros.progress import Progress
from adaptive_depth_ros.recordings.folder import FrameFolder

_ROWS = 19
_VARIETY = Variety(plain=0.7, zoom=1.3, roll_deg=5, other_shapes=0, qualities=(0, 1, 0))


def untrained(rows: int = _ROWS) -> Any:
    """The model for inputs whose short side has so many patches. The published one has 37."""
    source = transformers.Dinov2Model.from_pretrained(SMALL.hub_name, revision=SMALL.revision)
    vit = source.config.to_dict() | {"image_size": rows * PATCH, "reshape_hidden_states": False}
    vit |= {"out_indices": [3, 6, 9, 12], "out_features": None}
    config = transformers.DepthAnythingConfig(backbone_config=transformers.Dinov2Config(**vit))
    model: Any = transformers.DepthAnythingForDepthEstimation(config)
    tokens = torch.zeros(1, 1 + rows**2, SMALL.width)
    table = source.embeddings.interpolate_pos_encoding(tokens, rows * PATCH, rows * PATCH)
    model.backbone.load_state_dict(source.state_dict() | {"embeddings.position_embeddings": table})
    for layer in (*model.neck.modules(), *model.head.modules()):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.reset_parameters()
    nn.init.constant_(model.head.conv3.bias, 3)
    return model.eval()


def _normalised(inverse: Tensor, known: Tensor) -> Tensor:
    centred = inverse - frame_means(inverse, known)
    return centred / (frame_means(centred.abs(), known) + 1e-6)


def _loss(model: Any, batch: Batch) -> Tensor:
    """MiDaS's: blind to the scale and the shift of inverse depth, with a term on its gradients."""
    mean, std = (torch.tensor(one)[:, None, None] for one in (IMAGENET_MEAN, IMAGENET_STD))
    output = model((batch.image / 255 - mean) / std).predicted_depth[:, None]
    output = functional.interpolate(output, batch.log_depth.shape[2:], mode="bilinear")
    known = batch.log_depth.isfinite() | (batch.sky > 0.5)
    gap = _normalised(output, known) - _normalised((-batch.log_depth).exp().nan_to_num(), known)
    total = frame_means(gap.abs(), known)
    for axis in (2, 3):
        pairs = known & known.roll(4, axis)
        total = total + frame_means((gap - gap.roll(4, axis)).abs(), pairs)
    return total.mean()


def main(
    folders: Annotated[list[Path], typer.Argument(help="Frame folders to train on.")],
    out: Annotated[Path, typer.Option()],
    steps: int = 500,
) -> None:
    """Train and save it."""
    keep_freed_memory()
    torch.manual_seed(0)
    model = untrained()
    groups = [Group(model.backbone, 0), Group(model.neck, 6e-4), Group(model.head, 6e-4)]
    optimisation = Optimisation(groups, steps, weight_decay=0.01, muon=False)
    views = Views([Source.whole(FrameFolder(one)) for one in folders], 2, _VARIETY, 0)
    with progress_bars() as report:
        for batch in views.load(range(steps), torch.device("cpu")):
            loss = optimisation.descend(partial(_loss, model, batch))
            report(Progress("training", optimisation.step, steps, float(loss)))
    model.save_pretrained(out)


if __name__ == "__main__":
    typer.run(main)
