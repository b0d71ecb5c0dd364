"""JPEG and PNG bytes to arrays, and checks that any picture must pass."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Floats, Pixels

MAX_PIXELS = 64_000_000
"""About twice an 8K frame."""
_LEAST_CONTRAST = 1.5
_MOST_NOISE = 4.0


def check_size(width: int, height: int) -> None:
    """Refuse an empty picture, or one that would exhaust memory."""
    if not 0 < width * height <= MAX_PIXELS:
        raise DecodeError(f"the picture is {width}x{height}; the limit is 1 to {MAX_PIXELS} pixels")


def thumbnail(image: Pixels) -> Floats:
    """A tiny copy in which sensor noise has averaged out, at a cost that no image size changes."""
    sample = cv2.resize(image, (128, 96), interpolation=cv2.INTER_NEAREST).astype(np.float32)
    return np.asarray(cv2.resize(sample, (16, 12), interpolation=cv2.INTER_AREA), np.float32)


def is_blank(image: Pixels) -> bool:
    """Whether the picture shows nothing, as from a covered lens."""
    return bool(cv2.meanStdDev(thumbnail(image))[1].max() < _LEAST_CONTRAST)


def is_unchanged(glance: Floats, earlier: Floats | None) -> bool:
    """Whether no part of two thumbnails differs by more than noise."""
    return earlier is not None and bool(abs(glance - earlier).max() < _MOST_NOISE)


def decode_picture(data: bytes | NDArray[np.uint8], flags: int = cv2.IMREAD_UNCHANGED) -> NDArray:
    """Decode to OpenCV's channel order, after checking the size that the header claims."""
    try:
        with Image.open(io.BytesIO(data)) as header:  # type: ignore[arg-type]
            check_size(*header.size)
    except Image.DecompressionBombError as error:
        raise DecodeError(f"the picture is over the limit of {MAX_PIXELS} pixels") from error
    except (OSError, ValueError) as error:
        raise DecodeError(f"{len(data)} bytes are not a JPEG or PNG picture") from error
    picture = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if picture is None:
        raise DecodeError(f"the picture of {len(data)} bytes is damaged or cut short")
    return picture


def to_8_bits(picture: NDArray) -> Pixels:
    """Keep the upper byte of 16-bit samples."""
    if picture.dtype.kind != "u" or picture.itemsize > 2:
        raise DecodeError(f"the picture holds {picture.dtype} samples, not 8 or 16 bits of colour")
    return (picture >> 8).astype(np.uint8) if picture.itemsize == 2 else picture


def to_rgb(picture: NDArray) -> Pixels:
    """A grey, BGR or BGRA picture as 8-bit RGB."""
    code = cv2.COLOR_GRAY2RGB if picture.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(to_8_bits(picture), code), np.uint8)
