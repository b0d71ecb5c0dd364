"""Depth images: 32FC1, 16UC1 and mono16, raw or as compressedDepth in PNG or RVL."""

import struct

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import check_size, decode_picture
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.images import encoding_of, is_compressed, samples
from adaptive_depth_ros.messages.zstd_images import unwrapped

DEPTH_ENCODINGS = {"32fc1": "f4", "16uc1": "u2", "mono16": "u2"}
_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")


def _rvl_numbers(data: bytes) -> NDArray[np.int64]:
    """Nibbles run from the top of each 32-bit word: three bits of value, and one for "more"."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    nibbles = (
        (words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32) & 15).ravel().astype(np.int64)
    )
    ends = np.flatnonzero(nibbles < 8)
    starts = np.concatenate([[0], ends[:-1] + 1])
    place = np.arange(ends[-1] + 1) - np.repeat(starts, ends - starts + 1)
    return np.add.reduceat((nibbles[: len(place)] & 7) << 3 * place.clip(max=15), starts)


def decode_rvl(data: bytes) -> NDArray[np.uint16]:
    """Wilson's RVL: runs of zeros alternate with runs of zigzag-coded differences."""
    try:
        width, height = _RVL_SIZE.unpack_from(data)
        check_size(width, height)
        numbers = _rvl_numbers(data[_RVL_SIZE.size :])
        is_delta, filled = np.zeros(len(numbers), bool), np.zeros(width * height, bool)
        read = written = 0
        while written < len(filled):
            zeros, others = numbers[read : read + 2].tolist()
            read, written = read + 2 + others, written + zeros + others
            is_delta[read - others : read] = filled[written - others : written] = True
        codes = np.zeros(len(filled), np.uint16)
        codes[filled] = np.cumsum((numbers[is_delta] >> 1) ^ -(numbers[is_delta] & 1))
    except (struct.error, ValueError, IndexError) as error:
        raise DecodeError(
            f"the RVL depth image of {len(data)} bytes is damaged or cut short"
        ) from error
    return codes.reshape(height, width)


def _decompress(message: Message) -> NDArray:
    data = bytes(message.data)
    if "compressedDepth" not in message.format or data.startswith(b"\x89PNG"):
        codes = decode_picture(data)
    elif "rvl" in message.format:
        codes = decode_rvl(data[_HEADER.size :])
    else:
        codes = decode_picture(data[_HEADER.size :])
    if codes.dtype != np.uint16 or codes.ndim != 2:
        raise DecodeError(
            f"{message.format!r} holds 8-bit or colour samples, which are not metric depth"
        )
    if encoding_of(message) != "32fc1":
        return codes
    _, scale, offset = _HEADER.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(codes > 0, scale / (codes.astype(np.float32) - offset), np.float32(0))


def decode_depth(message: Message, *, sky: bool = False) -> Floats:
    """Metres, with NaN wherever the sensor measured nothing. With `sky`, +Inf stays."""
    if is_compressed(message := unwrapped(message)):
        values = _decompress(message)
    elif encoding_of(message) in DEPTH_ENCODINGS:
        values = samples(message, DEPTH_ENCODINGS[encoding_of(message)])[..., 0]
    else:
        raise DecodeError(
            f"encoding {message.encoding!r} is not metric depth; use 32FC1, 16UC1 or mono16"
        )
    depth_m = values
    if values.dtype == np.uint16:
        # Some sensors mark a hole with the largest code, and not with 0.
        depth_m = values / np.float32(1000) * (values < 2**16 - 1)
    return np.where((depth_m > 0) & ((depth_m < np.inf) | sky), depth_m, np.float32(np.nan))


def to_millimetres(depth_m: Floats) -> NDArray[np.uint16]:
    """REP 118's raw form: 0 where invalid or beyond 65.535 m."""
    millimetres = np.rint(depth_m * 1000)
    return np.where((millimetres > 0) & (millimetres < 2**16), millimetres, 0).astype(np.uint16)
