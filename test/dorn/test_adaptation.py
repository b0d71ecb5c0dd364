from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import safetensors.torch
from builders import apart, noise, scaled_domain, streamed

from adaptive_depth_ros import DepthError, DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.dorn.adaptation import MOST_DIVERGENCE, MOST_DRIFT, Adaptation
from adaptive_depth_ros.pretraining.rendering.frames import render

PAPER_TERMS = "smoothness,entropy,order"


@pytest.fixture(scope="module")
def start(estimator):
    return partial(DepthEstimator, sharing=estimator, method="dorn")


def test_off_equals_dssp_and_the_first_update_is_already_published(estimator, start, pan):
    off = streamed(start(adapt="off"), pan[:1])[0]
    np.testing.assert_array_equal(off.metres, estimator(pan[0].image, pan[0].camera).metres)
    on = streamed(start(adapt_losses=PAPER_TERMS, adapt_rate=1e-4), pan[:1])[0]
    assert apart(on, off) > 1e-4
    assert on.state["updates"] == 1
    assert on.state.keys() >= {"smoothness", "entropy", "order", "drift", "skips", "rollbacks"}


def test_the_guard_holds_what_would_run_away(start, pan):
    off = streamed(start(adapt="off"), pan)[-1]
    hasty = {"adapt_losses": PAPER_TERMS, "adapt_rate": 3e-3}
    bare = streamed(start(adapt_preset="unguarded", **hasty), pan * 4)[-1]
    held = streamed(start(**hasty), pan * 4)[-1]
    assert apart(bare, off) > 0.05
    assert 0 < apart(held, off) < 1.2 * MOST_DIVERGENCE
    assert held.state["rollbacks"] > 0
    assert held.state["drift"] <= MOST_DRIFT


def test_unchanged_and_dark_frames_teach_nothing(start, pan):
    dark = replace(pan[1], image=pan[1].image // 12)
    state = streamed(start(adapt_losses=PAPER_TERMS), [pan[0], pan[0], dark])[-1].state
    assert (state["updates"], state["skips"]) == (1, 2)


def test_a_loss_that_is_not_finite_changes_nothing(estimator, pan):
    frame, base, counts = pan[0], estimator.catalogue.base, Counter()
    prediction = estimator.network(frame.image, frame.camera, base, "balanced")
    layers = estimator.network.last_layers(base)
    layers.decoder.coarse.bias.data += 1e3
    adaptation = Adaptation(layers, replace(estimator.settings, adapt_preset="paper"), counts)
    assert adaptation(prediction, frame.image, frozen=False)[1]["drift"] == 0
    assert (counts["updates"], counts["skips"]) == (0, 1)


def test_freezing_changes_no_weight_and_the_guard_still_holds(start, pan):
    mine, off = start(adapt_losses=PAPER_TERMS, adapt_rate=3e-3), start(adapt="off")
    last = streamed(mine, pan[:2])[-1]
    mine.frozen = True
    others = [render(seed) for seed in range(9_000_000, 9_000_006)]
    for depth, frozen in zip(streamed(mine, others), streamed(off, others), strict=True):
        assert apart(depth, frozen) < 1.5 * MOST_DIVERGENCE
        for figure in ("drift", "updates", "rollbacks"):
            assert depth.state[figure] == last.state[figure]


def test_offline_resets_weights_and_optimiser(start, pan):
    offline = {"adapt": "offline", "adapt_steps": 3, "adapt_rate": 1e-4}
    alone = streamed(start(**offline), pan[2:3])[0]
    later = streamed(start(**offline), pan[:3])[-1]
    np.testing.assert_array_equal(later.metres, alone.metres)
    assert later.state["updates"] == 9


def test_it_follows_selection_and_keeps_what_each_domain_learned(two_places):
    estimator, street, garage = two_places
    stored = {name: domain.to_bytes() for name, domain in estimator.catalogue.domains.items()}
    strange = replace(garage, image=noise(0, garage.camera))
    frames = [street, street, garage, garage, strange, street]
    mine = DepthEstimator(
        sharing=estimator, method="dorn", adapt_losses=PAPER_TERMS, adapt_rate=1e-4
    )
    ours, frozen = (streamed(one, frames) for one in (mine, DepthEstimator(sharing=estimator)))
    assert [d.domain for d in ours[:5]] == ["street", "street", "garage", "garage", "base"]
    assert [(d.domain, d.novel) for d in ours] == [(d.domain, d.novel) for d in frozen]
    mine.frozen = True
    back = streamed(mine, [street] * 3)[-1]
    assert (back.domain, back.state["updates"]) == ("street", 4)
    assert back.state["drift"] == ours[1].state["drift"] != ours[3].state["drift"]
    for name in ("street", "garage"):
        assert safetensors.torch.load(stored[name])["decoder.coarse.weight"].equal(
            estimator.catalogue.domains[name].tensors["decoder.coarse.weight"]
        )


def test_it_takes_up_a_domain_that_is_learned_later(estimator, photo, tmp_path):
    mine = DepthEstimator(bank=tmp_path, device="cpu", method="dorn")
    streamed(mine, [photo])
    Bank(tmp_path).add(scaled_domain(estimator, "garage", 0.6, photo))
    mine.reload()
    assert streamed(mine, [photo] * 3)[-1].domain == "garage"


def test_bad_settings_are_named(estimator, photo):
    with pytest.raises(DepthError, match="adapt_losses has 'entropi'"):
        replace(estimator.settings, adapt_losses="entropi")
    with pytest.raises(DepthError, match="range_m must be"):
        estimator(photo.image, photo.camera, range_m=photo.truth_m[0])
