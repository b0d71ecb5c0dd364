"""DrivingStereo: the training and test sequences, and the four weather sets."""

from functools import cached_property
from pathlib import Path

from typing_extensions import override

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.recordings.datasets.clip import Clip, nearby
from adaptive_depth_ros.recordings.datasets.kitti import rectified_camera

_SEQUENCE = r"\d{4}(-\d\d){5}"
_WEATHERS = ("sunny", "cloudy", "foggy", "rainy")
_LEFT = "left-image"
_OWN_FOLDERS = 4
"""How many of the last folders of a path may be the dataset's."""


class DrivingStereo(Clip):
    """One folder of left images. The archives' folders are nested in many ways."""

    title = "DrivingStereo"
    above = (
        "train|test|weather",
        *["|".join(_WEATHERS)] * 2,
        "half-size",
        f"(train-|test-)?{_LEFT}",
        *[f"{_LEFT}-half-size"] * 2,
        _SEQUENCE,
    )
    files = rf"{_SEQUENCE}_{_SEQUENCE}-\d+\.(jpg|png)"
    units_per_metre = 256
    truth_hint = f"unpack the depth maps like the images, with depth-map for {_LEFT} in the path"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._own = folder.parts[-_OWN_FOLDERS:]
        # The weather sets repeat frames of the others.
        self.prefix = next((part for part in self._own if part in _WEATHERS), "")
        self._cameras: dict[str, Camera] = {}

    @override
    def is_genuine(self) -> bool:
        return any(_LEFT in part for part in self._own)

    @override
    def camera(self, key: str) -> Camera:
        name = f"half-image-calib/{key.partition('_')[0]}.txt"
        if name not in self._cameras:
            file = nearby(self.folder, 5, name, f"*calib*/{name}", f"*calib*/*/{name}")
            with self._calibration(file, f"put {name} in the dataset's root") as path:
                self._cameras[name] = rectified_camera(path, "101")
        return self._cameras[name]

    @cached_property
    @override
    def truth_folder(self) -> Path:
        own = (part.replace(_LEFT, "depth-map") for part in self._own)
        return Path(*self.folder.parts[:-_OWN_FOLDERS], *own)
