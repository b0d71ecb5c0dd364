"""The TTA paper's Table II on its own network, and our frame time against its literal form."""

import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.dorn.losses import gradient_smoothness
from adaptive_depth_ros.evaluation.metrics import MEASURES
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.dinov2.inputs import shrink
from benchmarks.data import load
from benchmarks.timing import median_ms


class LiteralDorn:
    """Two logits a bin at every pixel; the whole network once to update, and once to infer."""

    def __init__(self, path: Path) -> None:
        self._network = network = resnet.read_network(path).requires_grad_(False)
        single = network.tail.ordinal
        self._pairs = nn.Conv2d(single.in_features, 2 * single.out_features, 1)
        for name, value in copy.deepcopy(single.state_dict()).items():
            halves = torch.stack([-value / 2, value / 2], 1).flatten(0, 1)
            parameter = self._pairs.get_parameter(name)
            parameter.data = halves.view_as(parameter)
        weights = [*network.tail.requires_grad_(True).parameters(), *self._pairs.parameters()]
        self._optimiser = torch.optim.Adam(weights, 1e-5)

    def _forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        last = self._network.tail(self._network.trunk(image))[-1]
        beyond = self._pairs(last).unflatten(1, (-1, 2)).softmax(2)[:, :, 1]
        return self._network.tail.outlets[-1](last), beyond

    def __call__(self, frame: Frame) -> Floats:
        """One online step of Eq. 8, then Eq. 4."""
        scenario = self._network.tail.scenario
        pixels = shrink(frame.image, scenario.width, scenario.height)
        image = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
        depth_m, beyond = self._forward(image)
        entropy = -(beyond * beyond.clamp(min=1e-8).log()).sum(1).mean()
        rising = (rises := beyond.diff(dim=1)) > 0
        order = ((rises * rising).sum(1) / rising.sum(1).clamp(min=1)).mean()
        self._optimiser.zero_grad()
        (gradient_smoothness(depth_m, image, literal=True) + entropy + order).backward()
        self._optimiser.step()
        with torch.no_grad():
            depth_m = (self._forward(image)[1] >= 0.5).sum(1, keepdim=True) * scenario.bin_m
        return np.asarray(
            functional.interpolate(depth_m, frame.image.shape[:2], mode="bilinear")[0, 0]
        )


def main(
    model: Annotated[Path, typer.Argument(help="From pretrain --network resnet50-outdoor.")],
    recording: Annotated[Path, typer.Argument(help="The target, with truth.")],
    every: Annotated[int, typer.Option(help="Offline modes take every Nth frame.")] = 8,
) -> None:
    """Print the times, then the table."""
    frames = load(recording).frames
    paper = Settings(model=str(model), method="dorn", adapt_preset="paper", device="cpu")
    ours, frozen = DepthEstimator(paper), DepthEstimator(paper, adapt="off")
    jobs = {
        "frozen": partial(frozen, frames[0].image, frames[0].camera),
        "adapted": partial(ours, frames[0].image, frames[0].camera),
        "literal": partial(LiteralDorn(model / resnet.FILE), frames[0]),
    }
    times = median_ms(jobs, 4)  # type: ignore[arg-type]
    print_table(
        ("frame", "ms", "times adapted"), ((k, t, t / times["adapted"]) for k, t in times.items())
    )
    few = frames[::every]
    runs = {
        "frozen": (replace(paper, adapt="off"), frames),
        "online": (paper, frames),
        "online, guarded": (replace(paper, adapt_preset="guarded"), frames),
        "frozen, some frames": (replace(paper, adapt="off"), few),
        **{
            f"offline {n}": (replace(paper, adapt="offline", adapt_steps=n), few)
            for n in (1, 2, 4, 8, 16)
        },
    }
    rows = []
    for name, (settings, chosen) in runs.items():
        scores = judge(DepthEstimator(settings), chosen)
        rows.append((name, len(chosen), *(f"{scores[key]:.4f}" for key in MEASURES)))
    print_table(("mode", "frames", *MEASURES), rows)


if __name__ == "__main__":
    typer.run(main)
