"""Supervised losses. Each is a mean of per-frame means, so sparse truth counts as much as dense."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.dssp.losses import frame_means
from adaptive_depth_ros.learning.shape_losses import (
    Slopes,
    beside_edges,
    edge_loss,
    tilt_loss,
    true_slopes,
)
from adaptive_depth_ros.learning.views import Batch
from adaptive_depth_ros.networks.dinov2.decoder import OUTPUT_PATCH, UPSAMPLING
from adaptive_depth_ros.networks.dinov2.model import Decoded
from adaptive_depth_ros.networks.heads import ordinal_loss

_SKY_AT_LEAST = math.log(150.0)
_WITHIN_REACH, _REACH_AT_MOST = math.log(0.4), math.log(0.5)
"""A bare surface may be at any distance. One that is about to be hit must not be called far."""
_SENSOR_AT_EDGES = 0.2
"""A sensor's edges lie beside the picture's, and would teach blur if they counted in full."""


class PatchTruth(NamedTuple):
    """Labels on the patch grid, each (B, 1, rows, columns)."""

    log_depth: Tensor
    """The median, which lies on one surface where the mean would lie between two."""
    known: Tensor
    at_least: Tensor
    at_most: Tensor
    slopes: Slopes


def target(prediction: Decoded, batch: Batch) -> tuple[Tensor, Tensor]:
    """The truth, and each pixel's weight. Truth of unknown scale takes the prediction's."""
    log_depth = prediction.maps[:, :1].detach()
    known, truth = batch.log_depth.isfinite(), batch.log_depth.nan_to_num(0, 0, 0)
    doubtful = beside_edges(log_depth, batch.log_depth) & ~batch.exact
    offset = frame_means(log_depth - truth, known)
    return truth + offset * ~batch.metric, known * torch.where(doubtful, _SENSOR_AT_EDGES, 1)


def _absolute_and_relative(gap: Tensor, known: Tensor, metric: Tensor) -> Tensor:
    """TTA Eq. 2 on log depth, plus the same without each frame's scale, which is partly a guess."""
    offset = frame_means(gap, known)
    absolute = frame_means((gap - offset.detach() * ~metric).abs(), known)
    return (0.6 * absolute + frame_means((gap - offset).abs(), known)).mean()


def patch_truth(batch: Batch) -> PatchTruth:
    """The labels of `patch_loss`."""
    truth = functional.pixel_unshuffle(batch.log_depth, OUTPUT_PATCH).nanmedian(1, keepdim=True)[0]
    is_sky = functional.avg_pool2d(batch.sky.nan_to_num(), OUTPUT_PATCH) > 0.9
    at_least = torch.where(is_sky, _SKY_AT_LEAST - batch.log_focal, -math.inf)
    is_near = (truth + batch.log_focal < _WITHIN_REACH) & batch.metric
    at_most = torch.where(is_near, _REACH_AT_MOST - batch.log_focal, math.inf)
    slopes = true_slopes(batch).on_patches()
    return PatchTruth(truth.nan_to_num(0, 0, 0), truth.isfinite(), at_least, at_most, slopes)


def patch_loss(coarse: Tensor, truth: PatchTruth, metric: Tensor) -> Tensor:
    """The error of the decoder's one value a patch."""
    return (
        _absolute_and_relative(coarse - truth.log_depth, truth.known, metric)
        + 0.2 * torch.relu(truth.at_least - coarse).mean()
        + 2 * torch.relu(coarse - truth.at_most).mean()
        + 0.08 * tilt_loss(coarse, truth.slopes)
    )


def head_losses(prediction: Decoded, truth: Tensor, weights: Tensor) -> Tensor:
    """TTA Eq. 1-2: the regression and the ordinal term, at the middle of every other cell."""
    cells = (..., slice(None, None, 2), slice(None, None, 2))
    middles = slice(UPSAMPLING // 2, None, 2 * UPSAMPLING)
    pixels = (..., middles, middles)
    # The heads must not learn a second time what the adapter adds.
    wanted = truth[pixels] - (prediction.adapted - prediction.decoded).detach()[cells]
    regression, logits = prediction.heads.regression[cells], prediction.heads.logits[cells]
    losses = 0.1 * (regression - wanted).abs() + 0.2 * ordinal_loss(logits, wanted)
    return frame_means(losses, weights[pixels]).mean()


def relative_loss(gap: Tensor, known: Tensor) -> Tensor:
    """AbsRel, which unlike the error in log depth costs more for too far than for too near."""
    return frame_means(torch.expm1(gap.clamp(max=1.2)).abs(), known).mean()


def shape_loss(prediction: Decoded, batch: Batch, truth: Tensor) -> Tensor:
    """Tilt, and from exact labels edges, the skyline among them."""
    log_depth, exact = prediction.maps[:, :1], batch.exact.flatten()
    total = 0.12 * tilt_loss(functional.avg_pool2d(log_depth, UPSAMPLING), true_slopes(batch))
    if not exact.any():
        return total
    far, is_sky = _SKY_AT_LEAST - batch.log_focal[exact], batch.sky[exact] > 0.5
    truth = torch.where(is_sky, far, truth[exact].clamp(max=far))
    known = batch.log_depth[exact].isfinite() | is_sky
    return total + 4 * edge_loss(log_depth[exact].clamp(max=far + 0.1), truth, known).sum() / len(
        exact
    )


def sky_loss(prediction: Decoded, batch: Batch) -> Tensor:
    """Sky is labelled as such and lies far away. Calling an obstacle sky costs more."""
    log_depth, logit = prediction.maps[:, :1], prediction.maps[:, 1:2]
    sky = batch.sky.nan_to_num()
    wrong = functional.binary_cross_entropy_with_logits(logit, sky, 3 - 2 * sky, reduction="none")
    too_near = torch.relu(_SKY_AT_LEAST - batch.log_focal - log_depth) * sky
    return frame_means(0.3 * wrong + 0.2 * too_near, batch.sky.isfinite()).mean()


def error_loss(prediction: Decoded, batch: Batch) -> Tensor:
    """Laplace likelihoods, least where each stated error is the mean of what it stands for."""
    known = batch.log_depth.isfinite()
    gap = prediction.maps[:, :1].detach() - batch.log_depth.nan_to_num(0, 0, 0)
    offset, doubt = frame_means(gap, known), prediction.heads.scale_error.clamp(min=1e-3)
    log_error = prediction.maps[:, 2:].clamp(-6, 2)
    observed = torch.expm1((gap - offset).clamp(max=1.5)).abs()
    of_scale = (torch.expm1(offset.clamp(max=1.5)).abs() / doubt + doubt.log()) * batch.metric
    return (frame_means(observed * torch.exp(-log_error) + log_error, known) + of_scale).mean()


def side_losses(
    prediction: Decoded, batch: Batch, truth: Tensor, weights: Tensor, patch_steps: int = 0
) -> Tensor:
    """Everything but the main depth term: whatever trains a decoder trains all of its outputs."""
    of_patches = patch_loss(prediction.heads.coarse, patch_truth(batch), batch.metric)
    return (
        head_losses(prediction, truth, weights)
        + (0.1 + patch_steps) * of_patches
        + shape_loss(prediction, batch, truth)
        + sky_loss(prediction, batch)
        + 0.01 * error_loss(prediction, batch)
    )


def pretraining_loss(prediction: Decoded, batch: Batch, patch_steps: int = 0) -> Tensor:
    """TTA Eq. 1, with the terms for shape, sky and the stated error.

    The terms are balanced for updates that also hold steps of `patch_loss` alone. A plan that has
    none gives the number of `patch_steps` to stand in for.
    """
    truth, weights = target(prediction, batch)
    finest = _absolute_and_relative(prediction.maps[:, :1] - truth, weights, batch.metric)
    return finest + side_losses(prediction, batch, truth, weights, patch_steps)
