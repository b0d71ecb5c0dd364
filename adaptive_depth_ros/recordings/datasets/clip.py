"""One folder of a dataset's images: what each layout must say about it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import CalibrationError, RecordingError
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT, Camera, Pixels
from adaptive_depth_ros.geometry.pictures import to_rgb
from adaptive_depth_ros.recordings.folder import Truth, read_depth, read_picture


def names_in(folder: Path | None) -> list[str]:
    """The names in a folder; none if it is missing or closed."""
    try:
        # Making a Path of each of millions of files would take minutes.
        return os.listdir(folder) if folder else []  # noqa: PTH208
    except OSError:
        return []


def nearby(folder: Path, levels: int, *patterns: str) -> Path | None:
    """The first match in `folder` or up to `levels` above it, where other archives unpack."""
    places = [folder, *folder.parents][: levels + 1]
    matches = (match for up in places for one in patterns for match in sorted(up.glob(one)))
    return next(matches, None)


def read_table(path: Path, separator: str) -> dict[str, list[str]]:
    """The words after the key of each line of a text file."""
    lines = (line.partition(separator) for line in path.read_text("utf-8").splitlines())
    return {key.strip(): values.split() for key, _, values in lines}


def matrix(words: list[str], rows: int) -> NDArray[np.float64]:
    """Numbers, row after row."""
    return np.array(words, np.float64).reshape(rows, -1)


def camera_of(width: int, height: int, k: NDArray[np.float64]) -> Camera:
    """The camera of a matrix whose top left corner is K."""
    return Camera(width, height, float(k[0, 0]), float(k[1, 1]), float(k[0, 2]), float(k[1, 2]))


def _in_time(key: str) -> tuple[int, str]:
    stem = key.partition(".")[0]
    return int(stem) if stem.isdecimal() else 0, key


class Clip:
    """A folder in one dataset's layout. A frame's key is the name of its file there."""

    title: ClassVar[str]
    above: ClassVar[tuple[str, ...]] = ()
    """Patterns of the folders that may lie between the named one and a route, each optional."""
    routes: ClassVar[tuple[str, ...]] = ("",)
    """Patterns of the folders down to this one, joined by /. The first that is there is used."""
    files: ClassVar[str]
    """The pattern of the keys."""
    named_by: ClassVar[slice] = slice(0)
    """The folders of the path that set these frames apart from the dataset's others."""
    is_video: ClassVar[bool] = False
    units_per_metre: ClassVar[float] = 1000
    truth_hint: ClassVar[str]
    """What to do if there is no truth."""
    images_hint: ClassVar[str] = "unpack them again"

    def __init__(self, folder: Path) -> None:
        self.folder, self.prefix = folder, "_".join(folder.parts[self.named_by])
        self.keys = self._list()

    def _list(self) -> list[str]:
        return sorted(filter(re.compile(self.files).fullmatch, names_in(self.folder)), key=_in_time)

    def is_genuine(self) -> bool:
        """Further evidence, for a layout whose names anyone might choose."""
        return True

    def name(self, key: str) -> str:
        """A frame's name, which is safe as a file's stem."""
        return re.sub(r"[^\w.-]", "_", f"{self.prefix}_{key.rsplit('.', 1)[0]}".lstrip("_."))

    def with_images(self) -> list[str]:
        """The keys that have an image."""
        return self.keys

    def image(self, key: str) -> Pixels:
        """The RGB image."""
        return to_rgb(read_picture(self.folder / key))

    @property
    def lens(self) -> Camera:
        """The camera, in a layout whose frames all have the same."""
        raise NotImplementedError

    def camera(self, key: str) -> Camera:  # noqa: ARG002
        """The intrinsics at the published size, so that scaled copies are read rightly."""
        return self.lens

    @cached_property
    def truth_folder(self) -> Path | None:
        """Where the truth is; None if it, or something needed to read it, is missing."""
        return self.folder.parent / "depth"

    def truth_file(self, key: str) -> str:
        """The name in `truth_folder` that goes with a key."""
        return key.rsplit(".", 1)[0] + ".png"

    def with_truth(self, keys: list[str]) -> list[str]:
        """Those of `keys` that have truth."""
        present = set(names_in(self.truth_folder))
        return [key for key in keys if self.truth_file(key) in present]

    def truth(self, key: str) -> Truth:
        """The depth and the sky."""
        return read_depth(self._truth_path(key), self.units_per_metre), None

    def _truth_path(self, key: str) -> Path:
        if self.truth_folder is None:
            raise RecordingError(f"{self.folder} has no true depth; {self.truth_hint}")
        return self.truth_folder / self.truth_file(key)

    @contextmanager
    def _calibration(self, path: Path | None, remedy: str) -> Iterator[Path]:
        """Read a calibration file within this, and any fault becomes a CalibrationError."""
        if path is None or not path.is_file():
            raise CalibrationError(
                f"{self.folder} holds {self.title} frames, but their calibration is missing; "
                f"{remedy}, or {INTRINSICS_HINT}"
            )
        try:
            yield path
        except (OSError, ValueError, LookupError, TypeError, CalibrationError) as error:
            fault = f"it has no {error}" if isinstance(error, KeyError) else error
            raise CalibrationError(f"cannot use {path}: {fault}; {remedy}") from error
