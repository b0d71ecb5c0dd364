"""EXIF orientation: turn a picture upright, and with it what was measured of it."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from adaptive_depth_ros.errors import FrameError

Lens = tuple[float, float, float, float]
"""fx, fy, cx and cy."""
_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
"""Whether to swap rows and columns, then to reverse x, and to reverse y."""
_SAME_LENS = 0.02
"""As a share of the focal length."""


def exif_orientation(data: bytes) -> int | None:
    """A picture file's orientation, from 1 (stored upright) to 8; None if it does not say."""
    # Pillow meets broken EXIF data with many errors. Viewers show such a picture as it is stored.
    with suppress(Exception), Image.open(io.BytesIO(data)) as header:
        if header.format == "PNG" and b"eXIf" in data:
            header.load()
        # `getexif` would decode every PNG, and would believe XMP data too.
        (exif := Image.Exif()).load(header.info.get("exif", b""))
        value = getattr(header, "tag_v2", exif).get(ExifTags.Base.Orientation)
        return value if value in _STEPS else None
    return None


def turned(picture: NDArray, orientation: int) -> NDArray:
    """A picture that is stored in this orientation, upright."""
    swap, reverse_x, reverse_y = _STEPS[orientation]
    picture = picture.swapaxes(0, 1) if swap else picture
    return np.ascontiguousarray(picture[:: -1 if reverse_y else 1, :: -1 if reverse_x else 1])


@dataclass(frozen=True)
class View:
    """An upright image. What was measured of it may refer to it, or to the stored picture."""

    path: Path
    width: int
    height: int
    orientation: int

    def _is_as_stored(self, upright_misfit: float, stored_misfit: float, what: str) -> bool:
        if max(upright_misfit, stored_misfit) <= 2 * min(upright_misfit, stored_misfit):
            raise FrameError(
                f"EXIF orientation {self.orientation} turns {self.path}, and its {what} could be "
                "of the stored or of the upright picture; save the image that way up, with no tag"
            )
        return stored_misfit < upright_misfit

    def upright_lens(self, lens: Lens) -> Lens:
        """Of the two readings of `lens`, the one whose principal point is more central."""
        swap, reverse_x, reverse_y = _STEPS[self.orientation]
        right, bottom = self.width - 1, self.height - 1
        fx, fy, cx, cy = (lens[1], lens[0], lens[3], lens[2]) if swap else lens
        other = fx, fy, right - cx if reverse_x else cx, bottom - cy if reverse_y else cy
        if self.orientation == 1 or math.dist(lens, other) <= _SAME_LENS * fx:
            return lens
        upright, stored = (math.dist(one[2:], (right / 2, bottom / 2)) for one in (lens, other))
        return other if self._is_as_stored(upright, stored, "intrinsics") else lens

    def upright_map(self, values: NDArray) -> NDArray:
        """Of the two readings of a map over this view, the one that has its shape."""
        if self.orientation == 1:
            return values
        other, aspect = turned(values, self.orientation), self.width / self.height
        upright, stored = (abs(math.log(m.shape[1] / m.shape[0] / aspect)) for m in (values, other))
        return other if self._is_as_stored(upright, stored, "depth or sky") else values
