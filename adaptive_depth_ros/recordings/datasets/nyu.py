"""NYU Depth V2: the labelled .mat file, and its common export as pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from typing_extensions import override

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.recordings.datasets.clip import Clip, names_in
from adaptive_depth_ros.recordings.folder import Truth

_LABELLED = "nyu_depth_v2_labeled.mat"
_SPLITS = ("train", "test")
_CAMERA = Camera(640, 480, 518.857901, 519.469611, 325.582449, 253.736166)


class Exported(Clip):
    """One scene's rgb_*.jpg and sync_depth_*.png."""

    title = "NYU Depth V2"
    lens = _CAMERA
    above = ("nyu_depth_v2", "official_splits|sync", "train|test", r"[a-z_]+(\d+[a-z]?)?")
    files = r"rgb_\d{5}\.jpg"
    named_by = slice(-1, None)
    truth_hint = "each rgb_N.jpg needs its sync_depth_N.png"

    @override
    def is_genuine(self) -> bool:
        return any(name.startswith("sync_depth_") for name in names_in(self.folder))

    @cached_property
    @override
    def truth_folder(self) -> Path:
        return self.folder

    @override
    def truth_file(self, key: str) -> str:
        return super().truth_file(key).replace("rgb_", "sync_depth_")


class Labelled(Clip):
    """The .mat file, or one official split of it. A key is a frame's number, from 0."""

    title = "NYU Depth V2"
    lens = _CAMERA
    truth_hint = f"it lacks rawDepths; download {_LABELLED}"

    def __init__(self, file: Path, split: str = "") -> None:
        self._split = split
        super().__init__(file)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Opened for each read, as worker processes cannot share a handle."""
        import h5py  # noqa: PLC0415 - some builds abort on import beside numpy 2

        try:
            with h5py.File(self.folder, "r") as file:
                yield file
        except (OSError, LookupError, ValueError) as error:
            raise RecordingError(
                f"cannot read {self.folder} as {self.title}: {error}; download {_LABELLED}"
            ) from error

    @override
    def _list(self) -> list[str]:
        with self._open() as file:
            shape = file["images"].shape
            if len(shape) != 4 or shape[1] != 3 or file["images"].dtype != np.uint8:
                raise ValueError(f"its images are {file['images'].dtype} {shape}")
        if not self._split:
            return [f"{number:05d}" for number in range(shape[0])]
        path = self.folder.with_name("splits.mat")
        try:
            from_1 = scipy.io.loadmat(str(path))[f"{self._split}Ndxs"].ravel()
        except (OSError, KeyError, ValueError, scipy.io.matlab.MatReadError) as error:
            raise RecordingError(
                f"cannot read the {self._split} split from {path}: {error}; "
                "put the dataset's splits.mat there"
            ) from error
        return [f"{int(number) - 1:05d}" for number in from_1]

    @override
    def image(self, key: str) -> Pixels:
        with self._open() as file:
            return np.ascontiguousarray(file["images"][int(key)].T)

    @override
    def with_truth(self, keys: list[str]) -> list[str]:
        with self._open() as file:
            return keys if "rawDepths" in file else []

    @override
    def truth(self, key: str) -> Truth:
        """What the Kinect measured. The file's `depths` fills the holes with guesses."""
        with self._open() as file:
            depth_m = np.ascontiguousarray(file["rawDepths"][int(key)].T, np.float32)
        return np.where(depth_m > 0, depth_m, np.float32(np.nan)), None


def find_labelled(path: Path) -> Labelled | None:
    """The .mat file at or in `path`. FILE.mat/train and FILE.mat/test name its splits."""
    file, split = (path.parent, path.name) if path.name in _SPLITS else (path, "")
    if file.suffix == ".mat" and file.is_file():
        return Labelled(file, split)
    return Labelled(path / _LABELLED) if (path / _LABELLED).is_file() else None
