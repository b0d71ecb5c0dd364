"""Train everything that ships: `make weights DATA=DIR`. Run it again to resume."""

import shutil
import subprocess
import sys
from pathlib import Path

from adaptive_depth_ros.bank.catalogue import SHIPPED_MODEL, STARTERS

WORK = Path("out/weights")
INDOOR = ("nyu", "nyu_unscaled")
OUTDOOR = ("kitti_lidar", "kitti_stereo", "other_cameras")
RENDERED_FRAMES = 1200
NYU = "NYU Depth V2 (no stated licence)"
KITTI = "KITTI (CC BY-NC-SA 3.0)"
OTHERS = "DDAD, nuScenes, RELLIS-3D (CC BY-NC-SA), OpenCalib (Apache-2.0), TartanAir (CC BY 4.0)"


def step(result: Path, *arguments: object) -> None:
    """Run one `adaptive-depth` command, unless its result is there."""
    if not result.exists():
        subprocess.run(
            [sys.executable, "-m", "adaptive_depth_ros.cli", *map(str, arguments)], check=True
        )


def main(data: Path) -> None:
    """Render, label the sky, pretrain, learn the starters, and copy the result into the package."""
    rendered, labelled, model = WORK / "rendered", WORK / "labelled", WORK / "model"
    indoor, outdoor = [data / name for name in INDOOR], [labelled / name for name in OUTDOOR]
    step(rendered / "frames.csv", "render", "--out", rendered, "--frames", RENDERED_FRAMES)
    step(outdoor[-1], "label-sky", *(data / name for name in OUTDOOR), "--out", labelled)
    terms = f"non-commercial: {NYU}, {KITTI}, {OTHERS}"
    step(
        model / "base.safetensors",
        "pretrain",
        *indoor,
        *outdoor,
        rendered,
        "--out",
        model,
        "--terms",
        terms,
    )
    for name, folders, terms in (("indoor", indoor, NYU), ("driving", outdoor[:2], KITTI)):
        place = ("--name", name, "--model", model, "--bank", model / STARTERS, "--terms", terms)
        step(
            model / STARTERS / f"{name}.safetensors",
            "learn",
            *folders,
            *place,
            "--preset",
            "thorough",
            # The base model has trained on the same frames, so a starter may only equal it.
            "--force",
        )
    shutil.copytree(model, SHIPPED_MODEL, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / INDOOR[0]).is_dir():
        sys.exit(f"usage: make weights DATA=DIR, where DIR holds {', '.join(INDOOR + OUTDOOR)}")
    main(Path(sys.argv[1]))
