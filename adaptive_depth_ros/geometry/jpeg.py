"""Decode JPEG strictly. Most decoders paint over lost data, and depth would follow the paint."""

import re
from contextlib import suppress

import simplejpeg
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError

_TABLES, _SCAN, _END = b"\xff\xc4", b"\xff\xda", b"\xff\xd9"
_USUAL_CODE_LENGTHS = bytes([0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])
"""Of the Huffman table for luminance AC in ITU-T T.81, Annex K, which cameras use."""
_LOST = "the JPEG lost data: it is damaged or cut short"
_STRAY_BYTES = re.compile(r"\b\d\d? extraneous|extraneous bytes before marker 0x(?!d[0-79])")
"""Webcams leave some between segments. Many after the pixels mean that decoding went astray."""


def _decode(data: bytes, width: int) -> NDArray:
    is_grey = simplejpeg.decode_jpeg_header(data)[2] == "Gray"
    picture = simplejpeg.decode_jpeg(
        data, "GRAY" if is_grey else "BGR", min_width=width, min_height=int(width > 0)
    )
    return picture[..., 0] if is_grey else picture


def _has_blanked_stretch(data: bytes) -> bool:
    """Whether a lost packet left zeros among the pixels. The usual tables code no picture so."""
    start, tables = 2, b""
    while (marker := data[start : start + 2]).startswith(b"\xff") and marker != _SCAN:
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        start, tables = end, tables + data[start:end] * (marker == _TABLES)
    if marker != _SCAN or (tables and _USUAL_CODE_LENGTHS not in tables):
        return False
    return bytes(32) in data[start : data.find(_END, start)].rstrip(b"\0")


def decode_jpeg(data: bytes, width: int = 0) -> NDArray | None:
    """Grey or BGR, as stored; None if it is whole but odd, and needs a lenient decoder.

    A `width` that is a half, a quarter or an eighth of its own takes less time.
    """
    if _has_blanked_stretch(data):
        raise DecodeError(_LOST)
    with suppress(ValueError):
        return _decode(data, width)
    # Some cameras pad a frame with zeros, or leave its end marker out. The first zero may be data.
    end = len(data.rstrip(b"\0").removesuffix(_END).rstrip(b"\0"))
    try:
        return _decode(data[: end + data.startswith(b"\0", end)] + _END, width)
    except ValueError as error:
        is_odd = _STRAY_BYTES.search(str(error)) or not str(error).startswith("Corrupt")
        if is_odd and _END in data[data.rfind(_SCAN) :]:
            return None
        raise DecodeError(_LOST) from error
