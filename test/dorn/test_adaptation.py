from dataclasses import replace

import numpy as np
import pytest
from builders import place_frames, scaled_domain

from adaptive_depth_ros import DepthError, DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.dorn import guard
from adaptive_depth_ros.evaluation.metrics import score, without_anchors
from benchmarks.streams import Streams

PAPER_TERMS = "smoothness,entropy,order"


@pytest.fixture(scope="module")
def streams(estimator):
    return Streams(estimator.settings)


@pytest.fixture(scope="module")
def pan():
    return list(place_frames(count=8, scale=1.0))


def run(estimator, frames):
    return [estimator(f.image, f.camera, stream=True, range_m=f.range_m) for f in frames]


def apart(first, second):
    return float(np.mean(abs(np.log(first.metres / second.metres))))


def test_off_equals_dssp_and_the_first_update_is_already_published(estimator, streams, pan):
    off = run(streams.start(adapt="off"), pan[:1])[0]
    np.testing.assert_array_equal(off.metres, estimator(pan[0].image, pan[0].camera).metres)
    on = run(streams.start(adapt_losses=PAPER_TERMS, adapt_rate=1e-4), pan[:1])[0]
    assert apart(on, off) > 1e-4
    assert on.state["updates"] == 1
    assert on.state.keys() >= {"smoothness", "entropy", "order", "drift", "skips", "rollbacks"}


def test_the_guard_holds_what_would_run_away(streams, pan):
    off = run(streams.start(adapt="off"), pan)[-1]
    hasty = {"adapt_losses": PAPER_TERMS, "adapt_rate": 3e-3}
    bare = run(streams.start(adapt_preset="unguarded", **hasty), pan * 4)[-1]
    held = run(streams.start(**hasty), pan * 4)[-1]
    assert apart(bare, off) > 0.05
    assert 0 < apart(held, off) < 1.2 * guard.MOST_PARTING
    assert held.state["rollbacks"] > 0
    assert held.state["drift"] <= guard.MOST_DRIFT


def test_unchanged_and_dark_frames_teach_nothing(streams, pan):
    dark = replace(pan[1], image=pan[1].image // 12)
    state = run(streams.start(), [pan[0], pan[0], dark])[-1].state
    assert (state["updates"], state["skips"]) == (1, 2)


def test_a_loss_that_is_not_finite_changes_nothing(streams, pan):
    from adaptive_depth_ros.dorn.descent import Descent

    one = streams.start().model(pan[0].image, pan[0].camera, stream=False)
    descent = Descent(one.source, ["smoothness"], 1e-3, literal=True)
    descent.layers.decoder.coarse.bias.data += 1e3
    before = descent.drift
    assert descent.step(one, pan[0].image) is None
    assert descent.drift == before


def test_offline_resets_weights_and_optimiser(streams, pan):
    offline = {"adapt": "offline", "adapt_steps": 3, "adapt_rate": 1e-4}
    alone = run(streams.start(**offline), pan[2:3])[0]
    later = run(streams.start(**offline), pan[:3])[-1]
    np.testing.assert_array_equal(later.metres, alone.metres)
    assert later.state["updates"] == 9


def test_freeze_stops_learning_and_reset_forgets(streams, pan):
    mine = streams.start(adapt_losses="none")
    first = run(mine, pan[:1])[0]
    run(mine, [replace(frame, range_m=frame.truth_m) for frame in pan])
    mine.frozen = True
    held = run(mine, [pan[0], pan[4], replace(pan[0], range_m=pan[0].truth_m * 2)])
    mine.frozen = False
    np.testing.assert_array_equal(held[0].metres, held[2].metres)
    assert apart(held[0], first) > 0.1
    mine.reset()
    np.testing.assert_allclose(run(mine, pan[:1])[0].metres, first.metres, rtol=1e-6)


def test_range_points_help_elsewhere_and_what_they_taught_stays(streams, pan):
    off = streams.abs_rel(pan, adapt="off")
    ranged = [replace(frame, range_m=frame.truth_m) for frame in pan]
    depth = run(streams.start(range_points=64), ranged)[-1]
    rest_m = without_anchors(pan[-1].truth_m, depth.anchors)
    assert np.isfinite(pan[-1].truth_m).sum() - np.isfinite(rest_m).sum() == 64
    assert score(depth.metres, rest_m)["abs_rel"] < 0.09
    assert np.mean(list(streams.errors(pan))) < min(0.5 * off, 0.2)


def test_wild_points_are_rejected(streams, pan):
    frame, rng = pan[0], np.random.default_rng(0)
    wild_m = np.where(rng.random(frame.truth_m.shape) < 0.15, frame.truth_m * 2.5, frame.truth_m)
    assert streams.abs_rel([replace(frame, range_m=wild_m)]) < 0.09
    in_millimetres = run(streams.start(), [replace(frame, range_m=frame.truth_m * 1000)])[0]
    assert (in_millimetres.state["range_rejections"], in_millimetres.anchors) == (1, None)
    assert apart(in_millimetres, run(streams.start(adapt="off"), [frame])[0]) < 0.01


def test_tracking_damps_a_flicker_of_scale(streams, pan):
    moved = replace(pan[0], image=np.roll(pan[0].image, 4, axis=1))
    mine = streams.start(adapt_losses="temporal")
    run(mine, [pan[0], moved] * 5)
    tracker = mine._adaptation._tracker  # noqa: SLF001
    log_depth = mine.model(pan[0].image, pan[0].camera, stream=True).decode()
    assert tracker(pan[0].image, pan[0].camera, log_depth + 0.2) == pytest.approx(-0.09, abs=0.03)
    assert tracker(pan[5].image[::-1].copy(), pan[0].camera, log_depth) == 0


def test_despeckle_acts_on_specks_alone(streams, pan):
    draw = np.random.default_rng(0).random(pan[0].image.shape)
    specked = replace(
        pan[0], image=np.where(draw < 0.15, (draw < 0.075) * np.uint8(255), pan[0].image)
    )
    clean, mended = (
        run(streams.start(adapt_losses="despeckle"), [f])[0] for f in (pan[0], specked)
    )
    assert (clean.state["filter"], mended.state["filter"]) == (0, 1)
    np.testing.assert_array_equal(mended.image, specked.image)


def test_it_adapts_a_copy_of_one_learned_domain(estimator, photo, pan, tmp_path):
    path = Bank(tmp_path).add(scaled_domain(estimator, "garage", 0.6, photo))
    stored = path.read_bytes()
    mine = DepthEstimator(bank=tmp_path, device="cpu", method="dorn", adapt_rate=1e-3)
    digest = mine.catalogue.get("garage").weights().decoder.coarse.weight.clone()
    street = replace(photo, image=photo.image[::-1, :, ::-1].copy())
    assert [depth.domain for depth in run(mine, [photo, *[street] * 5, *pan[:2]])] == ["garage"] * 8
    assert path.read_bytes() == stored
    assert mine.catalogue.get("garage").weights().decoder.coarse.weight.equal(digest)


def test_bad_settings_are_named(estimator, photo):
    with pytest.raises(DepthError, match="adapt_losses has 'entropi'"):
        replace(estimator.settings, adapt_losses="entropi")
    with pytest.raises(DepthError, match="range_topic needs method dorn"):
        replace(estimator.settings, range_topic="/scan")
    with pytest.raises(DepthError, match="range_m needs method dorn"):
        estimator(photo.image, photo.camera, range_m=photo.truth_m)
