"""Hub backbones, on small configurations with random weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from builders import abs_rel, misjudged, place_frames

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.errors import FrameError, ModelError
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.networks.hub import Backbone
from adaptive_depth_ros.networks.hub_checkpoints import find_checkpoint
from adaptive_depth_ros.settings import LearnSettings, ModelSettings

VIT = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2}


def dpt(*, hybrid):
    common = {"image_size": 64, "intermediate_size": 64, "fusion_hidden_size": 16, **VIT}
    common["backbone_out_indices"] = [0, 1, 2, 3]
    if not hybrid:
        return transformers.DPTConfig(neck_hidden_sizes=[16] * 4, **common)
    bit = transformers.BitConfig(
        global_padding="same",
        layer_type="bottleneck",
        depths=[1, 1, 1],
        hidden_sizes=[32, 32, 32],
        embedding_size=8,
        num_groups=2,
        out_features=["stage1", "stage2", "stage3"],
        embedding_dynamic_padding=True,
    )
    return transformers.DPTConfig(
        is_hybrid=True,
        backbone_config=bit,
        backbone_featmap_shape=[1, 32, 4, 4],
        neck_hidden_sizes=[32] * 4,
        reassemble_factors=[1, 1, 1, 0.5],
        **common,
    )


def depth_anything(kind):
    vit = transformers.Dinov2Config(
        image_size=70, out_indices=[1, 2, 3, 4], reshape_hidden_states=False, **VIT
    )
    return transformers.DepthAnythingConfig(
        backbone_config=vit,
        reassemble_hidden_size=32,
        neck_hidden_sizes=[16] * 4,
        fusion_hidden_size=16,
        head_hidden_size=8,
        depth_estimation_type=kind,
        max_depth=20 if kind == "metric" else 1,
    )


CONFIGS = {
    "dpt": lambda: dpt(hybrid=False),
    "hybrid": lambda: dpt(hybrid=True),
    "relative": lambda: depth_anything("relative"),
    "metric": lambda: depth_anything("metric"),
}


def teach_inverse_depth(model, size):
    """A rough idea of shape, from pictures in other colours than those that it will meet."""
    frames = list(place_frames(count=8))
    images, truths = (
        torch.nn.functional.interpolate(torch.tensor(np.stack(arrays)), size)
        for arrays in (
            [f.image.transpose(2, 0, 1)[::-1] / np.float32(128) - 1 for f in frames],
            [np.nan_to_num(33 / f.truth_m[None], nan=3) for f in frames],
        )
    )
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(40):
        optimiser.zero_grad()
        (model(images).predicted_depth - truths[:, 0]).abs().mean().backward()
        optimiser.step()


def saved(name, folder, size=None):
    torch.manual_seed(0)
    model = transformers.AutoModelForDepthEstimation.from_config(CONFIGS[name]()).eval()
    layers = [m for m in model.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    for layer in layers:
        # The stock initialisation leaves a small model's output at about 1e-9.
        torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    torch.nn.init.constant_(layers[-1].bias, 0 if name == "metric" else 5)
    if size:
        teach_inverse_depth(model, size)
    model.save_pretrained(folder)
    return model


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

    assert error(30, 0.1) < 0.95 * error(1, 1e-9)
    estimator.reload()
    depth = estimator(frame.image, frame.camera)
    assert (depth.domain, score(depth.metres, frame.truth_m)["abs_rel"] < 0.3) == ("garage", True)
    assert "garage" not in DepthEstimator(bank=tmp_path).catalogue.domains


def test_a_metric_model_runs_as_published(cli, place, tmp_path):
    saved("metric", model := tmp_path / "model")
    cli("run", place, "--out", tmp_path / "out", "--model", model, "--max-frames", 1)
    depth_m = np.load(next((tmp_path / "out").glob("*.npy")))
    assert (depth_m.shape, 0 < depth_m.min() < depth_m.max() <= 20) == ((300, 400), True)
    with pytest.raises(ModelError, match="only with selection centres"):
        DepthEstimator(model=model, selection="prompts")


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_range_points_anchor_a_published_model(pan, tmp_path, method):
    saved("metric", model := tmp_path / "model")
    mine = DepthEstimator(model=model, bank=tmp_path, method=method)
    frame = misjudged(mine, pan[:1], 1.5)[0]
    assert abs_rel(mine, [frame]) > 2 * abs_rel(mine, [replace(frame, range_m=frame.truth_m)])


def test_pickled_weights_and_other_models_are_refused(tmp_path):
    depth_anything("metric").save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(ModelError, match="pickled weights are never loaded"):
        DepthEstimator(model=tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="holds a 'bert' model"):
        DepthEstimator(model=tmp_path)
