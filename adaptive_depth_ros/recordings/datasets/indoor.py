"""TUM RGB-D, ScanNet and SceneNet RGB-D."""

import math
import re
from bisect import bisect_left
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from adaptive_depth_ros.errors import CalibrationError
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT, Camera
from adaptive_depth_ros.recordings.datasets.clip import (
    Clip,
    camera_of,
    matrix,
    names_in,
    read_table,
)
from adaptive_depth_ros.recordings.folder import Truth, read_depth

_FREIBURG = r"rgbd_dataset_freiburg\d\w*"
_MOST_APART_S = 0.02
_SCENE = r"scene\d{4}_\d\d"
_SENS_READER = (
    "SensReader's reader.py --export_color_images --export_depth_images --export_intrinsics"
)


class Tum(Clip):
    """One recording. Colour and depth are not synchronised; each file is named for its time."""

    title = "TUM RGB-D"
    above = (_FREIBURG,)
    routes = ("rgb",)
    files = r"\d+\.\d+\.png"
    named_by = slice(-2, -1)
    is_video = True
    units_per_metre = 5000
    truth_hint = f"it needs a depth folder beside rgb, with maps within {_MOST_APART_S} s of images"

    def _is_freiburg(self) -> bool:
        return bool(re.match(_FREIBURG, self.prefix))

    @override
    def is_genuine(self) -> bool:
        return self._is_freiburg() or (self.folder.parent / "rgb.txt").is_file()

    @override
    def camera(self, key: str) -> Camera:
        if not self._is_freiburg():
            raise CalibrationError(
                f"{self.folder.parent} has the layout of {self.title}, but is not named "
                f"rgbd_dataset_freiburg*, so its camera is unknown; {INTRINSICS_HINT}"
            )
        return Camera(640, 480, 525, 525, 319.5, 239.5)

    @cached_property
    def _maps(self) -> list[tuple[float, str]]:
        names = filter(re.compile(self.files).fullmatch, names_in(self.truth_folder))
        return sorted((float(name.removesuffix(".png")), name) for name in names)

    @override
    def truth_file(self, key: str) -> str:
        at_s = float(key.removesuffix(".png"))
        after = bisect_left(self._maps, (at_s, ""))
        either = self._maps[max(after - 1, 0) : after + 1]
        apart_s, name = min(((abs(s - at_s), name) for s, name in either), default=(0, ""))
        return name if apart_s <= _MOST_APART_S else ""


class ScanNet(Clip):
    """One scene from the Python SensReader. Depth covers the colour's view, at another size."""

    title = "ScanNet"
    above = ("scans(_test)?", _SCENE)
    routes: ClassVar[tuple[str, ...]] = ("color",)
    files = r"\d+\.jpg"
    named_by = slice(-2, -1)
    is_video = True
    truth_hint = f"export the scene with {_SENS_READER}"

    @property
    def _scene(self) -> Path:
        return self.folder.parent

    @property
    def _lens_file(self) -> Path:
        return self._scene / "intrinsic/intrinsic_color.txt"

    def _read_k(self, path: Path) -> NDArray[np.float64]:
        return matrix(path.read_text("utf-8").split(), 4)

    @override
    def is_genuine(self) -> bool:
        return bool(re.fullmatch(_SCENE, self.prefix)) or self._lens_file.is_file()

    @cached_property
    @override
    def lens(self) -> Camera:
        with self._calibration(self._lens_file, f"export {self._lens_file} too") as path:
            k = self._read_k(path)
            # The exporter can shrink the images, but leaves K as it is, without its size.
            sizes = ((1296, 968), (640, 480))
            return camera_of(*min(sizes, key=lambda size: abs(size[0] / 2 - k[0, 2])), k)


class ScanNetFlat(ScanNet):
    """One scene from the C++ SensReader, which writes all files into one folder."""

    routes = ("",)
    files = r"frame-\d{6}\.color\.jpg"
    named_by = slice(-1, None)

    @property
    def _scene(self) -> Path:
        return self.folder

    @property
    def _lens_file(self) -> Path:
        return self.folder / "_info.txt"

    def _read_k(self, path: Path) -> NDArray[np.float64]:
        return matrix(read_table(path, "=")["m_calibrationColorIntrinsic"], 4)

    @override
    def is_genuine(self) -> bool:
        """Other datasets use this format with other cameras."""
        return bool(re.fullmatch(_SCENE, self.prefix))

    @cached_property
    @override
    def truth_folder(self) -> Path:
        return self.folder

    @override
    def truth_file(self, key: str) -> str:
        return key.replace("color.jpg", "depth.pgm")


class ScanNetPacked(ScanNetFlat):
    """A scene that has not been exported, which is recognised only to say so."""

    files = _SCENE + r"\.sens"
    images_hint = f"export its .sens file with {_SENS_READER}"

    @override
    def with_images(self) -> list[str]:
        return []


class SceneNet(Clip):
    """One trajectory. Its frames are a second apart, too far for a video."""

    title = "SceneNet RGB-D"
    above = (r"train_\d+", "train|val", r"\d{1,2}", r"\d{1,5}")
    routes = ("photo",)
    files = r"\d+\.jpg"
    named_by = slice(-4, -1)
    truth_hint = "unpack the trajectory's depth folder beside photo"
    lens = Camera(320, 240, 160 / math.tan(math.pi / 6), 120 / math.tan(math.pi / 8), 159.5, 119.5)
    """60 by 45 degrees."""

    @override
    def is_genuine(self) -> bool:
        trajectory = self.folder.parent
        rendered = any((trajectory / name).is_dir() for name in ("depth", "instance"))
        every_25th = all(int(key.removesuffix(".jpg")) % 25 == 0 for key in self.keys)
        return trajectory.name.isdecimal() and rendered and every_25th

    @override
    def truth(self, key: str) -> Truth:
        along_ray_m = read_depth(self._truth_path(key), self.units_per_metre)
        x, y = self.lens.resized(*along_ray_m.shape[::-1]).rays()
        return along_ray_m / np.sqrt(x**2 + y**2 + 1), None
