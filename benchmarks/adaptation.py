"""Adaptation without anchors: what each term gives, and whether it is safe to leave on."""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import psutil
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.frame import Frame
from benchmarks.corruptions import CORRUPTIONS, corrupted, with_noise
from benchmarks.data import STREAMS, DataFolder, MeasuringSet, load
from benchmarks.streams import Streams
from benchmarks.timing import median_ms

_PAPER_TERMS = "smoothness,entropy,order"
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "default, unguarded": {"adapt_preset": "unguarded"},
    **{
        term: {"adapt_losses": term} for term in (*_PAPER_TERMS.split(","), "temporal", "despeckle")
    },
    "the paper's three": {"adapt_losses": _PAPER_TERMS},
    "the same, unguarded": {"adapt_losses": _PAPER_TERMS, "adapt_preset": "unguarded"},
}
_NOISY_COPIES = 50


def _change(after: float, before: float) -> str:
    return f"{after / before - 1:+.1%}"


def terms(settings: Settings, sets: dict[str, MeasuringSet]) -> None:
    """The change in AbsRel over one pass, on clean and on corrupted pictures."""
    rows = []
    for label in ("clean", *CORRUPTIONS):
        streams = Streams(settings)
        frames = [(s if label == "clean" else corrupted(s, label)).frames for s in sets.values()]
        off = np.array([streams.abs_rel(one, adapt="off") for one in frames])
        rows.append((label, "off", *off, ""))
        for name, changes in CONFIGURATIONS.items():
            ratios = np.array([streams.abs_rel(one, **changes) for one in frames]) / off
            rows.append((label, name, *(_change(r, 1) for r in (*ratios, ratios.mean()))))
    print_table(("pictures", "terms", *sets, "mean"), rows)


def _after(streams: Streams, frames: list[Frame], count: int, **changes: Any) -> tuple[str, float]:
    """The change in a pass that follows `count` frames, and the megabytes gained meanwhile."""
    off = streams.abs_rel(frames, adapt="off")
    streams.abs_rel(frames, **changes)
    before = psutil.Process().memory_info().rss
    for frame in islice(cycle(frames), count - count % len(frames)):
        streams.estimator(frame.image, frame.camera, stream=True)
    grown_mb = (psutil.Process().memory_info().rss - before) / 1e6
    return _change(float(np.nanmean(list(streams.errors(frames)))), off), grown_mb


def endurance(settings: Settings, sets: dict[str, MeasuringSet], length: int) -> None:
    """Loop each bag, and park before its middle frame."""
    rows, rng = [], np.random.default_rng(0)
    for name, data in sets.items():
        streams, still = Streams(settings), data.frames[len(data.frames) // 2]
        parked = [replace(still, image=with_noise(still.image, rng)) for _ in range(_NOISY_COPIES)]
        looped, grown_mb = _after(streams, data.frames, length)
        bare = _after(streams, data.frames, length // 10, **CONFIGURATIONS["the same, unguarded"])
        rows.append((name, looped, _after(streams, parked, length // 2)[0], bare[0], grown_mb))
    headings = (
        f"{length} looped",
        f"{length // 2} parked",
        f"{length // 10} unguarded",
        "MB gained",
    )
    print_table(("set", *headings), rows)


def cost(settings: Settings, data: MeasuringSet) -> None:
    """Frame time on a moving stream, with nothing remembered."""

    def job(*, ranged: bool = False, **changes: Any) -> partial[None]:
        estimator, frames = DepthEstimator(settings, method="dorn", **changes), cycle(data.frames)

        def step() -> None:
            frame = next(frames)
            range_m = frame.truth_m if ranged else None
            estimator(frame.image, frame.camera, stream=True, range_m=range_m)

        return partial(step)

    jobs = {
        "off": job(adapt="off"),
        "default": job(),
        "64 range points": job(ranged=True, range_points=64),
        "camera height": job(camera_height=1.5),
    }
    times = median_ms(jobs, 10)
    print_table(
        ("frame", "ms", "times off"), ((k, ms, ms / times["off"]) for k, ms in times.items())
    )


@with_settings
def main(data: DataFolder, length: int = 10_000, *, settings: Settings) -> None:
    """Print every table. Give an empty --bank to measure the shipped weights alone."""
    sets = {name.rpartition("/")[2]: load(data / name) for name in STREAMS}
    cost(settings, sets["kitchen_test"])
    terms(settings, sets)
    endurance(settings, sets, length)


if __name__ == "__main__":
    typer.run(main)
