"""The part of a camera's picture that shows the robot itself."""

import re
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError, SettingsError
from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden
from adaptive_depth_ros.geometry.pictures import decode_picture, resize_nearest, to_8_bits, to_rgb

_POLYGONS = re.compile(r"[-+\d.,;\s()\[\]]+")
_SUBPIXEL_BITS = 4


def _read_picture(path: Path) -> NDArray[np.uint8]:
    try:
        picture = decode_picture(path.read_bytes())
    except (OSError, DecodeError) as error:
        raise SettingsError(f"cannot read the mask {path}: {error}") from error
    if picture.shape[2:] == (4,) and to_8_bits(picture[..., 3]).min() < 128:
        raise SettingsError(
            f"the mask {path} is partly transparent; paint it black to hide and white to keep"
        )
    return (to_rgb(picture).max(2) < 128).astype(np.uint8)


def _read_polygon(text: str) -> Floats:
    try:
        corners = np.array(re.findall(r"[-+\d.]+", text), np.float32).reshape(-1, 2)
    except ValueError:
        corners = np.empty((0, 2), np.float32)
    if len(corners) < 3 or abs(corners).max() > 1e5:
        raise SettingsError(f"the mask has {text!r}; a polygon is three or more corners as 'x,y'")
    return corners


class Mask:
    """A PNG file in which black hides, or polygons 'x,y x,y x,y; ...', over the camera's image.

    Corners are pixels, or shares of the width and height if none is above 1.
    """

    def __init__(self, text: str) -> None:
        self._text, self._picture, self._polygons = text, None, []
        if _POLYGONS.fullmatch(text):
            self._polygons = [_read_polygon(part) for part in text.split(";") if part.strip()]
        else:
            self._picture = _read_picture(Path(text).expanduser())
        self.hidden = lru_cache(4)(self._hidden)
        """For a camera, (height, width) over its rectified view: true where hidden."""

    def _hidden(self, camera: Camera) -> Hidden:
        size = (camera.width, camera.height)
        drawn = np.zeros(size[::-1], np.uint8)
        if self._picture is not None:
            height, width = self._picture.shape
            if abs(width / height * size[1] / size[0] - 1) > 0.02:
                raise SettingsError(
                    f"the mask {self._text} is {width}x{height} but the image is "
                    f"{size[0]}x{size[1]}, another shape"
                )
            drawn[:] = resize_nearest(self._picture, *size)
        for corners in self._polygons:
            pixels = corners * size - 0.5 if corners.max() <= 1 else corners
            fixed = np.rint(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(drawn, [fixed], (1,), shift=_SUBPIXEL_BITS)
        if drawn.all() or not drawn.any():
            amount = "all" if drawn.all() else "none"
            raise SettingsError(
                f"the mask {self._text} hides {amount} of a {size[0]}x{size[1]} image"
            )
        return camera.rectify(drawn, cv2.INTER_NEAREST) > 0


def read_mask(text: str) -> Mask | None:
    """The mask that a setting gives, if it gives one."""
    return Mask(text) if text else None
