"""Train a copy of the last layers on measured points, by the ordinal loss of TTA Eq. 1.

Points teach shape alone. The anchors hold the scale, so a frame's mean log depth stays the frozen
network's. The guard tries the layers on each view's points before they train on them, and gives
them a say only as far as they did better there than the frozen ones.
"""

import random
from collections import Counter, deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.networks.heads import LastLayers, bin_loss, count_votes
from adaptive_depth_ros.networks.protocol import Prediction

_RATE = 1e-3
_VIEWS_KEPT = 16
"""Each new view's step follows one on an earlier view, so that the newest cannot take over."""
_CELL_SIGMA = 0.05
"""In log depth: how far even an exact point is from the cell that holds it."""
MOST_SHARE = 0.5
"""Neighbouring views share their points' errors, so the guard's trial flatters the layers."""
_EVIDENCE_KEPT = 0.9
MOST_CHANGE = 0.3
"""In log depth."""


class _View(NamedTuple):
    features: tuple[Tensor, ...]
    cells: Tensor
    """(N,) indices into the flattened grid, as are `errors` and `weights`."""
    errors: Tensor
    """What the frozen log depth lacks."""
    weights: Tensor
    frozen: Tensor
    """The frozen layers' output at each of `cells`."""


def _centred(values: Tensor) -> Tensor:
    return values - values.median()


class Supervision:
    """The trained `layers` of one domain, with their optimiser and their record."""

    def __init__(self, layers: LastLayers, counts: Counter[str], *, guarded: bool) -> None:
        self.layers, self._counts, self._guarded = layers, counts, guarded
        self._weights = [weight for weight in layers.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.Adam(self._weights, _RATE, (0.5, 0.99), fused=True)
        self._views, self._rng = deque[_View](maxlen=_VIEWS_KEPT), random.Random(0)  # noqa: S311
        self._evidence = np.zeros(2)
        """Sums of change times error, and of change squared."""
        self._last: tuple[Prediction, Tensor] | None = None

    @property
    def share(self) -> float:
        """Of the layers' change, how much is applied: by the least-squares fit to new points."""
        if not self._guarded:
            return 1.0
        agreement, size = self._evidence
        return MOST_SHARE * max(float(agreement / size), 0) if size else 0.0

    @torch.no_grad()
    def _change(self, prediction: Prediction) -> Tensor:
        """The layers' log depth less the frozen, (h, w), with a mean of 0."""
        if self._last is None or self._last[0] is not prediction:
            change = (
                self.layers.log_depth(prediction.features) - prediction.log_depth
            ).nan_to_num()
            self._last = prediction, (change - change.mean()).clamp(-MOST_CHANGE, MOST_CHANGE)
        return self._last[1]

    def __call__(self, prediction: Prediction, log_depth: Tensor) -> Tensor:
        """`log_depth` with the share of the change that the guard allows."""
        return log_depth + self.share * self._change(prediction) if self.share else log_depth

    def learn(self, prediction: Prediction, points: Points) -> None:
        """Judge the layers by a new view's points, and then take a step."""
        view = _view(prediction, points)
        if self._views:
            change = _centred(self._change(prediction).flatten()[view.cells])
            trial = (torch.stack([view.errors, change]) * change * view.weights).sum(1)
            agreement, size = trial.nan_to_num().tolist()
            # A change that falls short is no credit against a later one that is wrong.
            self._evidence = _EVIDENCE_KEPT * self._evidence + (min(agreement, size), size)
        others = self._rng.sample(self._views, min(1, len(self._views)))
        self._views.append(view)
        for one in (*others, view):
            self._descend(one)
        self._last = None

    @torch.enable_grad()
    def _descend(self, view: _View) -> None:
        _, logits = self.layers(view.features, view.cells)
        votes = count_votes(logits.detach(), hard=False)[0, 0]
        lacking = _centred(view.frozen + view.errors - self.layers.decoded(votes))
        truth = self.layers.moved(votes, lacking)
        loss = (bin_loss(logits[..., None], truth.view(1, 1, -1, 1)).flatten() * view.weights).sum()
        self._optimiser.zero_grad()
        loss.backward()
        grads = [weight.grad for weight in self._weights if weight.grad is not None]
        is_finite = bool(torch.nn.utils.get_total_norm(grads).isfinite())
        if is_finite:
            self._optimiser.step()
        self._counts["updates" if is_finite else "skips"] += 1


def _view(prediction: Prediction, points: Points) -> _View:
    log_depth = prediction.log_depth
    sides = np.array(log_depth.shape[::-1])
    columns, rows = (points.places * sides).astype(int).clip(0, sides - 1).T
    cells = torch.from_numpy(rows * sides[0] + columns).to(log_depth.device)
    measured, weights = (
        torch.from_numpy(one).to(log_depth)
        for one in (points.log_depth, (points.variance + _CELL_SIGMA**2) ** -0.5)
    )
    frozen = log_depth.flatten()[cells]
    features = tuple(one.clone() for one in prediction.features)
    return _View(features, cells, _centred(measured - frozen), weights / weights.sum(), frozen)
