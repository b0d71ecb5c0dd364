"""Hub backbones in small configurations, with random weights."""

import numpy as np
import torch
import transformers
from builders import place_frames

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


def depth_anything(kind, **sizes):
    vit = transformers.Dinov2Config(
        image_size=70, out_indices=[1, 2, 3, 4], reshape_hidden_states=False, **VIT | sizes
    )
    return transformers.DepthAnythingConfig(
        backbone_config=vit,
        reassemble_hidden_size=vit.hidden_size,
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


def saved(name, folder, size=None, config=None):
    torch.manual_seed(0)
    model = transformers.AutoModelForDepthEstimation.from_config(config or CONFIGS[name]()).eval()
    layers = [m for m in model.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    for layer in layers:
        # The stock initialisation leaves a small model's output at about 1e-9.
        torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    torch.nn.init.constant_(layers[-1].bias, 0 if name == "metric" else 5)
    if size:
        teach_inverse_depth(model, size)
    model.save_pretrained(folder)
    return model
