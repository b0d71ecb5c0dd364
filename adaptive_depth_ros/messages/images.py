"""sensor_msgs Image and CompressedImage."""

import re

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import (
    Size,
    bits_used,
    check_size,
    decode_picture,
    to_8_bits,
)
from adaptive_depth_ros.messages.fields import Fields, Message, rows_of
from adaptive_depth_ros.messages.zstd_images import unwrapped

# OpenCV names a Bayer pattern by its second row, ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, code) for name, code in _BAYER.items()},
}
_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
# Encoding: sample type, channels, conversion to RGB.
COLOUR_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{8 * n}": (f"u{n}", *layout) for name, layout in _FAMILIES.items() for n in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **{name: ("u1", 1, code) for name, code in _PLANAR.items()},
    "nv24": ("u1", 3, None),
    "8uc1": ("u1", *_FAMILIES["mono"]),
    "8uc3": ("u1", *_FAMILIES["bgr"]),
}
_JPEG = re.compile(rb"\xff\xd8(?=\xff).*?\xff\xdb(\x00\x43|\x00\x84)[\x00\x01]", re.DOTALL)
"""The start marker and a quantisation table, which no picture's pixels spell."""
_JPEG_HEADER_BYTES = 2**16
_RGB_FROM_YUV = np.array(
    [[1.164, 0, 1.596, -222.9], [1.164, -0.392, -0.813, 135.6], [1.164, 2.017, 0, -276.8]]
)
"""BT.601 in video range, as OpenCV takes the other YUV encodings to be."""
_ENCODING_OF = {("float32", ()): "32FC1", ("uint16", ()): "16UC1", ("uint8", (3,)): "rgb8"}


def is_compressed(message: Message) -> bool:
    """Whether this is a CompressedImage."""
    return hasattr(message, "format")


def encoding_of(message: Message) -> str:
    """The pixel encoding, in lower case. A compressed image's is that before compression."""
    message = unwrapped(message)
    return (
        str(message.format.partition(";")[0] if is_compressed(message) else message.encoding)
        .strip()
        .lower()
    )


def samples(message: Message, sample_type: str, channels: int = 1, rows: int = 0) -> NDArray:
    """A raw image's samples in native byte order, (rows, width, channels)."""
    check_size(message.width, message.height)
    dtype = np.dtype(sample_type).newbyteorder(">" if message.is_bigendian else "<")
    data = rows_of(
        message, rows or message.height, message.step, message.width * channels * dtype.itemsize
    )
    return data.view(dtype).reshape(len(data), -1, channels).astype(sample_type, copy=False)


def _from_nv24(message: Message) -> NDArray:
    """A plane of Y, then one of U and V. Drivers differ on whether `step` spans both."""
    check_size(width := message.width, height := message.height)
    stride = message.step // 3 if message.step >= 3 * width else message.step
    planes = rows_of(message, 3 * height, stride, max(stride, width))
    chroma = planes[height:].reshape(height, -1)[:, : 2 * width].reshape(height, width, 2)
    return cv2.transform(np.dstack([planes[:height, :width], chroma]), _RGB_FROM_YUV)


def jpeg_size(message: Message) -> Size | None:
    """The size of a compressed colour JPEG, which can be decoded reduced; otherwise None."""
    if not is_compressed(message) or message.format.lower().startswith(("bayer", "zstd")):
        return None
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(message.data)
    except ValueError:
        return None
    return width, height


def _stored(message: Message, width: int) -> tuple[NDArray, int | None]:
    """The samples, and their conversion to RGB."""
    encoding, data = encoding_of(message), np.frombuffer(message.data, np.uint8)
    # A driver that passes MJPEG through may keep the name of the raw encoding.
    if is_compressed(message) or _JPEG.match(data.data, 0, _JPEG_HEADER_BYTES):
        picture = decode_picture(data, width)
        grey = _BAYER.get(encoding.rstrip("168"), cv2.COLOR_GRAY2RGB)
        return picture, cv2.COLOR_BGR2RGB if picture.ndim > 2 else grey
    if encoding == "nv24":
        return _from_nv24(message), None
    if encoding not in COLOUR_ENCODINGS:
        raise DecodeError(
            f"encoding {message.encoding!r} is not one of: {', '.join(COLOUR_ENCODINGS)}"
        )
    sample_type, channels, conversion = COLOUR_ENCODINGS[encoding]
    rows = message.height * 3 // 2 if encoding in _PLANAR else message.height
    return samples(message, sample_type, channels, rows), conversion


class ColourDecoder:
    """Decodes one camera's images. A dark frame keeps the bits that a brighter one has shown."""

    def __init__(self) -> None:
        self._bits = 0

    def __call__(self, message: Message, width: int = 0) -> Pixels:
        """Any image but a video packet, as (H, W, 3) RGB. A JPEG may come reduced to `width`."""
        picture, conversion = _stored(message := unwrapped(message), width)
        if picture.dtype == np.uint16:
            self._bits = max(self._bits, bits_used(picture))
        picture = to_8_bits(picture, self._bits)
        if conversion is None:
            return picture
        try:
            return np.asarray(cv2.cvtColor(picture, conversion), np.uint8)
        except cv2.error as error:
            raise DecodeError(
                f"{encoding_of(message)} cannot have the size {picture.shape[1]}x{picture.shape[0]}"
            ) from error


def image_fields(array: NDArray) -> Fields:
    """An Image of float32 (32FC1), uint16 (16UC1) or RGB (rgb8) samples."""
    data = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
    return {
        "height": array.shape[0],
        "width": array.shape[1],
        "encoding": _ENCODING_OF[array.dtype.name, array.shape[2:]],
        "is_bigendian": 0,
        "step": data.shape[1],
        "data": data.ravel(),
    }
