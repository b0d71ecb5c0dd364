"""Routing descriptors of training frames."""

from collections.abc import Iterable

import torch
from torch import Tensor

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import PATCH_BUDGETS, network_inputs
from adaptive_depth_ros.networks.dinov2.model import describe


@torch.no_grad()
def describe_frames(encoder: Encoder, frames: Iterable[Frame]) -> Tensor:
    """One descriptor a frame, at each quality in turn, since one domain file serves them all."""
    device = encoder.device
    qualities = list(PATCH_BUDGETS)
    descriptors = []
    for index, frame in enumerate(frames):
        image, rays = network_inputs(frame.rectified(), qualities[index % len(qualities)], device)
        with mixed_precision(device):
            tokens = encoder.first_tap(image, encoder.positions(*rays.shape[2:]))
        descriptors.append(describe(tokens))
    return torch.cat(descriptors).cpu()
