"""`adaptive-depth demo`."""

import importlib.util
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.settings import CameraSettings, Settings, TruthSettings


def _own_bags(folder: Path) -> dict[str, Path]:
    from adaptive_depth_ros.pretraining.rendering.drives import (
        DEMO,
        render_drive,
        with_cheap_odometry,
    )
    from adaptive_depth_ros.recordings.bag_writer import write_recording
    from adaptive_depth_ros.recordings.motorcycle import motorcycle_drive

    console.print("Rendering a drive")
    drive = with_cheap_odometry(frame for frame, _ in render_drive(DEMO))
    return {
        "A rendered drive, with noisy odometry": write_recording(folder / "drive", drive),
        "Two real photos, 19 cm apart": write_recording(folder / "photos", motorcycle_drive(8)),
    }


@with_settings
def demo(
    bag: Annotated[
        Path | None, typer.Argument(help="Default: a rendered drive, and two real photos.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The picture of depth, truth and error.")] = Path(
        "out/demo.png"
    ),
    *,
    settings: Settings,
    camera: CameraSettings,
    truth: TruthSettings,
) -> None:
    """Run the depth node and a player over DDS on loopback; report rate, latency and error."""
    for module, remedy in (
        ("rclpy", "source ROS 2, or run `make demo`"),
        ("skimage", "install scikit-image, or give a bag"),
    ):
        if not importlib.util.find_spec(module) and (module == "rclpy" or bag is None):
            raise DepthError(f"the demo needs {module}: {remedy}")
    if out.suffix not in (".png", ".jpg"):
        raise DepthError(f"--out is {out}; name a .png or .jpg file")
    from adaptive_depth_ros.evaluation.sheet import draw_sheet
    from adaptive_depth_ros.nodes.demo import run_demo

    with tempfile.TemporaryDirectory() as scratch:
        bags = {bag.resolve().name: bag} if bag else _own_bags(Path(scratch))
        runs = [run_demo(title, path, settings, camera, truth) for title, path in bags.items()]
    write_atomically(out, draw_sheet([scene for scene, _ in runs], out.suffix[1:]))
    rows = ([name, *(figures.get(name, "") for _, figures in runs)] for name in runs[0][1])
    print_table(("no scale alignment", *bags), rows)
    console.print(f"Depth, truth and error: {out}")
