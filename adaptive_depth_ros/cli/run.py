"""`adaptive-depth run`."""

import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import starmap
from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros.cameras import Cameras
from adaptive_depth_ros.cli.depth_output import (
    OF_OBSTACLES,
    Result,
    chosen_outputs,
    open_depth_output,
)
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_faults, progress_bars
from adaptive_depth_ros.declarations import pick
from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.obstacles.surroundings import Place
from adaptive_depth_ros.overlap import OneBehind, one_ahead
from adaptive_depth_ros.progress import Progress
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.recordings.rig import check_rig, in_rounds, in_turn
from adaptive_depth_ros.settings import CameraSettings, OutputSettings, RangeSettings, Settings


@with_settings
def run(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A bag, frame folder, dataset, photo, folder of photos, video or /dev/videoN.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the depth.")],
    preview: Annotated[
        bool, typer.Option(help="Colour previews for a bag or frame folder too.")
    ] = False,
    outputs: Annotated[
        str,
        typer.Option(
            help="Some of depth,uncertainty,points,scan,obstacles. The last three need a bag."
        ),
    ] = "depth",
    *,
    cameras: Cameras,
    _settings: Settings,
    _camera: CameraSettings,
    chosen: RangeSettings,
    output: OutputSettings,
) -> None:
    """Estimate metric depth for every frame. A bag gives a bag; anything else, .npy files."""
    faults, domains = Counter[str](), Counter[str]()
    check_rig(source, cameras)
    with ExitStack() as stack:
        settings = {name: pick(Settings, values) for name, values in cameras.items()}
        recordings = {
            name: stack.enter_context(
                open_recording(source, pick(CameraSettings, cameras[name]), ranges=one.range_sensor)
            )
            for name, one in settings.items()
        }
        draft, first = stack.enter_context(new_folder(out)), next(iter(recordings.values()))
        wanted = chosen_outputs(outputs, first)
        from adaptive_depth_ros.estimator import Job, rig_estimators
        from adaptive_depth_ros.evaluation.picture_check import PictureCheck
        from adaptive_depth_ros.evaluation.replay import REFUSED, admit, depths

        estimators, floor = rig_estimators(settings), not wanted.isdisjoint(OF_OBSTACLES)
        pictures = {name: PictureCheck(one) for name, one in estimators.items()}
        outs = {name: pick(OutputSettings, values) for name, values in cameras.items()}
        frames, total = in_turn(recordings, chosen, faults)
        for recording in recordings.values():
            if recording.bag:
                recording.bag.builder.reduces = True

        def prepared(
            name: str, frame: Frame
        ) -> tuple[str, tuple[Frame, Job | None, tuple[Place, Place] | None]]:
            job = admit(estimators[name], frame, faults, stream=first.is_stream, floor=floor)
            places = recordings[name].places(frame, outs[name]) if floor else None
            return name, (frame, job, places)

        rounds = one_ahead(in_rounds(starmap(prepared, frames), len(cameras)))
        started_s = time.perf_counter()
        with (
            open_depth_output(draft, recordings, chosen.every, wanted, preview=preview) as sink,
            closing(OneBehind()) as behind,
            closing(rounds),
            progress_bars() as report,
            # Ctrl-C is how a webcam's recording ends.
            suppress(*[KeyboardInterrupt] * (first.kind == "webcam")),
        ):
            for one in rounds:
                taken, jobs, places = zip(*one.values(), strict=True)
                results = zip(one, taken, depths(taken, jobs, faults), places, strict=True)
                for name, frame, depth, place in results:
                    behind(sink, Result(name, frame, depth, place, outs[name], output))
                    pictures[name].see(frame)
                    domains[depth.domain + " (novel)" * depth.novel] += 1
                    report(Progress("depth", domains.total(), total))
        print_faults(faults)
        for name, check in pictures.items():
            if check.problem:
                first.notes(f"{name}: " * bool(name) + check.problem)
        if domains.total() == domains[REFUSED]:
            reason = next(iter(faults), "no frame is in the chosen range")
            raise RecordingError(f"no frame of {source} gave depth: {reason}")
    rate_hz = domains.total() / (time.perf_counter() - started_s)
    runtime = next(iter(estimators.values())).network.name
    console.print(f"{domains.total()} frames at {rate_hz:.1f} Hz on {runtime}, written to {out}")
    console.print(
        "domains: " + ", ".join(f"{name} {count}" for name, count in domains.most_common())
    )
