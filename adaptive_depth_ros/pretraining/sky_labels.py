"""Model-made sky labels for outdoor frames, which range sensors leave unlabelled.

Colour alone takes white walls for sky. So colour only seeds a linear classifier on the encoder's
features, and a pixel is labelled where the two agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.networks.devices import mixed_precision
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import input_image
from adaptive_depth_ros.networks.dinov2.sizes import PATCH

_MOST_SEED_FRAMES = 300


def _cues(frame: Frame) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where the colour could be sky, and where there is surely something else."""
    red, green, blue = frame.image.astype(np.int16).transpose(2, 0, 1)
    could_be = (blue > 140) & (blue > red - 8) & (blue > green - 12)
    solid = (blue < 90) | (frame.camera.rays()[1] > 0.08)
    if frame.truth_m is not None:
        solid |= np.isfinite(resize_nearest(frame.truth_m, frame.camera.width, frame.camera.height))
    return could_be & ~solid, solid


def _seeds(frame: Frame, grid: tuple[int, int]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Patches that are smooth sky colour reaching the top edge, and patches that are not sky."""
    could_be, solid = _cues(frame)
    grey = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)
    smooth = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))) < 10
    _, regions = cv2.connectedComponents((could_be & smooth).astype(np.uint8))
    open_above = np.isin(regions, regions[1]) & (regions > 0)
    sky, other = (
        cv2.resize(mask.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA).ravel()
        for mask in (open_above, solid | ~could_be)
    )
    return sky > 0.8, other > 0.5


@torch.no_grad()
def _features(encoder: Encoder, frame: Frame) -> tuple[Floats, tuple[int, int]]:
    image = input_image(frame.image, frame.camera, "accurate", encoder.device)
    grid = (image.shape[2] // PATCH, image.shape[3] // PATCH)
    with mixed_precision(encoder.device):
        tokens = encoder(image)[-1][0, 1:].float()
    features = functional.pad(functional.layer_norm(tokens, tokens.shape[-1:]), (0, 1), value=1.0)
    return features.cpu().numpy(), grid


def label_sky(encoder: Encoder, recordings: Sequence[Sequence[Frame]]) -> list[Iterator[Frame]]:
    """The frames of each recording, with `sky` filled in."""
    gram, moment = np.eye(encoder.size.width + 1) * 100, np.zeros(encoder.size.width + 1)
    for frames in recordings:
        source = Source.whole(frames).thinned(_MOST_SEED_FRAMES // len(recordings))
        for frame in source:
            features, grid = _features(encoder, frame)
            sky, other = _seeds(frame, grid)
            gram += features[sky | other].T @ features[sky | other]
            moment += features[sky].sum(0)
    classifier = np.linalg.solve(gram, moment).astype(np.float32)

    def labelled(frame: Frame) -> Frame:
        features, grid = _features(encoder, frame)
        vote = cv2.resize((features @ classifier).reshape(grid), frame.image.shape[1::-1])
        could_be, solid = _cues(frame)
        sky = np.select([could_be & (vote > 0.5), solid | (vote < 0.2)], [1, 0], np.nan)
        return replace(frame, sky=sky.astype(np.float32))

    return [map(labelled, frames) for frames in recordings]
