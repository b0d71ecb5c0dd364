"""A real picture at any size, and things right in front of the lens."""

import math
from dataclasses import replace

import cv2
import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.recordings.motorcycle import motorcycle

_MOST_ZOOM, _MOST_RELIEF = 20, 0.25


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


def blocked(seed: int, distance_m: float) -> Frame:
    """A rendered panel of some material that fills the view."""

    def panel(scene: Scene) -> None:
        material = scene.pick(scene.wood, scene.cloth, scene.metal, scene.material)()
        scene.add((0, distance_m + 0.01, 0), (3, 0.02, 2), material)

    return render(seed, 0.4, panel)


def driven_up_to(frame: Frame, distance_m: float) -> Frame | None:
    """The middle of a real frame as the same camera would see it from so near, if it is flat."""
    height, width = frame.image.shape[:2]
    truth_m = resize_nearest(np.asarray(frame.truth_m), width, height)
    zoom = float(truth_m[height // 2, width // 2]) / distance_m
    if not 1 < zoom < _MOST_ZOOM:
        return None
    top, left = (math.floor(side * (1 - 1 / zoom) / 2) for side in (height, width))
    window = np.s_[top : height - top, left : width - left]
    truth_m = truth_m[window] / zoom
    if not np.nanmax(abs(truth_m / distance_m - 1)) < _MOST_RELIEF:
        return None
    image = cv2.resize(frame.image[window], (width, height), interpolation=cv2.INTER_CUBIC)
    return replace(frame, image=image.astype(np.uint8), truth_m=truth_m)
