"""The Middlebury 2014 motorcycle (Scharstein et al.), whose disparity ships in scikit-image."""

from dataclasses import replace

import numpy as np
import skimage.data

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import Odometry, displacement

# From the documentation of skimage.data.stereo_motorcycle.
_FOCAL_PX, _CENTRE_PX, _CENTRE_GAP_PX, _BASELINE_M = 994.978, (311.193, 254.877), 31.086, 0.193001


def motorcycle() -> Frame:
    """The left photo with its true depth."""
    image, _, disparity = skimage.data.stereo_motorcycle()
    depth_m = _FOCAL_PX * _BASELINE_M / (disparity + _CENTRE_GAP_PX)
    truth_m = np.where(np.isfinite(disparity), depth_m, np.nan).astype(np.float32)
    camera = Camera(image.shape[1], image.shape[0], _FOCAL_PX, _FOCAL_PX, *_CENTRE_PX)
    return Frame("motorcycle", image, camera, truth_m=truth_m)


def motorcycle_drive(stills: int = 1, rate_hz: float = 5.0) -> list[Frame]:
    """A camera that moves 19 cm from the right view to the left, with `stills` frames at each.

    Both photos are cropped to one principal point. Only the left has true depth.
    """
    left, right, gap = motorcycle(), skimage.data.stereo_motorcycle()[1], round(_CENTRE_GAP_PX)
    camera = left.camera.cropped(0, 0, left.camera.width - gap, left.camera.height)
    start = Odometry(displacement(np.zeros(3), np.array([_BASELINE_M, 0, 0])))
    before = Frame("right", right[:, gap:].copy(), camera, odometry=start)
    image, truth_m = (np.asarray(one)[:, :-gap].copy() for one in (left.image, left.truth_m))
    after = Frame("left", image, camera, truth_m=truth_m, odometry=Odometry(np.eye(4)))
    stamps_ns = (round((1 + number / rate_hz) * 1e9) for number in range(2 * stills))
    return [
        replace(frame, stamp_ns=at_ns, logged_ns=at_ns)
        for frame, at_ns in zip([before] * stills + [after] * stills, stamps_ns, strict=True)
    ]
