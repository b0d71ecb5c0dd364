"""Decode JPEG strictly. Most decoders paint over lost data, and depth would follow the paint."""

import re
from contextlib import suppress

import simplejpeg
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError

_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_STRAY_BYTES = re.compile(r"\b\d\d? extraneous|extraneous bytes before marker 0x(?!d[0-79])")
"""Webcams leave some between segments. Many after the pixels mean that decoding went astray."""


def _decode(data: bytes) -> NDArray:
    is_grey = simplejpeg.decode_jpeg_header(data)[2] == "Gray"
    picture = simplejpeg.decode_jpeg(data, "GRAY" if is_grey else "BGR")
    return picture[..., 0] if is_grey else picture


def decode_jpeg(data: bytes) -> NDArray | None:
    """Grey or BGR, as stored; None if it is whole but odd, and needs a lenient decoder."""
    with suppress(ValueError):
        return _decode(data)
    try:
        # Some cameras pad a frame with zeros, or leave its end marker out.
        return _decode(data.rstrip(b"\0").removesuffix(_END).rstrip(b"\0") + b"\0" + _END)
    except ValueError as error:
        is_odd = _STRAY_BYTES.search(str(error)) or not str(error).startswith("Corrupt")
        if is_odd and _END in data[data.rfind(_SCAN) :]:
            return None
        raise DecodeError("the JPEG lost data: it is damaged or cut short") from error
