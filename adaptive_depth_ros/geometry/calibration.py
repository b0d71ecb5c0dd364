"""Where an image's intrinsics come from: CameraInfo, a calibration file or a field of view."""

import difflib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import yaml

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import CalibrationError
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT, Camera, Pixels
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.settings import CameraSettings

_LENS_KEYS = ("distortion_model", "distortion_coefficients")
_MATRIX_KEYS = ("camera_matrix", "projection_matrix")
_OTHER_KEYS = (
    "image_width",
    "image_height",
    "camera_name",
    "rectification_matrix",
    "binning_x",
    "binning_y",
    "roi",
)
_FAR_OFF_CENTRE = 1.18
"""A lens is mounted within a few percent of its sensor's middle."""
_USUAL_SIZES = np.array(
    [
        *((width, width * 3 / 4) for width in (320, 640, 800, 1024, 1280, 1600)),
        *((width, width * 9 / 16) for width in (640, 848, 1280, 1920, 3840)),
    ]
)
_MOST_PIXEL_ASPECT = 1.05


def check_resolution(camera: Camera) -> None:
    """Refuse intrinsics that were made for a picture of another size.

    Their principal point is the middle of that picture: off by the same factor along both axes,
    or half of a usual size of another shape. A crop's is off along one, or by unrelated amounts.
    """
    width, height = 2 * camera.cx, 2 * camera.cy
    factors = (width / camera.width, height / camera.height)
    if min(factors) <= 0 or (min(factors) < _FAR_OFF_CENTRE and max(factors) > 1 / _FAR_OFF_CENTRE):
        return
    is_usual = (abs((width, height) / _USUAL_SIZES - 1).max(1) < 0.05).any()
    if is_usual or max(factors) / min(factors) < 1.1:
        raise CalibrationError(
            f"K fits a picture of about {2 * math.ceil(camera.cx)}x{2 * math.ceil(camera.cy)} by "
            f"its principal point, but is given for {camera.width}x{camera.height}, so all depth "
            f"would be wrong; {INTRINSICS_HINT}. If the images really are an off-centre crop, give "
            "--cropped, or cropped:=true"
        )


def calibrated_camera(
    size: tuple[int, int],
    k: Sequence[float],
    p: Sequence[float],
    lens: tuple[Sequence[float], str],
    *,
    rectified: bool,
    cropped: bool = False,
) -> Camera:
    """The camera of raw images (K and the `lens` distortion and model) or of rectified ones (P).

    Drivers are known to fill only one of the two, so each stands in for the other.
    """
    candidates = [(k[0], k[4], k[2], k[5]), (p[0], p[5], p[2], p[6])]
    has_k, has_p = (bool(np.isfinite(m).all() and m[0] > 0 and m[1] > 0) for m in candidates)
    use_p = has_p and (rectified or not has_k)
    fx, fy, cx, cy = map(float, candidates[use_p])
    coefficients, model = ((), "") if rectified or use_p else lens
    # The RealSense Viewer has its own names for the usual model.
    model = "plumb_bob" if not model or model.endswith("Brown Conrady") else model
    centre_m = np.zeros(3)
    if has_p and np.isfinite(projection := np.reshape(p, (3, 4))).all() and projection[:, 3].any():
        # P = K [I | -centre].
        centre_m = -np.linalg.lstsq(projection[:, :3], projection[:, 3], rcond=None)[0]
    x, y, z = centre_m.tolist()
    camera = Camera(*size, fx, fy, cx, cy, tuple(map(float, coefficients)), model, (x, y, z))
    if not cropped:
        check_resolution(camera)
    return camera


def _check_keys(keys: Collection[str]) -> None:
    """A key that is not understood may hold the distortion, which would then pass for none."""
    missing = [key for key in (*_LENS_KEYS, *_MATRIX_KEYS) if key not in keys]
    unknown = sorted(set(keys) - {*_LENS_KEYS, *_MATRIX_KEYS, *_OTHER_KEYS})
    for key in unknown:
        if meant := difflib.get_close_matches(key.lower(), missing, 1, 0.7):
            raise ValueError(f"unknown key {key!r}; did you mean {meant[0]!r}?")
    if set(_MATRIX_KEYS) <= set(missing):
        raise KeyError(_MATRIX_KEYS[0])
    if _LENS_KEYS[1] in missing and (unknown or _LENS_KEYS[0] in keys):
        raise ValueError(
            f"it has {(unknown or _LENS_KEYS)[0]!r} but no {_LENS_KEYS[1]!r}; "
            "for a lens without distortion, give [0, 0, 0, 0, 0]"
        )


def read_calibration(path: Path, *, rectified: bool = False, cropped: bool = False) -> Camera:
    """Read a YAML file as camera_calibration writes it. `cropped` skips `check_resolution`."""

    def numbers(key: str, count: int) -> list[float]:
        entry = content.get(key, [0] * count)
        values = np.ravel(entry["data"] if isinstance(entry, dict) else entry).astype(float)
        if count and len(values) != count:
            raise ValueError(f"{key} has {len(values)} numbers, not {count}")
        return list(values)

    try:
        content = yaml.safe_load(path.read_bytes())
        _check_keys(list(map(str, content)) if isinstance(content, dict) else [])
        size = (int(content["image_width"]), int(content["image_height"]))
        k, p = numbers("camera_matrix", 9), numbers("projection_matrix", 12)
        lens = (numbers("distortion_coefficients", 0), str(content.get("distortion_model") or ""))
        return calibrated_camera(size, k, p, lens, rectified=rectified, cropped=cropped)
    except KeyError as error:
        raise CalibrationError(f"calibration file {path} has no {error}") from error
    except (OSError, yaml.YAMLError, TypeError, ValueError, CalibrationError) as error:
        raise CalibrationError(f"calibration file {path}: {error}") from error


@dataclass(frozen=True)
class LensSource:
    """The user's word on the lens, which overrides the recorded one."""

    calibration: Path | None = None
    hfov_deg: float = 0.0
    rectified: bool = False
    cropped: bool = False
    half: str = "both"
    notes: Notes = field(default_factory=Notes, compare=False)

    @classmethod
    def of(
        cls, settings: CameraSettings, topic: str = "", notes: Notes | None = None
    ) -> "LensSource":
        """The source of intrinsics for the images on `topic`."""
        words = topic.replace("/", "_").split("_")
        named = bool({"rect", "rectified", "undistorted"} & set(words))
        rectified = settings.images == "rectified" or (settings.images == "auto" and named)
        file, notes = as_path(settings.calibration), notes or Notes()
        return cls(file, settings.hfov, rectified, settings.cropped, settings.half, notes)

    @cached_property
    def from_file(self) -> Camera | None:
        """The calibration file's camera, if there is a file."""
        if not self.calibration:
            return None
        return read_calibration(self.calibration, rectified=self.rectified, cropped=self.cropped)

    def view(self, image: Pixels) -> Pixels:
        """The part of a picture that this lens took."""
        if self.half == "both":
            return image
        width = max(image.shape[1] // 2, 1)
        return np.ascontiguousarray(image[:, :width] if self.half == "left" else image[:, -width:])

    def camera(
        self, width: int, height: int, recorded: Callable[[], Camera] | None = None
    ) -> Camera:
        """The camera of a `view`. `recorded` is called only if the user gave nothing."""
        if self.hfov_deg:
            return Camera.from_hfov(width, height, self.hfov_deg)
        if not (given := self.from_file or (recorded() if recorded else None)):
            raise CalibrationError(
                f"no intrinsics, so depth has no metric scale; {INTRINSICS_HINT}"
            )
        camera = given.fitted(width, height)
        if camera is not given:
            self.notes(
                f"the calibration is for {given.width}x{given.height} and was rescaled to the "
                f"image's {width}x{height}. That assumes the same view: if the sensor crops in "
                "this mode, all depth is wrong, and the mode needs its own calibration"
            )
        if not 1 / _MOST_PIXEL_ASPECT < camera.fx / camera.fy < _MOST_PIXEL_ASPECT:
            self.notes(
                f"fx ({camera.fx:.1f}) and fy ({camera.fy:.1f}) differ. If the pixels are square, "
                "the calibration is wrong, and so is all depth",
                "pixel aspect",
            )
        return camera
