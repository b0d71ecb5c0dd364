"""sensor_msgs CameraInfo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaptive_depth_ros.geometry.calibration import calibrated_camera
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.messages.fields import Fields, Message, stamp_ns

TRANSPORTS = ("compressed", "zstd", "ffmpeg", "compressedDepth")


def info_topic_beside(image_topic: str) -> str:
    """The topic on which image_transport publishes an image's CameraInfo."""
    parts = image_topic.split("/")
    parts = parts[:-2] if parts[-1] in TRANSPORTS and len(parts) > 1 else parts[:-1]
    return "/".join([*parts, "camera_info"])


def info_for(image: Message, infos: Sequence[Message]) -> Message | None:
    """The CameraInfo with the image's stamp, or else the last to arrive."""
    at_ns = stamp_ns(image)
    return next(
        (info for info in reversed(infos) if stamp_ns(info) == at_ns), infos[-1] if infos else None
    )


def camera_from_info(
    info: Message, width: int, height: int, *, rectified: bool, cropped: bool = False
) -> Camera:
    """The camera with the ROI and binning folded in. It may still need `Camera.fitted`.

    `width` and `height` are the image's, which stand in if the message has none.
    """
    k, p, d = (getattr(info, name if hasattr(info, "k") else name.upper()) for name in "kpd")
    binning = (info.binning_x or 1, info.binning_y or 1)
    size = (info.width or width * binning[0], info.height or height * binning[1])
    lens = (d, info.distortion_model)
    camera = calibrated_camera(size, k, p, lens, rectified=rectified, cropped=cropped)
    if info.roi.width and info.roi.height:
        camera = camera.cropped(
            info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
        )
    if (camera.width // binning[0], camera.height // binning[1]) == (width, height):
        return replace(camera, width=width * binning[0], height=height * binning[1]).resized(
            width, height
        )
    return camera


def info_fields(camera: Camera) -> Fields:
    """The CameraInfo of a camera without distortion, but for its all-zero `roi`."""
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.c_[camera.matrix, 0 - camera.matrix @ camera.centre_m].ravel(),
        "binning_x": 0,
        "binning_y": 0,
    }
