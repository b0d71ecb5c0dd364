"""The Middlebury 2014 motorcycle (Scharstein et al.), whose disparity ships in scikit-image."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import skimage.data

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.recordings.bag_writer import create_bag

# From the documentation of skimage.data.stereo_motorcycle.
_FOCAL_PX, _CENTRE_PX, _CENTRE_GAP_PX, _BASELINE_M = 994.978, (311.193, 254.877), 31.086, 0.193001


def motorcycle() -> Frame:
    """The left photo with its true depth."""
    image, _, disparity = skimage.data.stereo_motorcycle()
    depth_m = _FOCAL_PX * _BASELINE_M / (disparity + _CENTRE_GAP_PX)
    truth_m = np.where(np.isfinite(disparity), depth_m, np.nan).astype(np.float32)
    camera = Camera(image.shape[1], image.shape[0], _FOCAL_PX, _FOCAL_PX, *_CENTRE_PX)
    return Frame("motorcycle", image, camera, truth_m=truth_m)


def write_motorcycle_bag(path: Path, frames: int = 40, rate_hz: float = 10.0) -> None:
    """The photo as a still camera's recording, with a depth camera for truth."""
    still = motorcycle()
    with create_bag(path) as bag:
        for number in range(frames):
            at_ns = round((1 + number / rate_hz) * 1e9)
            frame = replace(still, stamp_ns=at_ns, logged_ns=at_ns)
            bag.write_image("/camera/image_raw", frame, still.image, still.camera)
            bag.write_image("/truth/depth", frame, np.asarray(still.truth_m), still.camera)
