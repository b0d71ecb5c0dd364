"""Supervised losses. Each is a mean of per-frame means, so sparse truth counts as much as dense."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.dssp.losses import frame_means
from adaptive_depth_ros.learning.views import Batch
from adaptive_depth_ros.networks.dinov2.decoder import OUTPUT_PATCH, UPSAMPLING
from adaptive_depth_ros.networks.dinov2.model import Decoded
from adaptive_depth_ros.networks.heads import ordinal_loss

_SKY_AT_LEAST = math.log(150.0)


class PatchTruth(NamedTuple):
    """Labels on the patch grid, each (B, 1, rows, columns)."""

    log_depth: Tensor
    known: Tensor
    at_least: Tensor


def target(prediction: Decoded, batch: Batch) -> tuple[Tensor, Tensor]:
    """The truth and where it is known. Truth of unknown scale takes the prediction's."""
    known, truth = batch.log_depth.isfinite(), batch.log_depth.nan_to_num(0, 0, 0)
    offset = frame_means(prediction.maps[:, :1].detach() - truth, known)
    return truth + offset * ~batch.metric, known


def _pooled(truth: Tensor, known: Tensor, side: int) -> tuple[Tensor, Tensor]:
    share = functional.avg_pool2d(known.float(), side)
    return functional.avg_pool2d(truth * known, side) / share.clamp(min=1e-6), share > 0


def _absolute_and_relative(gap: Tensor, known: Tensor, metric: Tensor) -> Tensor:
    """TTA Eq. 2 on log depth, plus the same without each frame's scale, which is partly a guess."""
    offset = frame_means(gap, known)
    absolute = frame_means((gap - offset.detach() * ~metric).abs(), known)
    return (0.4 * absolute + frame_means((gap - offset).abs(), known)).mean()


def patch_truth(batch: Batch) -> PatchTruth:
    """The labels of `patch_loss`."""
    truth, known = _pooled(
        batch.log_depth.nan_to_num(0, 0, 0), batch.log_depth.isfinite(), OUTPUT_PATCH
    )
    is_sky = functional.avg_pool2d(batch.sky.nan_to_num(), OUTPUT_PATCH) > 0.9
    return PatchTruth(truth, known, torch.where(is_sky, _SKY_AT_LEAST - batch.log_focal, -math.inf))


def patch_loss(coarse: Tensor, truth: PatchTruth, metric: Tensor) -> Tensor:
    """The error of the decoder's one value a patch."""
    too_near = torch.relu(truth.at_least - coarse).mean()
    return _absolute_and_relative(coarse - truth.log_depth, truth.known, metric) + 0.2 * too_near


def head_losses(prediction: Decoded, batch: Batch, truth: Tensor, known: Tensor) -> Tensor:
    """TTA Eq. 1-2: regression at two coarser scales, and the ordinal term."""
    heads = prediction.heads
    cells, cells_known = _pooled(truth, known, UPSAMPLING)
    # The heads must not learn a second time what the adapter adds.
    cells = cells - (prediction.adapted - prediction.decoded).detach()
    fine = 0.25 * (heads.regression - cells).abs() + 0.5 * ordinal_loss(heads.logits, cells)
    return frame_means(fine, cells_known).mean() + 0.1 * patch_loss(
        heads.coarse, patch_truth(batch), batch.metric
    )


def relative_loss(gap: Tensor, known: Tensor) -> Tensor:
    """AbsRel, which unlike the error in log depth costs more for too far than for too near."""
    return frame_means(torch.expm1(gap.clamp(max=1.2)).abs(), known).mean()


def edge_loss(gap: Tensor, known: Tensor) -> Tensor:
    """Depth steps should match the truth's at four scales: sharp edges, and no patch grid."""
    total = gap.new_zeros(())
    for stride in (1, 2, 4, 8):
        values, valid = gap[..., ::stride, ::stride], known[..., ::stride, ::stride]
        down, across = valid[..., 1:, :] & valid[..., :-1, :], valid[..., 1:] & valid[..., :-1]
        steps = (values.diff(dim=2).abs() * down).sum() + (values.diff(dim=3).abs() * across).sum()
        total = total + steps / valid.sum().clamp(min=1)
    return total


def sky_loss(prediction: Decoded, batch: Batch) -> Tensor:
    """Sky is labelled as such and lies far away. Calling an obstacle sky costs more."""
    log_depth, logit = prediction.maps[:, :1], prediction.maps[:, 1:2]
    sky = batch.sky.nan_to_num()
    wrong = functional.binary_cross_entropy_with_logits(logit, sky, 3 - 2 * sky, reduction="none")
    too_near = torch.relu(_SKY_AT_LEAST - batch.log_focal - log_depth) * sky
    return frame_means(0.3 * wrong + 0.2 * too_near, batch.sky.isfinite()).mean()


def error_loss(prediction: Decoded, truth: Tensor, known: Tensor) -> Tensor:
    """The Laplace likelihood, least where the stated error is the mean relative error."""
    log_error = prediction.maps[:, 2:].clamp(-6, 2)
    observed = torch.expm1((prediction.maps[:, :1].detach() - truth).clamp(max=1.5)).abs()
    return frame_means(observed * torch.exp(-log_error) + log_error, known).mean()


def side_losses(prediction: Decoded, batch: Batch, truth: Tensor, known: Tensor) -> Tensor:
    """Everything but the main depth term: whatever trains a decoder trains all of its outputs."""
    return (
        head_losses(prediction, batch, truth, known)
        + 0.7 * edge_loss(prediction.maps[:, :1] - truth, known)
        + sky_loss(prediction, batch)
        + 0.01 * error_loss(prediction, truth, known & batch.metric)
    )


def pretraining_loss(prediction: Decoded, batch: Batch) -> Tensor:
    """TTA Eq. 1, with the terms for edges, sky and the stated error."""
    truth, known = target(prediction, batch)
    finest = _absolute_and_relative(prediction.maps[:, :1] - truth, known, batch.metric)
    return finest + side_losses(prediction, batch, truth, known)
