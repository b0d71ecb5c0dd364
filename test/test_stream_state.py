"""What a reset, a jump in time and a change of domain do to a stream."""

from dataclasses import replace

import numpy as np
import pytest
from builders import SECOND, apart, streamed

from adaptive_depth_ros.estimator import DepthEstimator


def test_camera_height_is_right_from_the_first_frame_under_another_domain(two_places):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain="garage", camera_height=1.2)
    before = streamed(mine, [street] * 10)[-1]
    mine.change(domain="street")
    after = streamed(mine, [street])[0]
    assert after.state["height_factor"] == pytest.approx(1.4 * before.state["height_factor"], 0.01)
    assert apart(after, before) < 0.01


@pytest.mark.parametrize("domains", [("street", "garage"), ("garage", "street")])
def test_the_scans_floor_follows_a_change_of_domain(two_places, domains):
    estimator, street, _ = two_places
    mine, heights_m = DepthEstimator(sharing=estimator), {}
    for name in domains:
        mine.change(domain=name)
        heights_m[name] = streamed(mine, [street] * 6, floor=True)[0].floor.height_m
    assert heights_m["garage"] == pytest.approx(1.4 * heights_m["street"], rel=0.01)


def test_range_points_teach_only_the_domain_that_they_saw(two_places):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain="garage")
    streamed(mine, [replace(street, range_m=street.truth_m)] * 3)
    taught = streamed(mine, [street])[0]
    mine.change(domain="street")
    assert apart(streamed(mine, [street])[0], estimator(street.image, street.camera)) == 0
    mine.change(domain="garage")
    assert apart(streamed(mine, [street])[0], taught) == 0


@pytest.mark.parametrize(
    ("event", "keeps_floor", "keeps_correction"),
    [
        ({"stamp_ns": 11 * SECOND}, True, True),
        ({"stamp_ns": 9 * SECOND}, False, True),
        ({"stamp_ns": 70 * SECOND}, False, True),
        ({"stream": False}, False, True),
        (None, False, False),
    ],
)
def test_a_jump_forgets_the_floor_and_a_reset_everything(
    two_places, event, keeps_floor, keeps_correction
):
    estimator, street, _ = two_places
    mine = DepthEstimator(sharing=estimator, domain="garage")
    seen = streamed(
        mine, [replace(street, range_m=street.truth_m)], stamp_ns=10 * SECOND, floor=True
    )
    assert seen[0].floor.height_m == pytest.approx(1.2, rel=0.15)
    if event is None:
        mine.reset()
    no_floor = np.array([[False], [True], [True]])
    options = {"stream": True, "stamp_ns": 10 * SECOND} | (event or {})
    depth = mine(street.image, street.camera, hidden=no_floor, floor=True, **options)
    assert (depth.floor is not None) == keeps_floor
    unaided = DepthEstimator(sharing=mine)(street.image, street.camera)
    assert (apart(depth, unaided) > 0.05) == keeps_correction
