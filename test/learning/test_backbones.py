"""Hub backbones, on small configurations with random weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from builders import abs_rel, apart, misjudged, place_frames
from checkpoints import CONFIGS, depth_anything, saved

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.domain import read_domain
from adaptive_depth_ros.errors import FrameError, ModelError
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.networks import hub_int8
from adaptive_depth_ros.networks.hub import Backbone
from adaptive_depth_ros.networks.hub_checkpoints import find_checkpoint
from adaptive_depth_ros.settings import LearnSettings, ModelSettings


@pytest.mark.parametrize("name", CONFIGS)
def test_prompts_of_no_length_give_the_stock_output_and_others_change_it(name, tmp_path):
    stock = saved(name, tmp_path)
    backbone = Backbone(find_checkpoint(str(tmp_path)), torch.device("cpu"))
    image = torch.rand(2, 3, *backbone.input_size(1.6))
    mean, std = torch.tensor(
        [[0.5] * 3] * 2
        if name in ("dpt", "hybrid")
        else [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
    )[..., None, None]
    expected = stock((image - mean) / std).predicted_depth[:, None]
    torch.testing.assert_close(backbone(image, torch.zeros(4, 0, 32)), expected)
    assert (backbone(image, torch.randn(4, 8, 32)) - expected).abs().mean() > 1e-3


@pytest.mark.parametrize(("name", "size"), [("hybrid", (64, 64)), ("relative", (70, 98))])
def test_a_relative_model_is_silent_until_it_learns(name, size, place, tmp_path):
    saved(name, model := tmp_path / "model", size)
    frame = list(place_frames(count=7))[3]
    estimator = DepthEstimator(model=model, bank=tmp_path)
    with pytest.raises(FrameError, match="relative depth, without metres"):
        estimator(frame.image, frame.camera)

    def error(steps, rate):
        plan = replace(PRESETS["quick"].plan, prompt_steps=steps, prompt_rate=rate)
        request = Request(
            [place], "garage", LearnSettings(force=True), ModelSettings(model=model, bank=tmp_path)
        )
        outcome = learn_domain(request, lambda _: None, replace(PRESETS["quick"], plan=plan))
        return outcome.after["abs_rel"]

    assert 0.95 * error(1, 1e-9) > error(30, 0.1)
    estimator.reload()
    depth = estimator(frame.image, frame.camera)
    assert (depth.domain, score(depth.metres, frame.truth_m)["abs_rel"] < 0.3) == ("garage", True)
    assert "garage" not in DepthEstimator(bank=tmp_path).catalogue.domains


def test_a_metric_model_runs_as_published(cli, place, tmp_path):
    saved("metric", model := tmp_path / "model")
    cli("run", place, "--out", tmp_path / "out", "--model", model, "--max-frames", 1)
    depth_m = np.load(next((tmp_path / "out").glob("*.npy")))
    assert (depth_m.shape, 0 < depth_m.min() < depth_m.max() <= 20) == ((300, 400), True)


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_range_points_anchor_a_published_model(pan, tmp_path, method):
    saved("metric", model := tmp_path / "model")
    mine = DepthEstimator(model=model, bank=tmp_path, method=method)
    frame = misjudged(mine, pan[:1], 1.5)[0]
    assert abs_rel(mine, [frame]) > 2 * abs_rel(mine, [replace(frame, range_m=frame.truth_m)])


def learned(name, place, model, bank, preset="quick"):
    """A domain whose prompts have taken one tiny step."""
    plan = replace(PRESETS[preset].plan, prompt_steps=1, prompt_rate=1e-4, batch=2)
    settings = LearnSettings(preset, force=True), ModelSettings(model=model, bank=bank)
    recipe = replace(PRESETS[preset], plan=plan, seed=len(name), max_frames=18)
    return read_domain(learn_domain(Request([place], name, *settings), lambda _: None, recipe).path)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_the_shared_prompt_carries_on_from_domain_to_domain(place, tmp_path, preset):
    saved("metric", model := tmp_path / "model")
    first = learned("yard", place, model, tmp_path, preset)
    # As an earlier release stored it.
    first.about["base"] = "another digest"
    next(tmp_path.glob("backbone-*/yard.*")).write_bytes(first.to_bytes())
    second = learned("garage", place, model, tmp_path, preset)
    shared, specific = (
        (first.tensors[name] - second.tensors[name]).abs().mean()
        for name in ("prompts.shared", "prompts.specific")
    )
    assert shared < 0.01 < specific


@pytest.fixture(scope="module")
def relative(tmp_path_factory):
    saved("relative", model := tmp_path_factory.mktemp("relative"), (70, 98))
    return DepthEstimator(model=model, bank=model / "bank")


def test_range_points_find_a_relative_models_scale_and_shift(relative, pan):
    mine, frame = DepthEstimator(sharing=relative, range_points=12), pan[0]
    guess_m = mine.network(frame.image, frame.camera, mine.catalogue.base, "balanced").depth_m
    truth_m = 1 / (1.3 / guess_m + 0.5 / np.median(guess_m))
    depth = mine(frame.image, frame.camera, stream=True, range_m=truth_m)
    assert score(depth.metres, truth_m)["abs_rel"] < 0.02
    assert 0 < np.nanmedian(depth.uncertainty) < 0.5
    assert score(mine(frame.image, frame.camera, stream=True).metres, truth_m)["abs_rel"] < 0.2
    mine.reset()
    with pytest.raises(FrameError, match="nothing has measured"):
        mine(frame.image, frame.camera)


def test_int8_is_near_the_float_model_or_is_not_used(photo, tmp_path, monkeypatch, caplog):
    config = depth_anything("metric", hidden_size=64, num_attention_heads=1)
    saved("metric", model := tmp_path / "model", config=config)
    fast, exact = (
        DepthEstimator(model=model, bank=tmp_path, runtime=one, device="cpu")
        for one in ("auto", "torch")
    )
    assert fast.network.name == "onnxruntime int8, Depth Anything"
    assert 0 < apart(*(one(photo.image, photo.camera) for one in (fast, exact))) < 0.03
    monkeypatch.setattr(hub_int8, "MOST_GAP", 0)
    wary = DepthEstimator(fast.settings)
    assert apart(*(one(photo.image, photo.camera) for one in (wary, exact))) == 0
    assert "Using float32" in caplog.text
    assert wary.network.name == exact.network.name


def test_int8_takes_prompts_and_a_graph_that_cannot_be_built_costs_only_time(tmp_path, caplog):
    saved(
        "metric", tmp_path, config=depth_anything("metric", hidden_size=64, num_attention_heads=1)
    )
    backbone, gave_up = Backbone(find_checkpoint(str(tmp_path)), torch.device("cpu")), []
    fast = hub_int8.Int8Backbone(backbone, lambda: gave_up.append(True))
    image, prompts = torch.rand(1, 3, *backbone.input_size(1)), 3 * torch.randn(4, 32, 64)
    exact = backbone(image, prompts)
    gap, effect = ((one - exact).abs().mean() for one in (fast(image, prompts), backbone(image)))
    assert (0 < gap < 0.5 * effect, gave_up) == (True, [])

    (tmp_path / "config.json").write_text("{")
    assert torch.equal(fast(image, prompts[:, :3]), backbone(image, prompts[:, :3]))
    assert gave_up
    assert "cannot read" in caplog.text


def test_pickled_weights_and_other_models_are_refused(tmp_path):
    depth_anything("metric").save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(ModelError, match="pickled weights are never loaded"):
        DepthEstimator(model=tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="holds a 'bert' model"):
        DepthEstimator(model=tmp_path)
