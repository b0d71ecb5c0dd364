"""Train everything that ships: `make weights DATA=DIR`. Run it again to resume.

Stages may be named after DIR, to run some of them side by side.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from adaptive_depth_ros.bank.catalogue import OPEN_TERMS, SHIPPED_MODEL
from adaptive_depth_ros.cli.terminal import progress_bars
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.networks.covers import FILE, CoverNet
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.encoder import load_encoder
from adaptive_depth_ros.networks.dinov2.int8 import CALIBRATION
from adaptive_depth_ros.networks.tensor_files import serialise
from adaptive_depth_ros.pretraining.calibration import layer_inputs
from adaptive_depth_ros.pretraining.covers import stored, train_covers
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.pretraining.starters import write_starters
from adaptive_depth_ros.recordings.folder import FrameFolder
from adaptive_depth_ros.settings import EncoderSettings

WORK = Path("out/weights")
INDOOR = ("nyu", "nyu_unscaled", "rooms", "close_up")
OUTDOOR = ("kitti_lidar", "kitti_stereo", "other_cameras", "astyx", "more_roads")
RENDERED, TEXTURED = WORK / "own_textures", WORK / "photo_textures"
RENDERED_FRAMES, TEXTURED_FRAMES = 16_000, 5000
FEWER, FEWER_FRAMES, FEWER_STEPS = WORK / "fewer", 4000, 9000
CALIBRATION_FRAMES = 64
TERMS = "non-commercial: real training data, listed in the model card"


def step(result: Path, *arguments: object) -> None:
    """Run one `adaptive-depth` command, unless its result is there."""
    command = [sys.executable, "-m", "adaptive_depth_ros.cli", *map(str, arguments)]
    if not result.exists() and (status := subprocess.call(command)):
        sys.exit(status)


def measured(data: Path) -> list[Path]:
    """The real frame folders, the outdoor ones with their sky."""
    return [data / name for name in INDOOR] + [WORK / "sky" / name for name in OUTDOOR]


def pretrain(name: str, terms: str, *arguments: object) -> None:
    """Train one model."""
    out = WORK / name
    step(out / "base.safetensors", "pretrain", *arguments, "--out", out, "--terms", terms)


def prepare(data: Path) -> None:
    """Render, and label the sky."""
    step(RENDERED / "frames.csv", "render", "--out", RENDERED, "--frames", RENDERED_FRAMES)
    textures = ("--photos", data, "--first-seed", RENDERED_FRAMES, "--frames", TEXTURED_FRAMES)
    step(TEXTURED / "frames.csv", "render", "--out", TEXTURED, *textures)
    step(measured(data)[-1], "label-sky", *(data / name for name in OUTDOOR), "--out", WORK / "sky")


def _sources(folders: list[Path]) -> list[Source]:
    return [Source.whole(FrameFolder(folder)) for folder in folders]


def ship(name: str, place: Path, indoor: list[Source], driving: list[Source]) -> None:
    """Add the starters, and copy the model into the package."""
    write_starters(WORK / name, indoor, driving)
    shutil.copytree(WORK / name, place, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def _real_kinds(data: Path) -> list[list[Source]]:
    return [_sources([data / name for name in names]) for names in (INDOOR, OUTDOOR)]


def large(data: Path) -> None:
    """The large model."""
    pretrain("large", TERMS, *measured(data), RENDERED, TEXTURED, "--network", "dinov2-large")
    ship("large", SHIPPED_MODEL / "large", *_real_kinds(data))


def default(data: Path) -> None:
    """The default model."""
    pretrain("default", TERMS, *measured(data), RENDERED, TEXTURED)
    ship("default", SHIPPED_MODEL, *_real_kinds(data))


def rendered(_data: Path) -> None:
    """The model that sees no photograph."""
    step(FEWER / "frames.csv", "render", "--out", FEWER, "--frames", FEWER_FRAMES)
    pretrain("rendered", OPEN_TERMS, FEWER, "--steps", FEWER_STEPS)
    frames = FrameFolder(FEWER)
    streets, rooms = ([Source(frames, range(first, len(frames), 2))] for first in (0, 1))
    ship("rendered", SHIPPED_MODEL / "rendered", rooms, streets)


def covers(data: Path) -> None:
    """The cover finder: on renders alone for `rendered`, and then with photos for the others."""
    step(FEWER / "frames.csv", "render", "--out", FEWER, "--frames", FEWER_FRAMES)
    renders = [frame.image for frame in Source.whole(FrameFolder(FEWER))]
    folders = [FrameFolder(data / name) for name in INDOOR + OUTDOOR]
    # The last tenth of each folder is left for choosing thresholds.
    photos = [frame.image for one in folders for frame in Source(one, range(len(one) * 9 // 10))]
    torch.manual_seed(0)
    network, device = CoverNet(), claim_device(EncoderSettings())
    for place, kinds, terms in (
        ("rendered", [renders], OPEN_TERMS),
        ("", [renders, photos], TERMS),
    ):
        with progress_bars() as report:
            train_covers(network, kinds, device, report)
        write_atomically(SHIPPED_MODEL / place / FILE, stored(network, terms))


def int8(_data: Path) -> None:
    """What the small encoder's layers are fed by renders, which carry no terms."""
    inputs = layer_inputs(load_encoder(), map(render, range(CALIBRATION_FRAMES)))
    write_atomically(CALIBRATION, serialise(inputs, terms=OPEN_TERMS))


STAGES: dict[str, Callable[[Path], None]] = {
    stage.__name__: stage for stage in (prepare, large, default, rendered, covers, int8)
}

if __name__ == "__main__":
    folder, *named = sys.argv[1:] or [""]
    if not (Path(folder) / INDOOR[0]).is_dir() or set(named) - set(STAGES):
        sys.exit(f"usage: make weights DATA=DIR, where DIR holds {', '.join(INDOOR + OUTDOOR)}")
    for name in named or STAGES:
        STAGES[name](Path(folder))
