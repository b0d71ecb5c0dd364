"""What a reset, a jump in time and a change of domain do to a stream."""

from dataclasses import replace

import numpy as np
import pytest
from builders import SECOND, apart, scaled_domain, streamed

from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.estimator import DepthEstimator

NO_FLOOR = np.array([[False], [True], [True]])


@pytest.mark.parametrize("hidden", [None, NO_FLOOR])
@pytest.mark.parametrize("domains", [("street", "garage"), ("garage", "street")])
def test_camera_height_holds_through_a_change_of_domain(two_places, domains, hidden):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain=domains[0], camera_height=0.8)
    # A still picture's scale would lag behind the floor's first frames.
    dimmer = replace(street, image=street.image // 8 * 7)
    before = streamed(mine, [dimmer] * 9 + [street])[-1]
    mine.change(domain=domains[1])
    after = streamed(mine, [street], hidden=hidden)[0]
    assert (after.domain, after.state["ground"]) == (domains[1], hidden is None)
    near = after.metres < 10
    assert np.median(before.metres[near] / after.metres[near]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("hidden", [None, NO_FLOOR])
@pytest.mark.parametrize("domains", [("street", "garage"), ("garage", "street")])
def test_the_scans_floor_follows_a_change_of_domain(two_places, domains, hidden):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain=domains[0])
    floors = {domains[0]: streamed(mine, [street] * 6, floor=True)[-1].floor}
    mine.change(domain=domains[1])
    floors[domains[1]] = streamed(mine, [street], floor=True, hidden=hidden)[0].floor
    assert floors["garage"].height_m == pytest.approx(1.4 * floors["street"].height_m, rel=0.01)


def test_a_new_domain_keeps_the_scale_of_a_stopped_sensor_and_the_old_one_everything(two_places):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain="garage")
    streamed(mine, [replace(street, range_m=street.truth_m * 0.7)] * 3)
    taught = streamed(mine, [street])[0]
    mine.change(domain="street")
    carried = streamed(mine, [street])[0]
    assert 0 < apart(carried, taught) < 0.25 * apart(estimator(street.image, street.camera), taught)
    mine.change(domain="garage")
    assert apart(mine(street.image, street.camera), taught) == 0


@pytest.mark.parametrize(("second", "is_held"), [(11, True), (9, False), (70, False)])
def test_a_jump_in_time_lets_go_of_the_last_frames_scale(estimator, photo, second, is_held):
    mine = DepthEstimator(sharing=estimator)
    streamed(mine, [photo], stamp_ns=10 * SECOND)
    brighter = replace(photo, image=photo.image.clip(max=253) + 2)
    (depth,) = streamed(mine, [brighter], stamp_ns=second * SECOND)
    assert (apart(depth, estimator(brighter.image, photo.camera)) > 0) == is_held


@pytest.mark.parametrize(
    ("event", "keeps_floor", "keeps_correction"),
    [("jump", True, True), ("photo", False, True), ("reset", False, False)],
)
def test_what_outlives_each_event(two_places, event, keeps_floor, keeps_correction):
    estimator, street, _ = two_places
    mine, ranged = (
        DepthEstimator(sharing=estimator, domain="garage"),
        replace(street, range_m=street.truth_m),
    )
    (seen,) = streamed(mine, [ranged], stamp_ns=10 * SECOND, floor=True)
    assert seen.floor.height_m == pytest.approx(1.2, rel=0.15)
    if event == "reset":
        mine.reset()
    depth = mine(street.image, street.camera, stream=event != "photo", hidden=NO_FLOOR, floor=True)
    assert (depth.floor is not None) == keeps_floor
    unaided = DepthEstimator(sharing=mine)(street.image, street.camera)
    assert (apart(depth, unaided) > 0.05) == keeps_correction


def test_a_still_picture_keeps_its_scale_under_a_similar_domain(estimator, photo, tmp_path):
    Bank(tmp_path).add(scaled_domain(estimator, "garage", 1.03, photo))
    mine = DepthEstimator(bank=tmp_path, device="cpu", domain="base")
    (before,) = streamed(mine, [photo])
    mine.change(domain="garage")
    assert apart(streamed(mine, [photo])[0], before) < 0.003
