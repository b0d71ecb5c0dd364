"""The TTA paper's Table II on its own network, and our frame time against its literal form."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.evaluation.metrics import MEASURES
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.networks import resnet
from benchmarks.data import load
from benchmarks.timing import median_ms
from references.dorn import LiteralDorn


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
