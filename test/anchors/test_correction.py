from dataclasses import replace

import numpy as np
import pytest
from builders import abs_rel, apart, streamed

from adaptive_depth_ros.anchors.correction import Correction, Points, scale_update
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import score, without_anchors


def ranged(frames):
    return [replace(frame, range_m=frame.truth_m) for frame in frames]


def fitted(*sensors, correction=None, side=10):
    flat = np.zeros((side, side), np.float32)
    return (correction or Correction()).update((), flat, flat + np.float32(0.1), sensors)


def point(log_depth, variance, common=0.0):
    return Points(
        np.full((1, 2), 0.5, np.float32), np.array([log_depth]), np.array([variance]), common
    )


def test_one_point_by_hand():
    """With no features, S = 0.1^2 + 0.12^2 + 0.11^2 + c + R, and R grows with the point's miss."""
    correction, signal = Correction(), 0.1**2 + 0.12**2 + 0.11**2
    fit = fitted(point(-0.2, 0.01, 0.02), correction=correction, side=2)
    total = signal + 0.02 + 0.01
    weighted = -0.2 / (total + 0.2**4 / (16 * total))
    assert fit.innovation == pytest.approx(0.2)
    np.testing.assert_allclose(fit.correction, signal * weighted, rtol=1e-3)
    lasting = 0.1**2 * weighted
    expected = lasting * (1 - 2 ** -((lasting / 0.07) ** 2))
    np.testing.assert_allclose(correction.lasting((), (2, 2)), expected, rtol=1e-3)


@pytest.mark.parametrize("unsure", [(1e-2, 0), (1e-3, 1e-2)])
def test_a_surer_sensor_counts_for_more(unsure):
    assert fitted(point(-0.02, 1e-3), point(0.02, *unsure)).correction[5, 5] < -0.01


def test_far_from_the_points_farther_needs_more_than_nearer():
    nearer, farther = (fitted(point(gap, 1e-3)).correction[0, 0] for gap in (-0.15, 0.15))
    assert 0 < farther < -nearer / 3


def test_a_known_height_mends_a_gross_scale_and_leaves_a_good_one():
    assert scale_update(0.4, 0.12, None) == pytest.approx(0.4, abs=0.001)
    assert abs(scale_update(0.04, 0.12, None)) < 0.004
    assert scale_update(0.4, 0.1, fitted(point(0, 1e-3))) == 0
    assert scale_update(0.4, 0.1, fitted(point(0, 1e-3, 0.01))) == pytest.approx(0.2)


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
