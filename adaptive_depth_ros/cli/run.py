"""`adaptive-depth run`."""

import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros.cli.depth_output import chosen_outputs, open_depth_output
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_faults, progress_bars
from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.overlap import OneBehind
from adaptive_depth_ros.progress import Progress
from adaptive_depth_ros.recordings.inputs import open_recording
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
        typer.Option(help="Some of depth,uncertainty,points,scan. The last two need a bag."),
    ] = "depth",
    *,
    settings: Settings,
    camera: CameraSettings,
    chosen: RangeSettings,
    output: OutputSettings,
) -> None:
    """Estimate metric depth for every frame. A bag gives a bag; anything else, .npy files."""
    faults, domains = Counter[str](), Counter[str]()
    with (
        open_recording(source, camera, ranges=settings.range_sensor) as recording,
        new_folder(out) as draft,
    ):
        wanted = chosen_outputs(outputs, recording)
        from adaptive_depth_ros.estimator import DepthEstimator
        from adaptive_depth_ros.evaluation.picture_check import PictureCheck
        from adaptive_depth_ros.evaluation.replay import REFUSED, replay

        estimator = DepthEstimator(settings)
        pictures = PictureCheck(estimator)
        frames, total = recording.first(chosen, faults)
        started_s = time.perf_counter()
        # Ctrl-C is how a webcam's recording ends.
        ending = suppress(*[KeyboardInterrupt] * (recording.kind == "webcam"))
        with (
            open_depth_output(
                draft, recording, chosen.every, wanted, output, preview=preview
            ) as write,
            closing(OneBehind()) as behind,
            progress_bars() as report,
            ending,
        ):
            for frame, depth in replay(
                estimator, frames, faults, stream=recording.is_stream, floor="scan" in wanted
            ):
                if "scan" in wanted:
                    # It reads TF, which reading the next frame changes.
                    write(frame, depth)
                else:
                    behind(write, frame, depth)
                pictures.see(frame)
                domains[depth.domain + " (novel)" * depth.novel] += 1
                report(Progress("depth", domains.total(), total))
        print_faults(faults)
        if pictures.problem:
            recording.notes(pictures.problem)
        if domains.total() == domains[REFUSED]:
            reason = next(iter(faults), "no frame is in the chosen range")
            raise RecordingError(f"no frame of {source} gave depth: {reason}")
    rate_hz = domains.total() / (time.perf_counter() - started_s)
    runtime = estimator.network.name
    console.print(f"{domains.total()} frames at {rate_hz:.1f} Hz on {runtime}, written to {out}")
    console.print(
        "domains: " + ", ".join(f"{name} {count}" for name, count in domains.most_common())
    )
