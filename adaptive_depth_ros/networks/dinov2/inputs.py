"""What the network is shown for a camera: the size, the pixels and the rays."""

import math

import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.networks.devices import image_tensor
from adaptive_depth_ros.networks.dinov2.sizes import PATCH
from adaptive_depth_ros.networks.heads import FOCAL_UNIT_PX

PATCH_BUDGETS = {"fast": 192, "balanced": 352, "accurate": 768}
"""Patches for a 4:3 picture."""
_FEWEST_PATCHES_A_SIDE = 4
_USUAL_STRETCH, _MOST_WIDENING = 4 / 3, 2.5


def patch_grid(aspect: float, patches: float) -> tuple[int, int]:
    """Rows and columns for a view `aspect` times as wide as high, from a budget of `patches`."""
    stretch = max(aspect, 1 / aspect)
    # At a fixed count, a wide road camera would be left with ten rows.
    widened = patches * math.sqrt(min(max(stretch / _USUAL_STRETCH, 1), _MOST_WIDENING))
    patches = min(widened, max(patches, *PATCH_BUDGETS.values()))
    short = max(round(math.sqrt(patches / stretch)), _FEWEST_PATCHES_A_SIDE)
    long = min(round(short * stretch), round(patches * 1.15 / short))
    return (short, long) if aspect >= 1 else (long, short)


def input_camera(camera: Camera, quality: str) -> Camera:
    """The camera of the network's input, whose pixels are about square."""
    rows, columns = patch_grid(camera.aspect, PATCH_BUDGETS[quality])
    return camera.resized(columns * PATCH, rows * PATCH)


def log_focal(camera: Camera) -> float:
    """What to add to the network's output for log metres, given its input's camera."""
    return math.log(camera.focal / FOCAL_UNIT_PX)


def patch_rays(camera: Camera) -> Floats:
    """x/z, y/z and `log_focal` less 1 for each patch of an input, (3, rows, columns)."""
    rays = camera.resized(camera.width // PATCH, camera.height // PATCH).rays()
    return np.concatenate([rays, np.full_like(rays[:1], log_focal(camera) - 1)])


def input_image(image: Pixels, camera: Camera, quality: str, device: torch.device) -> Tensor:
    """A rectified RGB image as the encoder is shown it."""
    view = input_camera(camera, quality)
    return image_tensor(image, view.width, view.height, device)
