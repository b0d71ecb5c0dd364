"""sensor_msgs Image and CompressedImage."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import check_size, decode_picture, to_8_bits, to_rgb
from adaptive_depth_ros.messages.camera_info import camera_from_info
from adaptive_depth_ros.messages.fields import Fields, Message, rows_of, stamp_ns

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
    "8uc1": ("u1", *_FAMILIES["mono"]),
    "8uc3": ("u1", *_FAMILIES["bgr"]),
}
_ENCODING_OF = {("float32", ()): "32FC1", ("uint16", ()): "16UC1", ("uint8", (3,)): "rgb8"}


def is_compressed(message: Message) -> bool:
    """Whether this is a CompressedImage."""
    return hasattr(message, "format")


def encoding_of(message: Message) -> str:
    """The pixel encoding, in lower case. A compressed image's is that before compression."""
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


def decode_colour(message: Message) -> Pixels:
    """Any camera image as (H, W, 3) RGB."""
    encoding = encoding_of(message)
    if is_compressed(message):
        picture = decode_picture(np.frombuffer(message.data, np.uint8))
        if picture.ndim > 2 or encoding.rstrip("168") not in _BAYER:
            return to_rgb(picture)
        conversion: int | None = _BAYER[encoding.rstrip("168")]
    elif encoding in COLOUR_ENCODINGS:
        sample_type, channels, conversion = COLOUR_ENCODINGS[encoding]
        rows = message.height * 3 // 2 if encoding in _PLANAR else message.height
        picture = samples(message, sample_type, channels, rows)
    else:
        raise DecodeError(
            f"encoding {message.encoding!r} is not one of: {', '.join(COLOUR_ENCODINGS)}"
        )
    try:
        picture = to_8_bits(picture)
        return (
            picture
            if conversion is None
            else np.asarray(cv2.cvtColor(picture, conversion), np.uint8)
        )
    except cv2.error as error:
        raise DecodeError(
            f"{encoding} cannot have the size {picture.shape[1]}x{picture.shape[0]}"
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


def frame_from_messages(message: Message, info: Message | None, lens: LensSource) -> Frame:
    """Decode an image message, live or recorded, and give it its camera."""
    image = decode_colour(message)
    height, width = image.shape[:2]
    recorded = (
        None
        if info is None
        else partial(camera_from_info, info, width, height, rectified=lens.rectified)
    )
    camera = lens.camera(width, height, recorded)
    at_ns, sent = stamp_ns(message), message.header.frame_id
    return Frame(str(at_ns), image, camera, at_ns, lens.frame_id or sent, sent_frame_id=sent)
