"""Learn three places in turn: accuracy, forgetting, selection, time and size."""

import hashlib
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import typer
from scipy import ndimage

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.metrics import Scores
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.recordings.folder import write_frame, write_index
from adaptive_depth_ros.settings import LearnSettings, ModelSettings
from benchmarks.data import FAMILIAR, PLACES, DataFolder, MeasuringSet, load, measure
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


def prompts_ablation(data: Path, scratch: Path) -> None:
    """The same steps with the prompts held still, and the prompts with nothing else."""
    quick = PRESETS["quick"]
    plans = {
        "without prompts": replace(quick.plan, prompt_rate=0),
        "prompts alone": replace(quick.plan, cached_steps=0, decoder_rate=0, adapter_rate=0),
    }
    rows = []
    for label, plan in plans.items():
        model, errors = ModelSettings(bank=str(scratch / label)), []
        for place in PLACES:
            request = Request(
                [data / f"bags/{place}_learn"], place, LearnSettings(force=True), model
            )
            learn_domain(request, lambda _: None, replace(quick, plan=plan))
            mean, _ = measure(DepthEstimator(bank=model.bank), load(data / f"bags/{place}_test"))
            errors.append(f"{mean['abs_rel']:.4f}")
        rows.append((label, *errors))
    print_table(("AbsRel", *PLACES), rows)


def in_weather(frame: Frame, weather: str) -> Frame:
    """Fog with 75 m of visibility, or night under headlights, from the frame's own LiDAR."""
    truth_m = np.asarray(frame.truth_m)
    nearest = ndimage.distance_transform_edt(
        np.isnan(truth_m), return_distances=False, return_indices=True
    )
    depth_m = ndimage.gaussian_filter(truth_m[tuple(nearest)], 5)[..., None]
    clear = np.exp(-3 / 75 * depth_m)
    grain = np.random.default_rng(frame.stamp_ns).normal(0, 3, frame.image.shape)
    night = frame.image * (0.08 + 0.7 / (1 + (depth_m / 9) ** 2)) + grain
    image = {"fog": frame.image * clear + 200 * (1 - clear), "night": night, "clear": frame.image}[
        weather
    ]
    return replace(frame, image=image.clip(0, 255).astype(np.uint8))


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
        for experiment in (in_turn, look_alikes, prompts_ablation):
            experiment(data, Path(scratch))


if __name__ == "__main__":
    typer.run(main)
