"""Pictures as arrays: decode, resize and compare them."""

import io
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Floats, Hidden, Pixels
from adaptive_depth_ros.geometry.jpeg import decode_jpeg

Size = tuple[int, int]
MAX_PIXELS = 64_000_000
"""About twice an 8K frame."""
_LEAST_REDUCED_PIXELS = 500_000
_LEAST_CONTRAST = 1.5
_MOST_NOISE = 4.0
_SENSOR_BITS = (10, 12, 14, 16)


def check_size(width: int, height: int) -> None:
    """Refuse an empty picture, or one that would exhaust memory."""
    if not 0 < width * height <= MAX_PIXELS:
        raise DecodeError(f"the picture is {width}x{height}; the limit is 1 to {MAX_PIXELS} pixels")


def thumbnail(image: Pixels) -> Floats:
    """A tiny copy in which sensor noise has averaged out, at a cost that no image size changes."""
    sample = cv2.resize(image, (128, 96), interpolation=cv2.INTER_NEAREST).astype(np.float32)
    return np.asarray(cv2.resize(sample, (16, 12), interpolation=cv2.INTER_AREA), np.float32)


def is_blank(image: Pixels) -> bool:
    """Whether the picture shows nothing but what its lens adds, which darkens towards the rim."""
    small = thumbnail(image).reshape(-1, 3)
    rest = small - np.einsum("ij,jk->ik", _vignettes(), np.einsum("ji,jk->ik", _vignettes(), small))
    return bool(rest.std(0).max() < _LEAST_CONTRAST)


@cache
def _vignettes() -> NDArray:
    """An orthonormal basis of smooth shading that is symmetric about a thumbnail's middle."""
    x, y = np.reshape(np.meshgrid(np.linspace(-1, 1, 16), np.linspace(-1, 1, 12)), (2, -1)) ** 2
    return np.linalg.qr(np.stack([x**a * y**b for a in range(4) for b in range(4 - a)], 1))[0]


def is_unchanged(small: Floats, earlier: Floats | None) -> bool:
    """Whether no part of two thumbnails differs by more than noise."""
    return earlier is not None and bool(abs(small - earlier).max() < _MOST_NOISE)


def decode_picture(data: bytes | NDArray[np.uint8], width: int = 0) -> NDArray:
    """Decode as stored, to OpenCV's channel order, after checking the size that is claimed.

    A JPEG may come reduced to `width`.
    """
    try:
        with Image.open(io.BytesIO(data)) as header:  # type: ignore[arg-type]
            check_size(*header.size)
            # Only some builds of OpenCV read AVIF.
            if header.format == "AVIF":
                return np.asarray(header.convert("RGB"))[..., ::-1]
    except Image.DecompressionBombError as error:
        raise DecodeError(f"the picture is over the limit of {MAX_PIXELS} pixels") from error
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        raise DecodeError(f"{len(data)} bytes are not a JPEG or PNG picture") from error
    picture = decode_jpeg(bytes(data), width) if header.format in ("JPEG", "MPO") else None
    if picture is None:
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if picture is None:
        raise DecodeError(f"the picture of {len(data)} bytes is damaged or cut short")
    return picture


def bits_used(picture: NDArray) -> int:
    """The fewest bits that the sensor of a 16-bit picture can have. Alpha does not count."""
    brightest = int(np.atleast_3d(picture)[..., :3].max())
    return next(bits for bits in _SENSOR_BITS if brightest < 2**bits)


def to_8_bits(picture: NDArray, bits: int = 0) -> Pixels:
    """Keep the upper 8 of the `bits` that 16-bit samples use; by default, of `bits_used`."""
    if picture.dtype.kind != "u" or picture.itemsize > 2:
        raise DecodeError(f"the picture holds {picture.dtype} samples, not 8 or 16 bits of colour")
    if picture.itemsize == 1:
        return picture
    return (picture >> (bits or bits_used(picture)) - 8).astype(np.uint8)


def to_rgb(picture: NDArray) -> Pixels:
    """A grey, BGR or BGRA picture as 8-bit RGB."""
    code = cv2.COLOR_GRAY2RGB if picture.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(to_8_bits(picture), code), np.uint8)


def turned(values: NDArray, turns: int) -> NDArray:
    """A picture or a map, turned clockwise by quarter turns."""
    if not turns % 4:
        return values
    if values.dtype == bool:
        return turned(values.view(np.uint8), turns).view(bool)
    codes = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return cv2.rotate(values, codes[turns % 4 - 1])


def size_of(image: NDArray) -> Size:
    """The width and the height."""
    return image.shape[1], len(image)


def shrink_steps(before: Size, after: Size) -> Iterator[tuple[Size, int]]:
    """The sizes that `shrink` passes through, each with OpenCV's interpolation."""
    # OpenCV halves many times faster than it applies any other ratio.
    while all(n % 2 == 0 and n >= 3 * m for n, m in zip(before, after, strict=True)):
        before = (before[0] // 2, before[1] // 2)
        yield before, cv2.INTER_AREA
    larger = after[0] > before[0] or after[1] > before[1]
    yield after, cv2.INTER_LINEAR if larger else cv2.INTER_AREA


def shrink(image: NDArray, width: int, height: int) -> NDArray:
    """Resize by area, so that the same scene looks the same from any sensor resolution."""
    for size, method in shrink_steps(size_of(image), (width, height)):
        image = cv2.resize(image, size, interpolation=method)
    return image


def reduced_width(size: Size) -> int:
    """A width to which a large picture may be halved without loss to any network or anchor."""
    width, height = size
    while width % 2 == height % 2 == 0 and width * height >= 4 * _LEAST_REDUCED_PIXELS:
        width, height = width // 2, height // 2
    return width


def resize_nearest(values: NDArray, width: int, height: int) -> NDArray:
    """The nearest value for each pixel of another size. Nothing is interpolated."""
    if values.shape[:2] == (height, width):
        return values
    if values.dtype == bool:
        return resize_nearest(values.view(np.uint8), width, height).view(bool)
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def hide(values: Floats, hidden: Hidden | None) -> Floats:
    """Write NaN into a map where a mask over the same view, of any size, is true."""
    if hidden is not None:
        values[resize_nearest(hidden, *values.shape[::-1])] = np.nan
    return values


def regions_of(mask: Hidden) -> NDArray[np.int32]:
    """Each connected region's number, from 1; 0 outside the mask."""
    return np.asarray(cv2.connectedComponents(mask.astype(np.uint8))[1], np.int32)


def grown(mask: Hidden, rows: int, columns: int) -> Hidden:
    """True within a window of this size around any true value."""
    return cv2.dilate(mask.astype(np.uint8), np.ones((rows, columns), np.uint8)) > 0


def resized(values: Floats, shape: tuple[int, ...]) -> Floats:
    """A smooth map at (rows, columns)."""
    return (
        values if values.shape == shape else np.asarray(cv2.resize(values, shape[::-1]), np.float32)
    )


def values_at(values: Floats, places: Floats) -> Floats:
    """Bilinear samples, (N,), of a map at (N, 2) shares of the width and height."""
    x, y = (places * values.shape[::-1] - 0.5).T[:, None].astype(np.float32)
    samples = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(samples[0], np.float32)


def median(values: NDArray) -> float:
    """The upper median of a flat array, without the overhead of numpy's."""
    return float(np.partition(values, middle := len(values) // 2)[middle])
