"""Ten real places that vary as the DSSP paper's four sequences do.

The default model trained on several of them, so they are new only to `rendered`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.recordings.folder import FrameFolder, write_frame, write_index
from benchmarks.data import load
from benchmarks.learners import Place

_MOST_LEARNED, _MOST_TESTED = 80, 20


def in_weather(frame: Frame, weather: str) -> Frame:
    """Fog with 75 m of visibility, or night under headlights, from the frame's own truth."""
    truth_m = np.asarray(frame.truth_m)
    nearest = ndimage.distance_transform_edt(
        np.isnan(truth_m), return_distances=False, return_indices=True
    )
    depth_m = ndimage.gaussian_filter(truth_m[tuple(nearest)], 5)
    depth_m = resize_nearest(depth_m, *frame.camera.size)[..., None]
    clear = np.exp(-3 / 75 * depth_m)
    grain = np.random.default_rng(frame.stamp_ns).normal(0, 3, frame.image.shape)
    night = frame.image * (0.08 + 0.7 / (1 + (depth_m / 9) ** 2)) + grain
    image = {"fog": frame.image * clear + 200 * (1 - clear), "night": night, "clear": frame.image}[
        weather
    ]
    return replace(frame, image=image.clip(0, 255).astype(np.uint8))


class _Part(NamedTuple):
    """The frames of a recording whose scene starts so, between two shares of their number."""

    path: str
    scene: str = ""
    shares: tuple[float, float] = (0, 1)
    weather: str = ""

    def frames(self, data: Path, most: int) -> list[Frame]:
        frames: Sequence[Frame]
        if self.path.startswith("bags/"):
            frames = [one for one in load(data / self.path).frames if one.has_truth]
            scenes = [""] * len(frames)
        else:
            scenes = (frames := FrameFolder(data / self.path)).scenes
        chosen = [n for n, scene in enumerate(scenes) if scene.startswith(self.scene)]
        first, last = (round(share * len(chosen)) for share in self.shares)
        kept = Source(frames, chosen[first:last]).thinned(most)
        return [in_weather(one, self.weather) if self.weather else one for one in kept]


_TEN = {
    # Depth ranges.
    "nyu": (_Part("train/nyu"), _Part("val/nyu")),
    "close_up": (_Part("train/close_up", "GH30"), _Part("val/close_up", "GH30")),
    "kitti": (_Part("train/kitti_lidar"), _Part("bags/kitti_0005")),
    # Image styles: a long lens, blur, and a third depth camera.
    **{
        name: (_Part(f"bags/{name}_learn"), _Part(f"bags/{name}_test"))
        for name in ("argoverse", "tum", "kitchen")
    },
    # Weather.
    "winter": (_Part("train/astyx", "astyx_A"), _Part("train/astyx", "astyx_B")),
    "fog": (_Part("train/kitti_stereo", weather="fog"), _Part("bags/kitti_0005", weather="fog")),
    # Few frames.
    "night": tuple(_Part("train/more_roads", "aimotive", part) for part in ((0, 0.65), (0.7, 1))),
    "grey": tuple(_Part("train/rooms", "euroc", part) for part in ((0, 0.6), (0.7, 1))),
}


def ten_places(data: Path, folder: Path) -> list[Place]:
    """The places as frame folders below `folder`, which are written unless they are there."""
    places = [Place(name, folder / name / "learn", folder / name / "test") for name in _TEN]
    for place, parts in zip(places, _TEN.values(), strict=True):
        for out, part, most in zip(place[1:], parts, (_MOST_LEARNED, _MOST_TESTED), strict=True):
            if not out.exists():
                with new_folder(out) as draft:
                    frames = enumerate(part.frames(data, most))
                    rows = [write_frame(replace(f, name=f"{n:04d}"), draft) for n, f in frames]
                    write_index(rows, draft)
    return places
