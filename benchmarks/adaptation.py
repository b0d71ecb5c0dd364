"""What `dorn` gives over `dssp`: with and without odometry, at a stop, and over a long run."""

import math
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any

import numpy as np
import psutil
import typer

from adaptive_depth_ros import Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.pretraining.rendering.drives import with_cheap_odometry
from benchmarks.corruptions import CORRUPTIONS, corrupted, with_noise
from benchmarks.data import FAMILIAR, STREAMS, DataFolder, MeasuringSet, load
from benchmarks.motion import movers
from benchmarks.streams import Streams, against_frozen

_PAPER_TERMS = "smoothness,entropy,order"
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "geometry": {},
    "the paper's three, guarded": {"adapt_losses": _PAPER_TERMS},
    "the same, unguarded": {"adapt_losses": _PAPER_TERMS, "adapt_preset": "unguarded"},
    "the same, literal": {"adapt_preset": "paper"},
}
_PARKED_FRAMES, _STEP_NS = 30, 10**8
_Sets = dict[str, list[Frame]]


def terms(streams: Streams, sets: _Sets) -> None:
    """One pass without odometry: the change in AbsRel, and what a shift of scale alone gives."""
    rows = [("off", *(f"{streams.abs_rel(one, adapt='off'):.4f}" for one in sets.values()))]
    for name, changes in CONFIGURATIONS.items():
        runs = (against_frozen(streams, one, **changes) for one in sets.values())
        rows.append((name, *map(str, runs)))
    print_table(("change (by scale alone, shift)", *sets), rows)


def _change(streams: Streams, frames: list[Frame]) -> str:
    return f"{streams.abs_rel(frames) / streams.abs_rel(frames, adapt='off') - 1:+.1%}"


def corruptions(settings: Settings, sets: _Sets) -> None:
    """The default, without odometry, on pictures that no training showed."""
    rows = []
    for name in CORRUPTIONS:
        streams, spoiled = (
            Streams(settings),
            (corrupted(MeasuringSet(one), name) for one in sets.values()),
        )
        rows.append((name, *(_change(streams, one.frames) for one in spoiled)))
    print_table(("change", *sets), rows)


def _stopped(frames: list[Frame], rng: np.random.Generator) -> list[Frame]:
    """The last frame again and again, under sensor noise."""
    last = frames[-1]
    return [
        replace(last, image=with_noise(last.image, rng), stamp_ns=last.stamp_ns + n * _STEP_NS)
        for n in range(1, _PARKED_FRAMES + 1)
    ]


def with_odometry(streams: Streams, sets: _Sets) -> None:
    """Cheap odometry under three seeds; then a stop; and a second half with nothing to measure."""
    rows = []
    for name, exact in sets.items():
        ratios = []
        for seed in range(3):
            frames = list(with_cheap_odometry(exact, seed))
            half, errors = len(frames) // 2, []
            parked = _stopped(frames, np.random.default_rng(0))
            for method in ("dorn", "dssp"):
                driving = streams.abs_rel(frames, method=method)
                standing = np.nanmean(list(streams.errors(parked))[-10:])
                streams.abs_rel(frames[:half], method=method)
                streams.estimator.frozen = True
                errors.append([driving, standing, np.nanmean(list(streams.errors(frames[half:])))])
            ratios.append(np.divide(*errors) - 1)
        cells = zip(np.mean(ratios, 0), np.std(ratios, 0, ddof=1), strict=True)
        rows.append((name, *(f"{mean:+.1%} ± {spread:.1%}" for mean, spread in cells)))
    print_table(("dorn against dssp", "driving", "after a stop", "frozen from halfway"), rows)


def endurance(streams: Streams, sets: _Sets, length: int) -> None:
    """Loop each set without odometry, and score every pass."""
    rows = []
    for name, frames in sets.items():
        off, passes = streams.abs_rel(frames, adapt="off"), [streams.abs_rel(frames)]
        before = psutil.Process().memory_info().rss
        later = range(1, math.ceil(length / len(frames)))
        passes += [float(np.nanmean(list(streams.errors(frames)))) for _ in later]
        grown_mb = (psutil.Process().memory_info().rss - before) / 1e6
        changes = (f"{one / off - 1:+.1%}" for one in (passes[0], passes[-1], max(passes)))
        rows.append((name, len(passes) * len(frames), *changes, f"{grown_mb:.0f}"))
    print_table(("set", "frames", "first pass", "last", "worst", "MB gained"), rows)


@with_settings
def main(
    data: DataFolder,
    length: Annotated[int, typer.Option(help="Frames of the long runs. 0: none.")] = 10_000,
    corrupt: bool = True,
    *,
    settings: Settings,
) -> None:
    """Print every table. Give an empty --bank to measure the shipped weights alone."""
    names = {name.rpartition("/")[2]: name for name in (FAMILIAR[0], *STREAMS)}
    recorded = {short: load(data / name, odometry=True).frames for short, name in names.items()}
    sets = {k: [replace(frame, odometry=None) for frame in v] for k, v in recorded.items()}
    terms(streams := Streams(settings), sets)
    with_odometry(streams, {k: v for k, v in recorded.items() if k not in ("nyu", "tum_test")})
    movers(Streams(settings), method="dorn")
    movers(Streams(settings), method="dorn", motion="off")
    if corrupt:
        corruptions(settings, {k: v[:60] for k, v in sets.items() if k != "nyu"})
    if length:
        endurance(streams, dict(islice(sets.items(), 2)), length)


if __name__ == "__main__":
    typer.run(main)
