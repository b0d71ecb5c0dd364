from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
from builders import BRIEF, scaled_domain, small_domain

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.geometry.pictures import is_blank
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.networks.dinov2.encoder import WEIGHTS_FILE
from adaptive_depth_ros.networks.dinov2.sizes import LARGE
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.settings import ModelSettings
from references.scenes import blocked
from references.shapes import edge_f1, tilt_deg

SEEDS = range(9_000_000, 9_000_012)


def test_a_real_photo_has_sharp_edges_and_a_flat_floor(estimator, photo):
    pair = (estimator(photo.image, photo.camera).metres, photo.truth_m)
    assert edge_f1(*pair) > 0.45
    assert tilt_deg(*pair, photo.camera.fx / photo.camera.width) < 12


@pytest.mark.parametrize("distance_m", [0.1, 0.35])
def test_a_thing_that_fills_the_view_is_near_or_unknown(estimator, distance_m):
    medians_m = []
    for frame in (blocked(seed, distance_m) for seed in SEEDS):
        try:
            medians_m.append(np.median(estimator(frame.image, frame.camera).metres))
        except FrameError:
            continue
    assert len(medians_m) > len(SEEDS) / 2
    assert max(medians_m) < 0.6


def test_a_bare_wall_is_near_until_something_measures_it(estimator):
    walls = [blocked(seed, 0.35) for seed in SEEDS]
    walls = [wall for wall in walls if not is_blank(wall.image)]
    wall = next(w for w in walls if estimator(w.image, w.camera).state.get("blocked"))
    assert estimator(wall.image, wall.camera).metres.max() <= 0.5
    measured = DepthEstimator(sharing=estimator)(wall.image, wall.camera, range_m=2 * wall.truth_m)
    assert np.median(measured.metres) == pytest.approx(0.7, rel=0.1)


def test_the_starters_name_a_place_and_leave_its_depth_alone(estimator):
    base = DepthEstimator(sharing=estimator, domain="base")
    for seed, name in zip(SEEDS, ("driving", "indoor"), strict=False):
        frame = render(seed, mount_m=1.5)
        pinned = DepthEstimator(sharing=estimator, domain=name)(frame.image, frame.camera)
        assert pinned.domain == name
        np.testing.assert_array_equal(pinned.metres, base(frame.image, frame.camera).metres)


def test_the_rendered_model_takes_a_non_commercial_domain_only_by_name(
    estimator, photo, tmp_path, caplog
):
    terms = {"terms": estimator.catalogue.base.about["terms"]}
    Bank(tmp_path).add(replace(scaled_domain(estimator, "garage", 2.0, photo), about=terms))
    mine = DepthEstimator(model="rendered", bank=tmp_path, device="cpu")
    assert {d.about["terms"] for d in mine.catalogue.domains.values()} == {"Apache-2.0"}
    assert "'garage' has non-commercial terms" in caplog.text
    depth = mine(photo.image, photo.camera)
    assert depth.domain != "garage"
    assert score(depth.metres, photo.truth_m)["si_log"] < 16
    mine.change(domains="garage")
    assert mine(photo.image, photo.camera).domain == "garage"


def test_each_model_skips_the_others_domains(tmp_path, caplog):
    Bank(tmp_path).add(small_domain("yard"))
    Bank(tmp_path, LARGE.sha256).add(small_domain("hall", size=LARGE))
    for model, own, other in (("", "yard", "hall"), ("large", "hall", "yard")):
        catalogue = Catalogue.load(ModelSettings(model=model, bank=tmp_path))
        assert set(catalogue.domains) == {"indoor", "driving", own}
        assert f"{other}.safetensors was made for another encoder" in caplog.text


@pytest.mark.skipif(
    not huggingface_hub.try_to_load_from_cache(
        LARGE.hub_name, WEIGHTS_FILE, revision=LARGE.revision
    ),
    reason="the large encoder, of 1.2 GB, has not been downloaded",
)
def test_the_large_model_learns_adapts_and_takes_range_points(place, photo, tmp_path):
    settings = {"model": "large", "bank": tmp_path}
    recipe = replace(BRIEF, plan=replace(BRIEF.plan, encoded=3, pool=3, prompt_steps=1))
    request = Request([place], "garage", model=ModelSettings(**settings))
    outcome = learn_domain(request, lambda _: None, recipe)
    assert outcome.after["abs_rel"] < 0.6 * outcome.before["abs_rel"]
    large = DepthEstimator(**settings, method="dorn", domain="base")
    depth = large(photo.image, photo.camera, stream=True, range_m=photo.truth_m)
    assert depth.state["updates"] == 1
    assert score(depth.metres, photo.truth_m)["abs_rel"] < 0.06
    assert (depth.uncertainty > 0).all()


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_stated_error_follows_how_well_range_points_agree(estimator, noise):
    frame = render(SEEDS[1], mount_m=1.5)
    draws = np.random.default_rng(0).normal(0, noise, frame.truth_m.shape)
    range_m = (frame.truth_m * np.exp(draws)).astype(np.float32)
    depth = DepthEstimator(sharing=estimator)(frame.image, frame.camera, range_m=range_m)
    observed = score(depth.metres, range_m)["abs_rel"]
    assert 1 / 1.5 < np.nanmean(depth.uncertainty) / observed < 1.5
