"""`adaptive-depth pretrain`, and the commands that prepare its data."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_faults, print_table, progress_bars
from adaptive_depth_ros.errors import DepthError, RecordingError, SettingsError
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.progress import Progress
from adaptive_depth_ros.recordings.folder import INDEX, LazyFrames, write_frame, write_index
from adaptive_depth_ros.recordings.inputs import open_frames
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

Folders = Annotated[
    list[Path], typer.Argument(metavar="FOLDER...", help="Frame folders or public datasets.")
]
NewFolder = Annotated[Path, typer.Option(help="A new folder.")]


def _open(folder: Path) -> tuple[str, LazyFrames]:
    if not (frames := open_frames(folder, LensSource(), truth=True)):
        raise RecordingError(f"no {INDEX} in {folder}, and no known dataset")
    print_faults(frames.left_out)
    return frames.prefix + folder.resolve().name, frames


def _by_name(folders: list[Path]) -> dict[str, LazyFrames]:
    named = dict(map(_open, folders))
    if len(named) < len(folders):
        raise DepthError("two of the folders have the same name; rename one")
    return named


@with_settings
def pretrain(
    folders: Folders,
    out: Annotated[Path, typer.Option(help="Folder for the model. Run again to resume.")],
    *,
    settings: PretrainSettings,
    hardware: EncoderSettings,
) -> None:
    """Train a base model, for use with --model. Also runs under torchrun."""
    recordings = _by_name(folders)
    from adaptive_depth_ros.pretraining import base as training

    with progress_bars() as report:
        validation = training.pretrain(recordings, out, settings, hardware, report)
    if validation is not None:
        figures = validation.items()
        print_table(
            ("held-back frames of", "AbsRel"),
            ((name, s.get("abs_rel", "no scale")) for name, s in figures),
        )
        console.print(f"Use it with --model {out}")


@with_settings
def render(
    out: NewFolder,
    frames: Annotated[int, typer.Option(min=1)] = 1000,
    first_seed: Annotated[
        int, typer.Option(min=0, help="Each frame is the scene of one seed.")
    ] = 0,
    mount: Annotated[
        float | None,
        typer.Option(min=0.15, max=2.6, help="Camera height in metres. Default: any viewpoint."),
    ] = None,
    scenes: Annotated[Literal["all", "streets", "rooms"], typer.Option()] = "all",
    camera: Annotated[
        tuple[int, int, float] | None,
        typer.Option(metavar="WIDTH HEIGHT HFOV", help="In pixels and degrees. Default: any."),
    ] = None,
    photos: Annotated[
        Path | None,
        typer.Option(
            help="Use the JPEG files below this folder as textures. Their terms then apply."
        ),
    ] = None,
) -> None:
    """Render streets and rooms with exact depth and sky, as a frame folder."""
    from adaptive_depth_ros.pretraining.rendering import frames as drawing
    from adaptive_depth_ros.pretraining.rendering.dataset import write_rendered

    pictures = (
        sorted(p for p in photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        if photos
        else []
    )
    if photos and not pictures:
        raise RecordingError(f"no JPEG file below {photos}")
    if camera and not (32 <= min(camera[:2]) <= max(camera[:2]) <= 4096 and 10 <= camera[2] <= 150):
        raise SettingsError(f"camera is {camera}; allowed: 32 to 4096 pixels, 10 to 150 degrees")
    lens = Camera.from_hfov(*camera) if camera else None
    draw = partial(drawing.render, mount_m=mount, photos=pictures, camera=lens)
    with new_folder(out) as draft, progress_bars() as report:
        for done in write_rendered(draft, drawing.seeds_of(scenes, first_seed, frames), draw):
            report(Progress("rendering", done, frames))


@with_settings
def label_sky(folders: Folders, out: NewFolder, *, hardware: EncoderSettings) -> None:
    """Copy outdoor frame folders into OUT, with model-made sky labels."""
    recordings = _by_name(folders)
    from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
    from adaptive_depth_ros.pretraining import sky_labels

    labelled = sky_labels.label_sky(open_encoder(hardware), list(recordings.values()))
    with new_folder(out) as draft, progress_bars() as report:
        for (name, source), frames in zip(recordings.items(), labelled, strict=True):
            rows = []
            for number, frame in enumerate(frames):
                row = write_frame(replace(frame, name=f"{number:06d}"), draft / name)
                rows.append(row | {"scene": source.scenes[number] if source.scenes else ""})
                report(Progress(name, len(rows), len(source)))
            write_index(rows, draft / name)
