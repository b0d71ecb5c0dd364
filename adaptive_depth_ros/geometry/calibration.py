"""Where an image's intrinsics come from: CameraInfo, a calibration file or a field of view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import yaml

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import CalibrationError
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT, Camera
from adaptive_depth_ros.settings import CameraSettings


def calibrated_camera(
    size: tuple[int, int],
    k: Sequence[float],
    p: Sequence[float],
    lens: tuple[Sequence[float], str],
    *,
    rectified: bool,
) -> Camera:
    """The camera of raw images (K and the `lens` distortion and model) or of rectified ones (P).

    Drivers are known to fill only one of the two, so each stands in for the other.
    """
    candidates = [(k[0], k[4], k[2], k[5]), (p[0], p[5], p[2], p[6])]
    has_k, has_p = (bool(np.isfinite(m).all() and m[0] > 0 and m[1] > 0) for m in candidates)
    use_p = has_p and (rectified or not has_k)
    fx, fy, cx, cy = map(float, candidates[use_p])
    if rectified or use_p:
        return Camera(*size, fx, fy, cx, cy)
    return Camera(*size, fx, fy, cx, cy, tuple(map(float, lens[0])), lens[1] or "plumb_bob")


def read_calibration(path: Path, *, rectified: bool = False) -> Camera:
    """Read a YAML file as camera_calibration writes it."""

    def numbers(key: str, count: int) -> list[float]:
        entry = content.get(key, [0] * count)
        values = np.ravel(entry["data"] if isinstance(entry, dict) else entry).astype(float)
        if count and len(values) != count:
            raise ValueError(f"{key} has {len(values)} numbers, not {count}")
        return list(values)

    try:
        content = yaml.safe_load(path.read_bytes())
        if not isinstance(content, dict) or not {"camera_matrix", "projection_matrix"} & set(
            content
        ):
            raise KeyError("camera_matrix")
        size = (int(content["image_width"]), int(content["image_height"]))
        k, p = numbers("camera_matrix", 9), numbers("projection_matrix", 12)
        lens = (numbers("distortion_coefficients", 0), str(content.get("distortion_model") or ""))
        return calibrated_camera(size, k, p, lens, rectified=rectified)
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
    frame_id: str = ""

    @classmethod
    def of(cls, settings: CameraSettings, topic: str = "") -> "LensSource":
        """The source of intrinsics for the images on `topic`."""
        words = topic.replace("/", "_").split("_")
        named = bool({"rect", "rectified", "undistorted"} & set(words))
        rectified = settings.images == "rectified" or (settings.images == "auto" and named)
        return cls(as_path(settings.calibration), settings.hfov, rectified, settings.frame_id)

    @cached_property
    def from_file(self) -> Camera | None:
        """The calibration file's camera, if there is a file."""
        return (
            read_calibration(self.calibration, rectified=self.rectified)
            if self.calibration
            else None
        )

    def camera(
        self, width: int, height: int, recorded: Callable[[], Camera] | None = None
    ) -> Camera:
        """The camera of an image. `recorded` is called only if the user gave nothing."""
        if self.from_file:
            return self.from_file.fitted(width, height)
        if self.hfov_deg:
            return Camera.from_hfov(width, height, self.hfov_deg)
        if recorded is None:
            raise CalibrationError(
                f"no intrinsics, so depth has no metric scale; {INTRINSICS_HINT}"
            )
        return recorded().fitted(width, height)
