"""`adaptive-depth export`."""

import re
from collections import Counter
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console
from adaptive_depth_ros.errors import RecordingError, SettingsError
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.masks import read_mask
from adaptive_depth_ros.geometry.pictures import Size, check_size
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, ModelSettings, RangeSettings, Settings

_USUAL_SIZE = (640, 480)


class Quality(str, Enum):
    """`accurate` takes its scale from a second pass, and so is not one graph."""

    FAST = "fast"
    BALANCED = "balanced"


def _size(text: str) -> Size:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX*,\u00d7]\s*(\d{1,9})\s*", text)):
        raise SettingsError(f"size is {text!r}; give the width and height, such as 1280x720")
    check_size(*(size := (int(match[1]), int(match[2]))))
    return size


def _described(camera: CameraSettings, size: str) -> Frame:
    lens = LensSource.of(camera)
    width, height = _size(size) if size else lens.from_file.size if lens.from_file else _USUAL_SIZE
    blank = np.zeros((height, width, 3), np.uint8)
    return Frame("", blank, lens.camera(width, height), turns=camera.turns).masked(
        read_mask(camera.mask)
    )


def _recorded(source: Path, camera: CameraSettings) -> Frame:
    with open_recording(source, camera) as recording:
        for frame in recording.read(RangeSettings(), faults := Counter[str]()):
            return frame
    raise RecordingError(f"no frame of {source} can be read: {next(iter(faults), 'it has none')}")


@with_settings
def export(
    out: Annotated[Path, typer.Option(help="A new folder for the graphs.")],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[INPUT]",
            help="What run reads, for its camera. Without it, give --calibration or --hfov.",
        ),
    ] = None,
    size: Annotated[
        str, typer.Option(help="WIDTHxHEIGHT, without INPUT. Empty: the calibration's, or 640x480.")
    ] = "",
    domain: Annotated[str, typer.Option(help="The domain to hold; base for none.")] = "",
    quality: Annotated[
        Quality, typer.Option(help="Size of the network's input.")
    ] = Quality.BALANCED,
    covers: Annotated[
        str, typer.Option(metavar="auto|off", help="auto gives NaN where the lens is covered.")
    ] = "auto",
    *,
    model: ModelSettings,
    camera: CameraSettings,
) -> None:
    """Write standard ONNX for one camera, model and domain, in float32 and half precision."""
    if source and size:
        raise SettingsError("both INPUT and --size are given; choose one")
    frame = _recorded(source, camera) if source else _described(camera, size)
    with new_folder(out) as draft:
        from adaptive_depth_ros import exporting
        from adaptive_depth_ros.estimator import DepthEstimator

        chosen = Settings(**asdict(model), domain=domain, quality=quality.value, covers=covers)
        estimator = DepthEstimator(chosen, device="cpu", runtime="torch")
        name = exporting.export(estimator, frame, draft)
    console.print(
        f"{' and '.join(exporting.FILES)} for {frame.camera.width}x{frame.camera.height} pictures "
        f"under domain {name}, written to {out}"
    )
