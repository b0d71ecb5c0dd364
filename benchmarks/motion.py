"""What odometry gives: accuracy, a wrong scale, things that move, faults, learning and time."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import typer

from adaptive_depth_ros import Camera, Depth, DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.metrics import Scores, average, scored_pixels, without_anchors
from adaptive_depth_ros.evaluation.scoring import frame_scores
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.pretraining.rendering.drives import (
    Drive,
    Mover,
    render_drive,
    with_cheap_odometry,
)
from adaptive_depth_ros.recordings.motorcycle import motorcycle_drive
from adaptive_depth_ros.settings import ScoringSettings
from benchmarks.anchors import KITTI_HEIGHT_M, scanned
from benchmarks.data import FAMILIAR, PLACES, DataFolder, load, measure
from benchmarks.streams import Streams
from benchmarks.timing import median_ms, time_command
from references import odometry

BAGS = ("kitti_0005", *(f"{place}_{part}" for part in ("learn", "test") for place in PLACES))
_MOVING = ("kitti_0005", "argoverse_learn", "kitchen_learn")
_SEED, _SETTLING_FRAMES = 3_000_000, 10
"""No weights trained on these scenes, and no constant was chosen on them."""
DRIVES = {
    "forwards, 8 m/s": Drive(_SEED),
    "30 m/s": Drive(_SEED + 2, 15, speed_m_s=30),
    "5 Hz, long lens": Drive(_SEED + 4, rate_hz=5, camera=Camera.from_hfov(512, 384, 40)),
    "30 Hz, half dropped": Drive(_SEED + 6, 60, rate_hz=30, speed_m_s=5),
    "sideways": Drive(_SEED + 8, look_deg=90),
    "backwards": Drive(_SEED + 10, look_deg=180),
    "a room, 0.1 m/s": Drive(_SEED + 1, 40, rate_hz=5, speed_m_s=0.1, mount_m=0.4),
    "a room, sideways": Drive(_SEED + 3, 25, speed_m_s=0.3, look_deg=-80),
}
MOVERS = {
    "a car ahead, at our speed": Mover("car", (0, 9), (0, 8)),
    "at half our speed": Mover("car", (0, 15), (0, 4)),
    "at a quarter": Mover("car", (0, 19), (0, 2)),
    "in the next lane, at half": Mover("car", (3.2, 15), (0, 4)),
    "oncoming": Mover("car", (-1.5, 34), (0, -8)),
    "a crossing person": Mover("person", (1.5, 17), (-1.4, 0)),
}
_Sets = dict[str, list[Frame]]


def _run(streams: Streams, frames: Sequence[Frame], **changes: Any) -> list[Depth]:
    estimator = streams.start(**{"method": "dssp"} | changes)
    return [estimator.of(frame, stream=True) for frame in frames]


def _scores(streams: Streams, frames: Sequence[Frame], start: int = 0, **changes: Any) -> Scores:
    found = []
    for frame, depth in list(zip(frames, _run(streams, frames, **changes), strict=True))[start:]:
        if frame.truth_m is not None and frame.has_truth:
            stated = np.nanmean(depth.uncertainty[scored_pixels(depth.metres, frame.truth_m)[0]])
            own = {"stated": float(stated), "anchored": depth.corners is not None}
            found.append(
                frame_scores(
                    depth.metres, without_anchors(frame.truth_m, depth.anchors), ScoringSettings()
                )
                | own
            )
    return average(found)


def _cheap(frames: Sequence[Frame], seed: int = 0) -> list[Frame]:
    return list(with_cheap_odometry(frames, seed))


def accuracy(streams: Streams, sets: _Sets) -> None:
    """Cheap odometry under three seeds, and the share of near points that are 25% too far."""
    rows = []
    for name, frames in sets.items():
        off, exact = _scores(streams, frames, motion="off"), _scores(streams, frames)
        runs = [_scores(streams, _cheap(frames, seed)) for seed in range(3)]
        errors, cheap = [run["abs_rel"] for run in runs], average(runs)
        near = " to ".join(f"{one.get('near_too_far', 0):.1%}" for one in (off, cheap))
        spread = f"{cheap['abs_rel']:.4f} ({min(errors):.3f} to {max(errors):.3f})"
        shares = (f"{cheap['anchored']:.0%}", f"{cheap['stated'] / cheap['abs_rel']:.2f}")
        rows.append((name, off["abs_rel"], exact["abs_rel"], spread, near, *shares))
    headings = ("camera only", "recorded", "cheap", "near too far", "anchored", "stated/observed")
    print_table(("AbsRel", *headings), rows)


def conditions(streams: Streams, sets: _Sets) -> None:
    """Worse odometry; and a network whose scale is wrong, scored after ten frames."""
    rows = []
    for name, exact in sets.items():
        frames, scaled = _cheap(exact), []
        worse = [odometry.late(frames, 0.05), odometry.unmounted(frames)]
        worse += [] if name in BAGS else [_cheap(odometry.planar(exact))]
        errors = [_scores(streams, one)["abs_rel"] for one in (frames, *worse)]
        for streams.network.scale in (0.5, 2.0, 1.0):
            scaled.append(_scores(streams, frames, _SETTLING_FRAMES)["abs_rel"])
        off = _scores(streams, frames, motion="off")["abs_rel"]
        rows.append((name, off, *[*errors, ""][:4], *(f"{e - scaled[2]:+.3f}" for e in scaled[:2])))
    print_table(
        ("AbsRel", "camera only", "cheap", "late", "no mount", "planar", "x0.5", "x2"), rows
    )


def together(streams: Streams, sets: _Sets) -> None:
    """Each further true input, without odometry and with the cheap one."""
    rows = []
    for name in _MOVING:
        frames = _cheap([frame for frame in sets[name] if frame.has_truth])
        inputs: list[tuple[list[Frame], dict[str, Any]]] = [
            ([replace(frame, range_m=frame.truth_m) for frame in frames], {}),
            ([replace(scanned(frame), range_m=None) for frame in frames], {}),
            ([scanned(frame) for frame in frames], {}),
        ]
        inputs += [] if "kitchen" in name else [(frames, {"camera_height": KITTI_HEIGHT_M})]
        cells = [
            ", ".join(
                f"{_scores(streams, one, motion=m, **more)['abs_rel']:.3f}" for m in ("off", "auto")
            )
            for one, more in inputs
        ]
        rows.append((name, *[*cells, ""][:4]))
    print_table(("off, auto", "128 points", "off a line", "with its scan", "height"), rows)


def faults(streams: Streams, sets: _Sets) -> None:
    """Each fault from a third of the way on: AbsRel from there, over that of camera only."""
    rows = []
    for fault in odometry.FAULTS:
        ratios, named = [], Counter[str]()
        for exact in sets.values():
            start = len(exact) // 3
            frames = odometry.faulty(_cheap(exact), fault, start)
            on, off = (_scores(streams, frames, start + 1, motion=m) for m in ("auto", "off"))
            ratios.append(on["abs_rel"] / off["abs_rel"])
            named.update(filter(None, (one.motion_fault for one in _run(streams, frames))))
        bags, drives = ratios[: len(_MOVING)], ratios[len(_MOVING) :]
        cells = (f"{ratio:.2f}" for ratio in (*bags, np.mean(drives), max(drives)))
        rows.append((fault, *cells, named.most_common(1)[0][0].partition(":")[0]))
    print_table(("fault", *_MOVING, "rendered", "worst", "mostly named as"), rows)


def movers(streams: Streams, **changes: Any) -> None:
    """A mover's median depth over that of camera only, in four scenes each."""
    rows = []
    for name, mover in MOVERS.items():
        scenes = []
        for seed in range(_SEED + 20, _SEED + 28, 2):
            exact, masks = zip(*render_drive(Drive(seed, 15, mover=mover)), strict=True)
            on, off = (_run(streams, _cheap(exact), **one) for one in (changes, {"motion": "off"}))
            scenes += [
                [
                    np.median(ours.metres[mask]) / np.median(theirs.metres[mask])
                    for ours, theirs, mask in zip(on, off, masks, strict=True)
                    if mask.sum() > 100
                ]
                or [1]
            ]
        rows.append((name, float(max(map(np.mean, scenes))), float(max(map(max, scenes)))))
    print_table((f"over camera only, {changes or 'anchored'}", "worst scene", "worst frame"), rows)


def frame_time(settings: Settings, sets: _Sets) -> None:
    """Taking turns, each going to and fro through the same bag."""
    rows, first = [], DepthEstimator(settings)

    def step(estimator: DepthEstimator, frames: "cycle[Frame]") -> None:
        estimator.of(replace(next(frames), stamp_ns=0), stream=True)

    for name in _MOVING:
        frames = _cheap(sets[name][:45])
        runs = {
            one: partial(
                step, DepthEstimator(sharing=first, motion=one), cycle(frames + frames[::-1])
            )
            for one in ("off", "auto")
        }
        off_ms, on_ms = median_ms(runs, 40).values()
        rows.append((name, f"{off_ms:.1f}", f"{on_ms:.1f}", f"{on_ms / off_ms:.2f}"))
    print_table(("ms a frame", "camera only", "anchored", "ratio"), rows)


def learning(data: Path, scratch: Path) -> None:
    """Two places in turn, with and without their depth sensors; then run camera only."""
    places, rows = ("argoverse", "kitchen"), []
    tests = [load(data / name) for name in (*(f"bags/{p}_test" for p in places), *FAMILIAR[:2])]
    for place in places:
        for labels, flags in (("sensor", ()), ("motion", ("--truth-topic", "none"))):
            source, bank = data / f"bags/{place}_learn", scratch / labels
            seconds, _ = time_command("learn", source, "--name", place, "--bank", bank, *flags)
            estimator = DepthEstimator(bank=bank)
            errors = (measure(estimator, one)[0]["abs_rel"] for one in tests)
            rows.append((f"{place} from {labels}", f"{seconds:.1f}", *errors))
    print_table(("after learning", "seconds", *places, *FAMILIAR[:2]), rows)


@with_settings
def main(data: DataFolder, learn: bool = True, *, settings: Settings) -> None:
    """Print every table. Give an empty --bank to measure the shipped weights alone."""
    sets = {name: load(data / "bags" / name, odometry=True).frames for name in BAGS}
    frame_time(settings, sets)
    accuracy(streams := Streams(settings), sets | {"motorcycle": motorcycle_drive()})
    together(streams, sets)
    console.print("Rendering")
    drives = {name: [frame for frame, _ in render_drive(one)] for name, one in DRIVES.items()}
    rng, name = np.random.default_rng(0), "30 Hz, half dropped"
    drives[name] = [frame for frame in drives[name] if rng.random() < 0.5]
    moving = {name: sets[name] for name in _MOVING} | drives
    conditions(streams, moving)
    faults(streams, moving)
    movers(streams)
    if learn:
        with tempfile.TemporaryDirectory() as scratch:
            learning(data, Path(scratch))


if __name__ == "__main__":
    typer.run(main)
