"""Learn three places in turn: accuracy, forgetting, selection, time and size."""

import hashlib
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import typer

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.metrics import Scores
from adaptive_depth_ros.recordings.folder import write_frame, write_index
from benchmarks.data import FAMILIAR, PLACES, DataFolder, MeasuringSet, load, measure
from benchmarks.places import in_weather
from benchmarks.timing import median_ms, time_command


def _fingerprint(bank: Path, name: str, data: MeasuringSet) -> str:
    pinned = DepthEstimator(bank=bank, domain=name)
    return hashlib.sha256(
        b"".join(pinned(f.image, f.camera).metres.tobytes() for f in data.frames[::4])
    ).hexdigest()


def _cell(mean: Scores, domains: Counter[str]) -> str:
    name, count = domains.most_common(1)[0]
    return f"{mean['abs_rel']:.4f} {name} {count / domains.total():.0%}"


def in_turn(data: Path, scratch: Path) -> None:
    """The stage-by-domain table, with what each stage cost."""
    sets = {name: load(data / name) for name in FAMILIAR[:2]} | {
        p: load(data / f"bags/{p}_test") for p in PLACES
    }
    bank, stages, costs, prints = scratch / "in turn", [], [], {}
    for place in (None, *PLACES):
        if place:
            source = data / f"bags/{place}_learn"
            seconds, peak_mb = time_command("learn", source, "--name", place, "--bank", bank)
            frame, size_mb = (
                sets[place].frames[0],
                (bank / f"{place}.safetensors").stat().st_size / 1e6,
            )
            frame_ms = median_ms(
                {"": partial(DepthEstimator(bank=bank), frame.image, frame.camera)}, 10
            )[""]
            costs.append(
                (place, f"{seconds:.1f}", round(seconds / frame_ms * 1e3), peak_mb / 1024, size_mb)
            )
            prints[place] = _fingerprint(bank, place, sets[place])
        estimator = DepthEstimator(bank=bank)
        results = [measure(estimator, one) for one in sets.values()]
        stages.append((place or "nothing", *(_cell(*result) for result in results)))
    print_table(("after learning", *sets), stages)
    print_table(("domain", "seconds", "in inference frames", "GB", "file MB"), costs)
    same = all(_fingerprint(bank, place, sets[place]) == prints[place] for place in PLACES)
    console.print(f"pinned output is bit-identical after later learning: {same}")


def look_alikes(data: Path, scratch: Path) -> None:
    """Learn fog and night from the start of one drive, and select on its end."""
    frames, bank = load(data / "bags/kitti_0005").frames, scratch / "weather"
    for weather in ("fog", "night"):
        folder = scratch / weather
        write_index(
            [write_frame(in_weather(f, weather), folder) for f in frames[: len(frames) * 6 // 10]],
            folder,
        )
        time_command("learn", folder, "--name", weather, "--bank", bank)
    estimator, rows = DepthEstimator(bank=bank), []
    for weather in ("clear", "fog", "night"):
        test = MeasuringSet(
            [in_weather(f, weather) for f in frames[len(frames) * 7 // 10 :]], is_stream=True
        )
        rows.append((weather, dict(measure(estimator, test)[1])))
    print_table(("end of kitti_0005", "domains selected"), rows)


def main(data: DataFolder) -> None:
    """Print every table about learning. Nothing is left in any bank."""
    with tempfile.TemporaryDirectory() as scratch:
        for experiment in (in_turn, look_alikes):
            experiment(data, Path(scratch))


if __name__ == "__main__":
    typer.run(main)
