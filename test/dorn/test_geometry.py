"""The default of `dorn`: shape from the pictures, and last layers that points train."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from builders import apart, driven, noise

from adaptive_depth_ros import Camera, DepthEstimator
from adaptive_depth_ros.dorn.supervision import MOST_SHARE, Supervision
from adaptive_depth_ros.evaluation.metrics import median_aligned, score
from adaptive_depth_ros.geometry.pictures import values_at
from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.pretraining.rendering.drives import Drive, Mover, render_drive


@pytest.fixture
def run(estimator):
    def run(frames, **settings):
        mine = DepthEstimator(sharing=estimator, motion="off", **settings)
        return [mine.of(frame, stream=True) for frame in frames]

    return run


def test_without_odometry_the_shape_improves_and_no_metres_are_claimed(run):
    frames = driven(frames=14, world_scale=0.6, look_deg=40)
    ours, frozen = run(frames, method="dorn"), run(frames)

    def shape_error(depths):
        pairs = list(zip(frames, depths, strict=True))[7:]
        return np.mean(
            [score(median_aligned(d.metres, f.truth_m), f.truth_m)["abs_rel"] for f, d in pairs]
        )

    assert shape_error(ours) < 0.9 * shape_error(frozen)
    assert ours[-1].state["parallax_points"] > 50
    assert (ours[-1].corners, ours[-1].motion_fault) == (None, "")
    np.testing.assert_array_equal(ours[-1].coarse_error, frozen[-1].coarse_error)


def test_a_camera_that_does_not_travel_keeps_the_frozen_depth(run, photo):
    turning = driven(frames=6, speed_m_s=0)
    unrelated = [replace(photo, image=noise(seed, photo.camera)) for seed in range(3)]
    for frames in (turning, unrelated):
        assert apart(run(frames, method="dorn")[-1], run(frames)[-1]) == 0


def test_a_car_ahead_is_not_pushed_away(run):
    drive = Drive(
        9_000_020, 12, camera=Camera.from_hfov(400, 300, 70), mover=Mover("car", (0, 13), (0, 4))
    )
    frames, masks = zip(*render_drive(drive), strict=True)
    ours, frozen = run(frames, method="dorn")[-1], run(frames)[-1]
    assert ours.state["parallax_points"] > 0
    assert np.median(ours.metres[masks[-1]]) < 1.05 * np.median(frozen.metres[masks[-1]])


@pytest.mark.parametrize(
    ("rows", "motion", "trains"),
    [(np.s_[:], "off", True), (np.s_[150], "off", False), (np.s_[150], "auto", True)],
)
def test_a_scans_line_trains_no_heads_but_the_corners_beside_it_do(estimator, rows, motion, trains):
    mine = DepthEstimator(sharing=estimator, method="dorn", motion=motion)
    for frame in driven(frames=8):
        range_m = np.full_like(frame.truth_m, np.nan)
        range_m[rows] = frame.truth_m[rows]
        state = mine.of(replace(frame, range_m=range_m), stream=True).state
    assert state["range_points"] > 0
    assert (state["updates"] > 0) == trains


@pytest.fixture
def pupil(estimator, photo):
    base = estimator.catalogue.base
    prediction = estimator.network(photo.image, photo.camera, base, "balanced")
    supervision = Supervision(estimator.network.last_layers(base), Counter(), guarded=True)
    log_depth, rng = prediction.log_depth.numpy(), np.random.default_rng(0)

    def teach(change, views):
        for _ in range(views):
            places = rng.random((150, 2), np.float32)
            truth = values_at(log_depth + change, places)
            supervision.learn(prediction, Points(places, truth, np.full(150, 0.03**2)))
        return supervision(prediction, prediction.log_depth).numpy() - log_depth

    return supervision, teach, 0.3 * (log_depth - log_depth.mean())


def test_points_teach_shape_but_never_scale(pupil):
    supervision, teach, deeper = pupil
    assert not teach(deeper + 0.5, 1).any()
    change = teach(deeper + 0.5, 15)
    assert supervision.share == pytest.approx(MOST_SHARE, rel=0.2)
    assert abs(change - deeper).mean() < 0.75 * abs(deeper).mean()
    assert abs(change.mean()) < 0.005


def test_the_guard_withdraws_what_new_points_contradict(pupil):
    supervision, teach, deeper = pupil
    teach(deeper, 8)
    trusted = supervision.share
    teach(-3 * deeper, 3)
    assert supervision.share < 0.6 * trusted


def test_points_that_are_not_finite_teach_nothing(pupil):
    supervision, teach, deeper = pupil
    teach(deeper, 4)
    assert np.isfinite(teach(deeper * np.nan, 1)).all()
    assert all(weight.isfinite().all() for weight in supervision.layers.parameters())
