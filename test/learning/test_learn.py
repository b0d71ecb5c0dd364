import shutil
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from builders import BRIEF, camera_records, place_frames, write_bag, write_place

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.errors import ModelError, RefusedError
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.learning.inheritance import parent
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.learning.stages import Plan
from adaptive_depth_ros.learning.training_set import Request, read_split
from adaptive_depth_ros.networks.dinov2 import encoder
from adaptive_depth_ros.recordings.folder import write_frame, write_index
from adaptive_depth_ros.settings import LearnSettings, ModelSettings


def learn(folder, bank, name, recipe=BRIEF, **settings):
    request = Request(
        [folder], name, LearnSettings(**settings), ModelSettings(bank=bank, device="cpu")
    )
    return learn_domain(request, lambda _: None, recipe)


@pytest.fixture(scope="module")
def learned(place, tmp_path_factory):
    """The outcome of learning the place, its bank, and how often that loaded the encoder."""
    bank, loads, load = tmp_path_factory.mktemp("bank"), [], encoder.load_encoder
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "load_encoder", lambda *what: loads.append(what) or load(*what))
        return learn(place, bank, "garage", terms="CC0"), bank, len(loads)


def test_a_learned_place_is_selected_and_better_and_nothing_else_changes(
    place, learned, tmp_path, photo
):
    def pinned_outputs(bank):
        return [
            DepthEstimator(bank=bank, domain=name)(photo.image, photo.camera).metres
            for name in ("base", "indoor")
        ]

    outcome, bank, _ = learned
    assert outcome.after["abs_rel"] < 0.6 * outcome.before["abs_rel"]
    np.testing.assert_array_equal(pinned_outputs(bank), pinned_outputs(tmp_path))
    estimator, frame = DepthEstimator(bank=bank), list(place_frames(count=7))[3]
    depth = estimator(frame.image, frame.camera)
    assert depth.domain == "garage"
    assert score(depth.metres, frame.truth_m)["abs_rel"] < 0.15
    assert estimator.catalogue.get("garage").about["terms"].startswith("CC0; base model: ")
    assert outcome.path.stat().st_size < 5e6

    garage = estimator.catalogue.get("garage")
    start = partial(
        parent, estimator, frames=[frame], descriptors=garage.routing["descriptors"].float()
    )
    assert [start(name).name for name in ("annex", "garage")] == ["garage", "base"]
    garage.about["ancestors"].append("annex")
    assert start("annex").name == "base"

    stored = outcome.path.read_bytes()
    with pytest.raises(RefusedError, match="look like those of domain 'garage'"):
        learn(place, bank, "twin")
    idle = replace(BRIEF, plan=Plan(1, cached_steps=1, encoded=1, pool=1, decoder_rate=1e-9))
    with pytest.raises(
        RefusedError, match=r"does not beat what is in use: AbsRel \d\.\d+ against 0\.\d+"
    ):
        learn(place, bank, "garage", idle)
    assert [path.read_bytes() for path in bank.glob("*.safetensors")] == [stored]


def test_the_encoder_is_loaded_once_and_the_stated_error_is_calibrated(place, learned):
    outcome, bank, loads = learned
    assert loads == 1
    estimator = DepthEstimator(bank=bank, device="cpu")
    held = read_split(Request([place], "garage"), BRIEF, estimator, Counter(), lambda _: None).held
    served = judge(estimator, held)
    assert served["abs_rel"] == outcome.after["abs_rel"]
    assert served["stated_error"] == pytest.approx(served["abs_rel"], rel=0.01)


def test_prompts_alone_lower_the_held_out_error(place, tmp_path):
    def error(rate):
        plan = Plan(
            2, prompt_steps=25 if rate > 1e-6 else 1, decoder_rate=0, prompt_rate=rate, appearance=0
        )
        outcome = learn(place, tmp_path / str(rate), "a", replace(BRIEF, plan=plan), force=True)
        return outcome.after["abs_rel"]

    assert error(PRESETS["quick"].plan.prompt_rate) < 0.9 * error(1e-9)


def still(folder):
    first = next(place_frames())
    write_index([write_frame(replace(first, name=str(n)), folder) for n in range(30)], folder)
    return folder


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: write_place(path, count=6), "only 6 different frames"),
        (still, "29: skipped as nearly identical"),
        (lambda path: write_place(path, scale=0.05), "unit is probably wrong"),
        (lambda path: write_place(path, scale=12), "unit is probably wrong"),
        (lambda path: write_bag(path, camera_records()), "no truth topic"),
    ],
)
def test_bad_input_fails_before_training_and_changes_nothing(cli, tmp_path, capsys, make, message):
    assert message in cli("learn", make(tmp_path / "input"), "--name", "a", fails=True)
    assert "training" not in capsys.readouterr().err
    assert not list(tmp_path.glob("bank/*.safetensors"))


def test_of_two_trainers_at_once_only_one_stores_the_place(place, learned, tmp_path):
    def report(progress):
        if progress.stage == "checking" and progress.done:
            shutil.copy(learned[0].path, tmp_path)

    request = Request([place], "twin", model=ModelSettings(bank=tmp_path, device="cpu"))
    with pytest.raises(RefusedError, match="look like those of domain 'garage'"):
        learn_domain(request, report, BRIEF)
    assert list(Bank(tmp_path).stamps()) == ["garage"]


@pytest.mark.parametrize("spoil", [lambda y: y + float("inf"), lambda y: (y - y).sqrt()])
def test_a_loss_or_gradient_that_is_not_finite_reaches_no_weight_or_checkpoint(tmp_path, spoil):
    layer = torch.nn.Linear(2, 1)
    optimisation, weights = (
        Optimisation([Group(layer, 0.1)], 9, 0, muon=False),
        layer.weight.clone(),
    )
    with pytest.raises(ModelError, match="not finite by step 1"):
        optimisation.descend(lambda: spoil(layer(torch.ones(2)).sum()))
    with pytest.raises(ModelError, match="not finite"):
        optimisation.save(tmp_path / "checkpoint", "")
    assert torch.equal(layer.weight, weights)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_keeps_the_statistics_of_norms(tmp_path):
    trained, resumed = torch.nn.BatchNorm2d(2), torch.nn.BatchNorm2d(2)
    first, second = (
        Optimisation([Group(one, 0.1)], 9, 0, muon=False) for one in (trained, resumed)
    )
    first.descend(lambda: trained(torch.rand(2, 2, 3, 3)).square().sum())
    first.save(tmp_path / "checkpoint", "")
    second.resume(tmp_path / "checkpoint", "")
    assert resumed.num_batches_tracked == 1
    torch.testing.assert_close(resumed.state_dict(), trained.state_dict())
