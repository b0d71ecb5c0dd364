"""Read a Livox CustomMsg as one array. A general decoder makes an object of every point."""

import struct
from types import SimpleNamespace

import numpy as np

from adaptive_depth_ros.messages.fields import Message

_LITTLE_ENDIAN_CDR = b"\0\1"
_HEADER, _COUNTS = struct.Struct("<iII"), struct.Struct("<8xI4xI")
_POINT = np.dtype([("offset_time", "<u4"), ("x", "<f4"), ("y", "<f4"), ("z", "<f4")])


def decode_livox(data: bytes, *, ros1: bool) -> Message | None:
    """Its header and points; None unless it has the driver's layout."""
    # ROS 1 starts with a sequence number. CDR starts with its byte order, and aligns every field.
    try:
        seconds, nanoseconds, letters = _HEADER.unpack_from(data, 4)
        end = _HEADER.size + letters
        start = 4 + (end if ros1 else -(-end // 8) * 8)
        point_num, length = _COUNTS.unpack_from(data, start)
    except struct.error:
        return None
    start, stride = start + _COUNTS.size, 19 if ros1 else 20
    is_whole = point_num == length > 0 and -1 <= len(data) - start - length * stride < 4
    if not (is_whole and (ros1 or data[:2] == _LITTLE_ENDIAN_CDR)):
        return None
    stamp = SimpleNamespace(sec=seconds, nanosec=nanoseconds)
    frame_id = bytes(data[4 + _HEADER.size : 4 + end]).rstrip(b"\0").decode(errors="replace")
    points = np.ndarray(length, _POINT, data, start, (stride,))
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp, frame_id=frame_id), points=points)
