"""A real picture at any size."""

import cv2
import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.recordings.motorcycle import motorcycle


def motorcycle_at(width: int, height: int) -> Frame:
    """The middle of the photo at another size."""
    photo = motorcycle()
    scale = max(width / photo.camera.width, height / photo.camera.height)
    camera = photo.camera.resized(
        round(photo.camera.width * scale), round(photo.camera.height * scale)
    )
    image = cv2.resize(photo.image, (camera.width, camera.height), interpolation=cv2.INTER_CUBIC)
    left, top = (camera.width - width) // 2, (camera.height - height) // 2
    window = np.ascontiguousarray(image[top : top + height, left : left + width], np.uint8)
    return Frame(photo.name, window, camera.cropped(left, top, width, height))
