"""`adaptive-depth inspect`."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.previews import overlay_truth, write_picture
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.survey import survey
from adaptive_depth_ros.settings import CameraSettings, TruthSettings


@with_settings
def inspect(
    bag_path: Annotated[Path, typer.Argument(metavar="BAG")],
    out: Annotated[
        Path | None, typer.Option(help="A new folder for pictures of the truth over the image.")
    ] = None,
    *,
    camera: CameraSettings,
    truth: TruthSettings,
) -> None:
    """Say what cameras, truth and transforms a bag holds, and what is missing."""
    with open_bag(bag_path) as bag:
        seconds = (bag.end_ns - bag.start_ns) / 1e9
        console.print(f"{bag_path}: {seconds:.1f} s")
        print_table(
            ("topic", "type", "messages"),
            ((t, kind, bag.counts[t]) for t, kind in sorted(bag.types.items())),
        )
        found = survey(bag, camera, truth)
    for heading, lines in found.sections.items():
        console.print(f"\n{heading}:")
        for line in lines or ["none"]:
            console.print(f"  {line}")
    if found.samples:
        with (
            new_folder(out)
            if out
            else nullcontext(Path(tempfile.mkdtemp(prefix="truth-"))) as folder
        ):
            for frame in found.samples:
                if frame.truth_m is not None:
                    write_picture(
                        folder / f"{frame.name}.png",
                        overlay_truth(frame.rectified().image, frame.truth_m),
                    )
        console.print(
            f"\nThe truth is drawn over {len(found.samples)} images in {out or folder}. "
            "Colours should follow the objects' outlines."
        )
