"""Photos, videos and webcams, which carry no intrinsics."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
from PIL import Image

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.frame import Frame, counting_faults
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import check_size, to_rgb
from adaptive_depth_ros.recordings.folder import read_upright
from adaptive_depth_ros.recordings.frame_rate import usable_rate_hz
from adaptive_depth_ros.settings import RangeSettings

if TYPE_CHECKING:
    from adaptive_depth_ros.recordings.video_file import VideoFile

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".webp", ".avif"),
    *(".bmp", ".dib", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_UNREAD_SUFFIXES = (
    *(".heic", ".heif", ".hif", ".jxl", ".jxr", ".j2k", ".exr", ".hdr", ".pfm", ".pam"),
    *(".psd", ".xcf", ".tga", ".pcx", ".qoi", ".dds", ".svg"),
    *(".dng", ".raw", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2"),
    *(".pef", ".srw", ".x3f", ".3fr", ".iiq"),
)
"""A camera's raw file is among them, since a TIFF decoder would take its thumbnail for it."""


def _looks_like_a_picture(path: Path) -> bool:
    with suppress(Exception), Image.open(path, formats=("JPEG", "PNG", "GIF", "TIFF", "BMP")):
        return True
    return False


def find_photos(path: Path) -> tuple[list[Path], Counter[str]]:
    """The photo at `path`, or those in it; and how many other pictures there are, by reason."""
    is_folder = path.is_dir()
    found = sorted(p for p in path.iterdir() if p.name[0] != ".") if is_folder else [path]
    photos, left_out = [], Counter[str]()
    for file in found:
        if (suffix := file.suffix.lower()) in PHOTO_SUFFIXES:
            photos.append(file)
        elif suffix in _UNREAD_SUFFIXES or (
            is_folder and file.is_file() and _looks_like_a_picture(file)
        ):
            kind = f"{suffix} pictures" if suffix else "pictures without an ending"
            left_out[f"{kind} are not read; save them as .jpg or .png"] += 1
    return photos, left_out


def read_photo(path: Path, lens: LensSource) -> Frame:
    """A photo, turned upright as its EXIF data says."""
    image = lens.view(to_rgb(read_upright(path)[0]))
    return Frame(path.stem, image, lens.camera(image.shape[1], image.shape[0]))


def is_webcam(path: Path) -> bool:
    """Whether `path` is a device such as /dev/video0, or a camera's number."""
    return path.is_char_device() or (str(path).isdigit() and not path.exists())


class _Webcam:
    length = 0

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self.rate_hz = usable_rate_hz(capture.get(cv2.CAP_PROP_FPS))

    def pictures(self) -> Iterator[bool]:
        return iter(self._capture.grab, False)

    def upright(self, _grabbed: bool) -> Pixels:
        sides = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        check_size(*(max(int(self._capture.get(side)), 1) for side in sides))
        if (picture := self._capture.retrieve()[1]) is None:
            raise DecodeError("the webcam's picture cannot be decoded")
        return to_rgb(picture)


class Video:
    """A video file or a webcam."""

    def __init__(self, path: Path, source: "VideoFile | _Webcam") -> None:
        self._path, self._source, self.rate_hz = path, source, source.rate_hz

    def _numbers(self, chosen: RangeSettings, length: int) -> range:
        stop = min(round(chosen.end * self.rate_hz), length) if chosen.end else length
        return range(round(chosen.start * self.rate_hz), stop, chosen.every)

    def count(self, chosen: RangeSettings) -> int | None:
        """How many frames `read` gives, if the file says."""
        return len(self._numbers(chosen, self._source.length)) if self._source.length else None

    def read(
        self, chosen: RangeSettings, lens: LensSource, faults: Counter[str]
    ) -> Iterator[Frame]:
        """The chosen frames. Those that are lost are counted in `faults`."""
        numbers, is_live = self._numbers(chosen, 2**62), isinstance(self._source, _Webcam)
        for number, picture in enumerate(islice(self._source.pictures(), numbers.stop)):
            if number not in numbers:
                continue
            with counting_faults(faults):
                if picture is None:
                    raise DecodeError(f"lost from {self._path}, which is damaged or cut short")
                at_ns = time.time_ns() if is_live else round(number / self.rate_hz * 1e9)
                image = lens.view(self._source.upright(picture))  # type: ignore[arg-type]
                yield Frame(f"{number:06d}", image, lens.camera(*image.shape[1::-1]), at_ns)


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Open a video file or a webcam."""
    if not is_webcam(path):
        from adaptive_depth_ros.recordings import video_file  # noqa: PLC0415 - it loads FFmpeg

        with video_file.open_video_file(path) as file:
            yield Video(path, file)
        return
    # An absolute path cannot be taken for a URL or a pipeline.
    capture = cv2.VideoCapture(str(path.absolute()) if path.exists() else int(str(path)))
    try:
        if not capture.isOpened():
            raise RecordingError(f"cannot open the webcam {path}")
        yield Video(path, _Webcam(capture))
    finally:
        capture.release()
