"""Pinhole geometry. Pixel (0, 0) is the centre of the top left pixel, as in ROS and OpenCV."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import CalibrationError

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Hidden = NDArray[np.bool_]

INTRINSICS_HINT = (
    "give a camera_calibration YAML file (--calibration FILE, or calibration:=FILE) "
    "or the horizontal field of view (--hfov DEGREES, or hfov:=DEGREES)"
)
HALF_HINT = "if it is a side-by-side stereo picture, choose an eye with --half left, or half:=left"
FISHEYE_MODELS = ("equidistant", "fisheye")
_COEFFICIENT_COUNTS = {
    "plumb_bob": (4, 5, 8),
    "rational_polynomial": (5, 8, 12, 14),
    **dict.fromkeys(FISHEYE_MODELS, (4,)),
}
_FOV_RANGE_DEG = (1.0, 170.0)


@dataclass(frozen=True)
class Camera:
    """The intrinsics of an image of `width` by `height` pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    centre_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The lens in its images' frame, which for a stereo pair may be the other camera's."""

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise CalibrationError(f"unusable intrinsics: {problem}; {INTRINSICS_HINT}")

    def _problem(self) -> str:
        for name in ("width", "height", "fx", "fy"):
            if not 0 < getattr(self, name) < math.inf:
                return f"{name} is {getattr(self, name)}"
        if not all(map(math.isfinite, (self.cx, self.cy, *self.distortion))):
            return f"cx is {self.cx}, cy is {self.cy} and D is {list(self.distortion)}"
        for focal, size in ((self.fx, self.width), (self.fy, self.height)):
            fov = math.degrees(2 * math.atan(size / 2 / focal))
            if not _FOV_RANGE_DEG[0] <= fov <= _FOV_RANGE_DEG[1]:
                return f"a focal length of {focal:g} over {size} pixels spans {fov:.1f} degrees"
        counts = _COEFFICIENT_COUNTS.get(self.distortion_model, ())
        if any(self.distortion) and len(self.distortion) not in counts:
            return f"lens model {self.distortion_model!r} with {len(self.distortion)} coefficients"
        return ""

    @classmethod
    def from_hfov(cls, width: int, height: int, hfov_deg: float) -> Camera:
        """A centred camera with square pixels and the given horizontal field of view."""
        if not 0 < hfov_deg < 180:
            raise CalibrationError(f"hfov is {hfov_deg}; give degrees between 0 and 180")
        focal = width / 2 / math.tan(math.radians(hfov_deg) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.width, self.height

    @property
    def matrix(self) -> NDArray[np.float64]:
        """K, (3, 3)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    @property
    def focal(self) -> float:
        """The focal length in pixels of the same area."""
        return math.sqrt(self.fx * self.fy)

    @property
    def aspect(self) -> float:
        """The view's width over its height, which is the image's only if pixels are square."""
        return (self.width / self.fx) / (self.height / self.fy)

    @property
    def distorted(self) -> bool:
        """Whether images need rectifying. A fisheye lens does, even with zero coefficients."""
        return any(self.distortion) or self.distortion_model in FISHEYE_MODELS

    def pinhole(self) -> Camera:
        """The camera of the rectified image."""
        return replace(self, distortion=(), distortion_model="plumb_bob")

    def rectify(self, picture: NDArray, interpolation: int = cv2.INTER_LINEAR) -> NDArray:
        """The picture as `pinhole()` would have seen it."""
        if not self.distorted:
            return picture
        x, y = self.sources
        return cv2.remap(picture, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)

    @property
    def sources(self) -> tuple[Floats, Floats]:
        """The x and y that each rectified pixel comes from."""
        return _rectification(self)[:2]

    @property
    def unseen(self) -> Hidden | None:
        """Where a rectified picture shows nothing that the lens saw; None for a pinhole."""
        return _rectification(self)[2] if self.distorted else None

    def resized(self, width: int, height: int) -> Camera:
        """The same view at another size."""
        if (width, height) == (self.width, self.height):
            return self
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(
            self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy
        )

    def fitted(self, width: int, height: int) -> Camera:
        """This calibration for an image that may be a scaled, but not a cropped, view."""
        if abs(math.log(width / height * self.height / self.width)) > 0.02:
            is_pair = (width, height) == (2 * self.width, self.height)
            raise CalibrationError(
                f"the calibration is for {self.width}x{self.height} but the image is "
                f"{width}x{height}, another shape; {HALF_HINT if is_pair else INTRINSICS_HINT}"
            )
        return self.resized(width, height)

    def cropped(self, left: int, top: int, width: int, height: int) -> Camera:
        """The camera of a window of the image."""
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def turned(self, turns: int) -> Camera:
        """The camera of a rectified image that is turned clockwise by quarter turns."""
        if not turns % 4:
            return self
        left, (x, y, z) = self.height - 1 - self.cy, self.centre_m
        once = Camera(self.height, self.width, self.fy, self.fx, left, self.cx, centre_m=(-y, x, z))
        return once.turned(turns - 1)

    def rays(self) -> Floats:
        """x/z and y/z of every pixel, (2, height, width)."""
        x = (np.arange(self.width, dtype=np.float32) - self.cx) / self.fx
        y = (np.arange(self.height, dtype=np.float32) - self.cy) / self.fy
        return np.stack(np.meshgrid(x, y)).astype(np.float32, copy=False)

    def places(self, pixels: NDArray) -> Floats:
        """(N, 2) pixels as shares of the width and height, which are the same at any size."""
        return ((pixels + 0.5) / (self.width, self.height)).astype(np.float32)

    def unproject(self, depth_m: Floats) -> Floats:
        """The point of every pixel, (height, width, 3)."""
        x, y = self.rays()
        with np.errstate(invalid="ignore"):
            return np.stack([x * depth_m, y * depth_m, depth_m], axis=-1)

    def project(self, points_m: Floats) -> Floats:
        """The depth image of (N, 3) optical-frame points: the nearest per pixel, else NaN."""
        x, y, z = points_m[np.isfinite(points_m).all(axis=1) & (points_m[:, 2] > 1e-3)].T
        u, v = np.rint(x / z * self.fx + self.cx), np.rint(y / z * self.fy + self.cy)
        seen = (u >= 0) & (u < self.width) & (v >= 0) & (v < self.height)
        depth_m = np.full((self.height, self.width), np.nan, np.float32)
        np.fmin.at(depth_m, (v[seen].astype(int), u[seen].astype(int)), z[seen])
        return depth_m


@lru_cache(maxsize=8)
def _rectification(camera: Camera) -> tuple[Floats, Floats, Hidden]:
    """`Camera.sources`, and where the lens saw nothing."""
    fisheye = camera.distortion_model in FISHEYE_MODELS
    build = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    coefficients = np.array(camera.distortion) if any(camera.distortion) else np.zeros(4)
    size = (camera.width, camera.height)
    maps = build(camera.matrix, coefficients, np.eye(3), camera.matrix, size, cv2.CV_32FC1)
    x, y = (np.asarray(table, np.float32) for table in maps)
    unseen = (x < -0.5) | (x > camera.width - 0.5) | (y < -0.5) | (y > camera.height - 0.5)
    return x, y, unseen | _folded(x, y, camera)


def _folded(x: Floats, y: Floats, camera: Camera) -> Hidden:
    """Past the radius at which a lens model turns back, the maps show the picture a second time."""
    if min(x.shape) < 2:
        return np.zeros(x.shape, bool)
    (x_down, x_across), (y_down, y_across) = np.gradient(x), np.gradient(y)
    unfolded = np.asarray(x_across * y_down > x_down * y_across, np.uint8)
    regions = cv2.connectedComponents(unfolded, connectivity=4)[1]
    row, column = np.clip((camera.cy, camera.cx), 0, np.subtract(x.shape, 1)).astype(int)
    return np.asarray((regions != regions[row, column]) | (unfolded == 0))
