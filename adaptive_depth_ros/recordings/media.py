"""Photos, videos and webcams, which carry no intrinsics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.pictures import to_rgb
from adaptive_depth_ros.recordings.folder import read_picture
from adaptive_depth_ros.settings import RangeSettings

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_USUAL_RATE_HZ = 30.0


def photo_paths(path: Path) -> list[Path]:
    """The photo at `path`, or those in it."""
    found = sorted(path.iterdir()) if path.is_dir() else [path]
    return [p for p in found if p.suffix.lower() in PHOTO_SUFFIXES and not p.name.startswith(".")]


def read_photo(path: Path, lens: LensSource) -> Frame:
    """A photo, turned upright as its EXIF data says."""
    image = to_rgb(read_picture(path, cv2.IMREAD_COLOR))
    return Frame(path.stem, image, lens.camera(image.shape[1], image.shape[0]))


def is_webcam(path: Path) -> bool:
    """Whether `path` is a device such as /dev/video0, or a camera's number."""
    return path.is_char_device() or (str(path).isdigit() and not path.exists())


class Video:
    """A video file or a webcam."""

    def __init__(self, capture: cv2.VideoCapture, *, live: bool) -> None:
        self._capture, self._live = capture, live
        rate_hz = capture.get(cv2.CAP_PROP_FPS)
        self.rate_hz = rate_hz if 0 < rate_hz < 1000 else _USUAL_RATE_HZ

    def _numbers(self, chosen: RangeSettings, length: int) -> range:
        stop = min(round(chosen.end * self.rate_hz), length) if chosen.end else length
        return range(round(chosen.start * self.rate_hz), stop, chosen.every)

    def count(self, chosen: RangeSettings) -> int | None:
        """How many frames `read` gives, if the file says."""
        length = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))
        return len(self._numbers(chosen, length)) if length > 0 else None

    def read(self, chosen: RangeSettings, lens: LensSource) -> Iterator[Frame]:
        """The chosen frames."""
        numbers = self._numbers(chosen, 2**62)
        for number in count():
            if number >= numbers.stop or not self._capture.grab():
                return
            if number in numbers and (picture := self._capture.retrieve()[1]) is not None:
                at_ns = time.time_ns() if self._live else round(number / self.rate_hz * 1e9)
                camera = lens.camera(picture.shape[1], picture.shape[0])
                yield Frame(f"{number:06d}", to_rgb(picture), camera, at_ns)


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Open a video file or a webcam."""
    live = is_webcam(path)
    # An absolute path cannot be taken for a URL or a pipeline.
    capture = cv2.VideoCapture(
        int(str(path)) if live and not path.exists() else str(path.absolute())
    )
    try:
        if not capture.isOpened():
            raise RecordingError(
                f"cannot open {'the webcam ' * live}{path} as a video, photo, bag or frame folder"
            )
        yield Video(capture, live=live)
    finally:
        capture.release()
