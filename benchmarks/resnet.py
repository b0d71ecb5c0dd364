"""The TTA paper's Tables II and III on its own network, and our time against its literal form."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.networks import resnet
from benchmarks.data import load
from benchmarks.streams import Streams, against_frozen
from benchmarks.timing import median_ms
from references.dorn import LiteralDorn

_PAPERS: dict[str, Any] = {"adapt_preset": "paper"}
_OURS: dict[str, Any] = {"adapt_preset": "unguarded", "adapt_losses": "smoothness,entropy,order"}
_ONLINE = {
    "the paper's losses": _PAPERS,
    "Eq. 7 alone": _PAPERS | {"adapt_losses": "order"},
    "our forms of them": _OURS,
    "geometry": {},
}


def main(
    model: Annotated[Path, typer.Argument(help="From pretrain --network resnet50-...")],
    recording: Annotated[Path, typer.Argument(help="The target, with truth.")],
    every: Annotated[int, typer.Option(help="Offline modes take every Nth frame.")] = 8,
) -> None:
    """Print the times, then the table. The paper's losses decode by counting, and ours softly."""
    frames = load(recording).frames
    paper = Settings(model=str(model), method="dorn", device="cpu", covers="off", **_PAPERS)
    jobs = {
        "frozen": partial(DepthEstimator(paper, adapt="off"), frames[0].image, frames[0].camera),
        "adapted": partial(DepthEstimator(paper), frames[0].image, frames[0].camera),
        "literal": partial(LiteralDorn(model / resnet.FILE), frames[0]),
    }
    times = median_ms(jobs, 4)  # type: ignore[arg-type]
    print_table(
        ("frame", "ms", "times adapted"), ((k, t, t / times["adapted"]) for k, t in times.items())
    )
    soft = Streams(Settings(model=str(model), covers="off"))
    hard, rows = Streams(paper), []
    runs = [(f"online, {name}", changes, frames) for name, changes in _ONLINE.items()]
    for name, changes in (("the paper's losses", _PAPERS), ("our forms of them", _OURS)):
        for steps in (1, 2, 4, 8, 16):
            offline = changes | {"adapt": "offline", "adapt_steps": steps}
            runs.append((f"offline {steps}, {name}", offline, frames[::every]))
    for name, changes, chosen in runs:
        run = against_frozen(
            hard if changes.items() >= _PAPERS.items() else soft, chosen, **changes
        )
        rows.append((name, len(chosen), f"{run.frozen:.4f}", f"{run.adapted:.4f}", str(run)))
    print_table(("mode", "frames", "frozen", "adapted", "change (by scale alone, shift)"), rows)


if __name__ == "__main__":
    typer.run(main)
