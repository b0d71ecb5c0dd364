import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import abs_rel, apart, streamed

from adaptive_depth_ros.anchors.correction import Correction, Points
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import score, without_anchors


def ranged(frames):
    return [replace(frame, range_m=frame.truth_m) for frame in frames]


def test_one_point_by_hand():
    """With no features, S = 0.1^2 + 0.08^2 + 0.08^2 + R, and R grows with the point's miss."""
    correction, flat = Correction(), torch.zeros(5, 5)
    point = Points(torch.tensor([[0.5, 0.5]]), torch.tensor([0.02]), torch.tensor([0.01]))
    fit, innovation = correction.update((), flat, point)
    weighted = 0.02 / (0.1**2 + 2 * 0.08**2 + 0.01 + 0.02**4 / 0.16)
    assert innovation == pytest.approx(0.02)
    assert fit[2, 2] == pytest.approx((0.1**2 + 2 * 0.08**2) * weighted, rel=1e-3)
    assert fit[2, 3] == pytest.approx((0.1**2 + 0.08**2 * (1 + math.exp(-1))) * weighted, rel=1e-3)
    np.testing.assert_allclose(correction.lasting((), flat), 0.1**2 * weighted, rtol=1e-4)


def test_a_surer_point_counts_for_more():
    places, log_depth = torch.full((2, 2), 0.5), torch.tensor([0.02, -0.02])
    fits = [
        Correction()
        .update((), torch.zeros(3, 3), Points(places, log_depth, variance))[0][1, 1]
        .item()
        for variance in torch.tensor([[1e-3, 1e-2], [1e-2, 1e-3]])
    ]
    assert fits[0] == pytest.approx(-fits[1], rel=1e-4)
    assert fits[0] > 0.012


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_range_points_help_elsewhere_and_what_they_taught_stays(estimator, pan, method):
    mine = DepthEstimator(sharing=estimator, method=method, domain="base", range_points=64)
    depth = streamed(mine, ranged(pan))[-1]
    rest_m = without_anchors(pan[-1].truth_m, depth.anchors)
    assert np.isfinite(pan[-1].truth_m).sum() - np.isfinite(rest_m).sum() == 64
    assert score(depth.metres, rest_m)["abs_rel"] < 0.09
    assert abs_rel(mine, pan) < 0.2


def test_freeze_stops_learning_and_reset_forgets(estimator, pan):
    mine = DepthEstimator(sharing=estimator, domain="base")
    first = streamed(mine, pan[:1])[0]
    streamed(mine, ranged(pan))
    mine.frozen = True
    held = streamed(mine, [pan[0], pan[4], replace(pan[0], range_m=pan[0].truth_m * 2)])
    mine.frozen = False
    np.testing.assert_array_equal(held[0].metres, held[2].metres)
    assert apart(held[0], first) > 0.1
    mine.reset()
    np.testing.assert_array_equal(streamed(mine, pan[:1])[0].metres, first.metres)


def test_wild_points_are_rejected(estimator, pan):
    frame, rng = pan[0], np.random.default_rng(0)
    wild_m = np.where(rng.random(frame.truth_m.shape) < 0.15, frame.truth_m * 2.5, frame.truth_m)
    assert abs_rel(DepthEstimator(sharing=estimator), [replace(frame, range_m=wild_m)]) < 0.09
    mine = DepthEstimator(sharing=estimator)
    in_millimetres = mine(frame.image, frame.camera, range_m=frame.truth_m * 1000)
    assert (in_millimetres.state["range_rejections"], in_millimetres.anchors) == (1, None)
    assert apart(in_millimetres, estimator(frame.image, frame.camera)) == 0
