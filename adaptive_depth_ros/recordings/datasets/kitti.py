"""KITTI: the raw drives, the depth benchmark's maps, and its cropped selections."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.recordings.datasets.clip import (
    Clip,
    camera_of,
    matrix,
    nearby,
    read_table,
)
from adaptive_depth_ros.recordings.folder import Truth

_DATE = r"2011_\d\d_\d\d"
_DRIVE = _DATE + r"_drive_\d{4}_sync"
_CAMERAS, _LIDAR = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
_REMEDY = f"unpack the day's calib.zip, so that {_CAMERAS} and {_LIDAR} lie beside the drive"


def rectified_camera(path: Path, number: str) -> Camera:
    """One camera of a calibration file in KITTI's format."""
    table = read_table(path, ":")
    width, height = (round(float(word)) for word in table[f"S_rect_{number}"])
    return camera_of(width, height, matrix(table[f"P_rect_{number}"], 3))


class Raw(Clip):
    """One colour camera of a drive, with the Velodyne's scans as truth."""

    title = "KITTI raw"
    above = (r"(?i).*raw.*", _DATE)
    routes = (f"{_DRIVE}/image_02/data", f"{_DRIVE}/image_03/data")
    files = r"\d{10}\.(png|jpg)"
    named_by = slice(-3, -2)
    is_video = True
    truth_hint = (
        f"it needs the drive's velodyne_points, and {_CAMERAS} and {_LIDAR} beside the drive; "
        "or name the train or val folder of data_depth_annotated"
    )

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._drive, self._number = folder.parents[1], folder.parent.name[-2:]

    @cached_property
    @override
    def lens(self) -> Camera:
        with self._calibration(nearby(self._drive, 1, _CAMERAS), _REMEDY) as path:
            return rectified_camera(path, self._number)

    @cached_property
    def _camera_from_lidar(self) -> NDArray[np.float64]:
        """(3, 4). The scans are calibrated to camera 0, and P holds the step from there."""
        with self._calibration(nearby(self._drive, 1, _CAMERAS), _REMEDY) as path:
            table = read_table(path, ":")
            turn = matrix(table["R_rect_00"], 3).reshape(3, 3)
            p = matrix(table[f"P_rect_{self._number}"], 3)
            step_m = np.linalg.solve(p[:, :3], p[:, 3])
        with self._calibration(nearby(self._drive, 1, _LIDAR), _REMEDY) as path:
            table = read_table(path, ":")
            return np.c_[turn @ matrix(table["R"], 3), turn @ matrix(table["T"], 3)[:, 0] + step_m]

    @cached_property
    @override
    def truth_folder(self) -> Path | None:
        calibrated = all(nearby(self._drive, 1, name) for name in (_CAMERAS, _LIDAR))
        return self._drive / "velodyne_points/data" if calibrated else None

    @override
    def truth_file(self, key: str) -> str:
        return key[:10] + ".bin"

    @override
    def truth(self, key: str) -> Truth:
        path = self._truth_path(key)
        try:
            points_m = np.frombuffer(path.read_bytes(), "<f4").reshape(-1, 4)[:, :3]
        except (OSError, ValueError) as error:
            raise DecodeError(f"cannot read {path} as a Velodyne scan: {error}") from error
        pose = self._camera_from_lidar.astype(np.float32)
        return self.lens.project(points_m @ pose[:, :3].T + pose[:, 3]), None


class Annotated(Clip):
    """The depth benchmark's maps of one drive. Images and calibration are the raw drive's."""

    title = "KITTI depth"
    above = ("data_depth_annotated", "train|val", _DATE)
    routes = tuple(f"{_DRIVE}/proj_depth/groundtruth/image_0{number}" for number in (2, 3))
    files = r"\d{10}\.png"
    named_by = slice(-4, -3)
    is_video = True
    units_per_metre = 256
    truth_hint = "unpack data_depth_annotated.zip again"
    images_hint = (
        "unpack the raw drives (DATE/DATE_drive_NNNN_sync) beside train and val, "
        "or in a folder beside theirs"
    )

    @cached_property
    def _raw(self) -> Raw:
        drive = self.folder.parents[2]
        images = f"{drive.name}/{self.folder.name}/data"
        dated = f"{drive.name[:10]}/{images}"
        return Raw(nearby(drive.parent, 2, images, dated, f"*/{dated}") or drive.parent / images)

    @cached_property
    def _images(self) -> dict[str, str]:
        return {self.truth_file(key): key for key in self._raw.keys}

    @override
    def with_images(self) -> list[str]:
        return [key for key in self.keys if key in self._images]

    @override
    def image(self, key: str) -> Pixels:
        return self._raw.image(self._images[key])

    @override
    def camera(self, key: str) -> Camera:
        return self._raw.camera(key)

    @cached_property
    @override
    def truth_folder(self) -> Path:
        return self.folder


class Selection(Clip):
    """The benchmark's cropped validation frames, or its test frames, which have no truth."""

    title = "KITTI depth selection"
    above = ("data_depth_selection", "depth_selection")
    routes = (
        "val_selection_cropped/image",
        "test_depth_prediction_anonymous/image",
        "test_depth_completion_anonymous/image",
    )
    files = r"\d\w+\.png"
    units_per_metre = 256
    truth_hint = "name a val_selection_cropped with its groundtruth_depth; the test sets have none"

    @override
    def camera(self, key: str) -> Camera:
        file = (self.folder.parent / "intrinsics" / key).with_suffix(".txt")
        with self._calibration(file, f"unpack data_depth_selection.zip for {file}") as path:
            return camera_of(1216, 352, matrix(path.read_text("utf-8").split(), 3))

    @cached_property
    @override
    def truth_folder(self) -> Path:
        return self.folder.parent / "groundtruth_depth"

    @override
    def truth_file(self, key: str) -> str:
        return key.replace("_sync_image_", "_sync_groundtruth_depth_")
