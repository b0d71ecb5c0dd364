"""Frame folders: images and depth maps listed in a frames.csv."""

import csv
import io
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource, check_resolution
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.geometry.pictures import decode_picture, to_rgb
from adaptive_depth_ros.recordings.orientation import Lens, View, exif_orientation, turned

INDEX = "frames.csv"
_LENS = ("fx", "fy", "cx", "cy")
_UNITS = "depth_units_per_metre"
_COLUMNS = ("image", "depth", _UNITS, *_LENS, "sky", "exact", "scene")
_SKY_UNKNOWN = 128
_TIFF = (b"II", b"MM")

Kind = Literal["bag", "frame folder", "dataset", "dataset sequence", "photos", "video", "webcam"]
Truth = tuple[Floats | None, Floats | None]
"""`Frame.truth_m` and `Frame.sky`."""


@dataclass(frozen=True)
class _Row:
    image: Path
    depth: Path | None
    units_per_metre: float | None
    lens: Lens | None
    sky: Path | None
    exact: bool
    scene: str


def _read(path: Path) -> tuple[NDArray, bytes]:
    try:
        return decode_picture(data := path.read_bytes()), data
    except (OSError, DecodeError) as error:
        raise DecodeError(f"cannot read {path}: {error}") from error


def read_picture(path: Path) -> NDArray:
    """A picture file as it is stored, in OpenCV's channel order."""
    return _read(path)[0]


def read_upright(path: Path) -> tuple[NDArray, int | None]:
    """A picture file turned as its EXIF data says, and the orientation in that data."""
    picture, data = _read(path)
    orientation = exif_orientation(data)
    # OpenCV turns a TIFF whatever it is told.
    return picture if data.startswith(_TIFF) else turned(picture, orientation or 1), orientation


def _parse_row(cells: dict[str, str], folder: Path) -> _Row:
    def number(column: str) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(cells.get(column, ""))):
                return value
        raise ValueError(f"{column} is {cells.get(column, '')!r}, not a number")

    def path(column: str) -> Path | None:
        return folder / cells[column].replace("\\", "/") if cells.get(column) else None

    image = path("image")
    if image is None:
        raise ValueError("no image is named")
    units = number(_UNITS) if cells.get(_UNITS) else None
    if units is not None and units <= 0:
        raise ValueError(f"{_UNITS} is {units:g}; it must be positive")
    has_lens = any(cells.get(column) for column in _LENS)
    lens = (number("fx"), number("fy"), number("cx"), number("cy")) if has_lens else None
    exact = bool(cells.get("exact") and number("exact"))
    return _Row(image, path("depth"), units, lens, path("sky"), exact, cells.get("scene", ""))


def _read_index(index: Path) -> list[_Row]:
    try:
        text = index.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecordingError(f"{index} is not UTF-8 text; save it as CSV UTF-8") from error
    delimiter = max(",;\t", key=text.strip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [c.strip() for c in row]) for row in reader if "".join(row).strip()]
    header = [name.lower() for name in lines[0][1]] if lines else []
    if "image" not in header:
        raise RecordingError(
            f"{index} starts with {','.join(header)[:80]!r}; its first line must name the "
            f"columns: {','.join(_COLUMNS[:7])}"
        )
    if "depth" in header and _UNITS not in header:
        raise RecordingError(f"{index} has a depth column but no {_UNITS}")
    if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
        raise RecordingError(f"{index} has two columns named {repeated[0]}")
    rows = []
    for number, cells in lines[1:]:
        try:
            if any(cells[len(header) :]):
                raise ValueError(f"{len(cells)} values for {len(header)} columns (decimal commas?)")
            rows.append(_parse_row(dict(zip(header, cells, strict=False)), index.parent))
        except ValueError as error:
            raise RecordingError(f"{index}, line {number}: {error}") from error
    if not rows:
        raise RecordingError(f"{index} lists no frames")
    return rows


def read_depth(
    path: Path, units_per_metre: float, read: Callable[[Path], NDArray] = read_picture
) -> Floats:
    """A 16-bit picture in metres, with NaN for its zeros."""
    units = read(path)
    if units.dtype != np.uint16 or units.ndim != 2:
        raise RecordingError(f"{path} is {units.dtype} {units.shape}; depth is a 16-bit grey PNG")
    return np.where(units > 0, units / np.float32(units_per_metre), np.float32(np.nan))


def _sky(picture: NDArray) -> Floats:
    labels = to_rgb(picture)[..., 0]
    return np.where(labels == _SKY_UNKNOWN, np.float32(np.nan), labels > _SKY_UNKNOWN)


@dataclass(frozen=True)
class Entry:
    """A frame that has not been read yet."""

    name: str
    image: Callable[[], Pixels]
    camera: Callable[[int, int], Camera] | None
    """The recorded intrinsics, given the image's width and height."""
    truth: Callable[[], Truth]
    metric: bool = True
    exact: bool = False


class LazyFrames(Sequence[Frame]):
    """Frames whose files are read on demand."""

    kind: Kind = "frame folder"
    prefix = ""
    """For the folder's name, since most datasets have a folder called train."""

    def __init__(self, lens: LensSource | None, *, truth: bool) -> None:
        self._lens = lens or LensSource()
        self._truth = truth
        self.left_out = Counter[str]()
        """How many frames a partial download cannot give, by reason."""
        self.scenes: list[str] = []
        """Each frame's, if they are known."""

    @abstractmethod
    def _entry(self, index: int) -> Entry: ...

    def __getitem__(self, index: int) -> Frame:  # type: ignore[override]
        entry = self._entry(index)
        image = self._lens.view(entry.image())
        height, width = image.shape[:2]
        recorded = partial(entry.camera, width, height) if entry.camera else None
        camera = self._lens.camera(width, height, recorded)
        truth_m, sky = entry.truth() if self._truth else (None, None)
        return Frame(
            entry.name,
            image,
            camera,
            truth_m=truth_m,
            metric=entry.metric,
            exact=entry.exact,
            sky=sky,
        )


class FrameFolder(LazyFrames):
    """The frames of a frames.csv."""

    def __init__(self, folder: Path, lens: LensSource | None = None, *, truth: bool = True) -> None:
        super().__init__(lens, truth=truth)
        self.folder = folder
        if not (folder / INDEX).is_file():
            raise RecordingError(f"no {INDEX} in {folder}")
        self._rows = _read_index(folder / INDEX)
        # Where the principal point wanders from row to row, the images are crops.
        self._is_cropped = self._lens.cropped or len({row.lens for row in self._rows}) > 1
        self.scenes = [row.scene for row in self._rows]

    def __len__(self) -> int:
        return len(self._rows)

    def _entry(self, index: int) -> Entry:
        row = self._rows[index]
        picture, tag = read_upright(row.image)
        view, lens = View(row.image, picture.shape[1], picture.shape[0], tag or 1), row.lens

        def read_map(path: Path) -> NDArray:
            values, own_tag = read_upright(path)
            return values if own_tag else view.upright_map(values)

        def camera(values: tuple[float, float, float, float], width: int, height: int) -> Camera:
            found = Camera(width, height, *view.upright_lens(values))
            if not self._is_cropped:
                check_resolution(found)
            return found

        return Entry(
            name=row.image.stem,
            image=lambda: to_rgb(picture),
            camera=partial(camera, lens) if lens else None,
            truth=lambda: (
                read_depth(row.depth, row.units_per_metre or 1000, read_map) if row.depth else None,
                _sky(read_map(row.sky)) if row.sky else None,
            ),
            metric=row.units_per_metre is not None,
            exact=row.exact,
        )


def write_frame(frame: Frame, folder: Path) -> dict[str, str | float]:
    """Write one frame's files, and return its line of frames.csv."""
    camera = frame.camera
    row: dict[str, str | float] = {name: getattr(camera, name) for name in _LENS}
    pictures = {"image": (".jpg", cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))}
    if frame.truth_m is not None:
        # The finest steps that reach the farthest point, or 256 m.
        units = max(int(65_000 / np.nan_to_num(frame.truth_m).max(initial=1)), 256)
        codes = np.rint(np.nan_to_num(frame.truth_m) * units)
        pictures["depth"] = (".png", np.where(codes < 2**16, codes, 0).astype(np.uint16))
        row |= {_UNITS: units if frame.metric else "", "exact": int(frame.exact)}
    if frame.sky is not None:
        pictures["sky"] = (
            ".png",
            np.nan_to_num(frame.sky * 255, nan=_SKY_UNKNOWN).astype(np.uint8),
        )
    for column, (ending, picture) in pictures.items():
        row[column] = name = f"{column}/{frame.name}{ending}"
        (folder / column).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(cv2.imencode(ending, picture)[1].tobytes())
    return row


def write_index(rows: Iterable[dict[str, str | float]], folder: Path) -> None:
    """Write the frames.csv for lines from `write_frame`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / INDEX).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
