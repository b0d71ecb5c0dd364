"""Frames held back from training, and the error on them."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import torch

from adaptive_depth_ros.evaluation.metrics import Scores, average, score
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.inputs import (
    image_tensor,
    input_camera,
    log_focal_of_rays,
    patch_rays,
)
from adaptive_depth_ros.networks.dinov2.model import Network

HELD_SHARE = 0.08
"""For the base model and its starter domains alike, so that neither trains on the other's."""
MOST_FRAMES_MEASURED = 100
_STRETCHES = 3


def hold_back(frames: Sequence[Frame], share: float, gap: int = 0) -> tuple[Source, Source]:
    """Split into training frames and three separated stretches, with `gap` unused frames between.

    Neighbouring frames look alike, so single frames drawn at random would flatter the result.
    """
    count = len(frames)
    length = round(count * share / _STRETCHES) or int(share > 0 and count >= 3 * _STRETCHES)
    starts = [round(count * (i + 0.5) / _STRETCHES - length / 2) for i in range(_STRETCHES)]
    held = [index for start in starts for index in range(start, start + length)]
    near = {index + offset for index in held for offset in range(-gap, gap + 1)}
    return Source(frames, [i for i in range(count) if i not in near]), Source(frames, held)


def network_inputs(
    frame: Frame, quality: str, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """The image and the rays of a rectified frame, as a batch of one."""
    view = input_camera(frame.camera, quality)
    image = image_tensor(frame.image, view.width, view.height, device)
    return image, torch.from_numpy(patch_rays(view)).to(device)[None]


@torch.no_grad()
def predictions(
    network: Network, frames: Iterable[Frame]
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """The truth, the depth and the stated error of each frame that has metric truth."""
    device = network.encoder.device
    network.eval()
    for frame in map(Frame.rectified, frames):
        if frame.truth_m is not None and frame.metric:
            image, rays = network_inputs(frame, "balanced", device)
            with mixed_precision(device):
                maps = network(image, rays).maps[0]
            small = ((maps[0] + log_focal_of_rays(rays)).exp(), maps[2].exp())
            depth_m, error = (cv2.resize(x.cpu().numpy(), frame.image.shape[1::-1]) for x in small)
            yield frame.truth_m, depth_m, error


def validate(network: Network, frames: Iterable[Frame]) -> Scores:
    """The mean errors over the frames that have metric truth."""
    return average(score(depth_m, truth_m) for truth_m, depth_m, _ in predictions(network, frames))
