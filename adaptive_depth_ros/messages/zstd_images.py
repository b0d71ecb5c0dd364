"""image_transport's zstd plugin: an Image's fields, and then its data, compressed."""

import struct
import zlib
from types import SimpleNamespace

import zstandard

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.pictures import check_size
from adaptive_depth_ros.messages.fields import Message

_FIELDS = struct.Struct("<IIBII")
_MOST_BYTES_A_PIXEL = 16
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def _inflate(packed: bytes, most: int) -> bytes:
    if packed.startswith(zstandard.FRAME_HEADER):
        return zstandard.ZstdDecompressor().stream_reader(packed).read(most)
    # Despite its name, the plugin of Jazzy writes gzip.
    return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(packed, most)


def unwrapped(message: Message) -> Message:
    """The Image in a message of this transport. Any other message stays as it is."""
    if getattr(message, "format", "") != "zstd":
        return message
    data = bytes(message.data)
    try:
        height, width, is_bigendian, step, letters = _FIELDS.unpack_from(data)
        check_size(width, height)
        start = _FIELDS.size + letters
        return SimpleNamespace(
            header=message.header,
            height=height,
            width=width,
            is_bigendian=is_bigendian,
            step=step,
            encoding=data[_FIELDS.size : start].decode(),
            data=_inflate(
                data[start:], height * (min(3 * step, _MOST_BYTES_A_PIXEL * width) + 256)
            ),
        )
    except (struct.error, UnicodeDecodeError, zlib.error, zstandard.ZstdError) as error:
        raise DecodeError("the zstd image is damaged") from error
