import os
import subprocess
import sys

import pytest
import torch

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.encoder import (
    find_weights,
    load_encoder,
)
from adaptive_depth_ros.networks.dinov2.sizes import SMALL
from adaptive_depth_ros.networks.prompts import Prompts
from references.dssp import literal_taps, stock_encoder


@pytest.fixture
def image(photo):
    return torch.from_numpy(photo.image[100:240, 200:396].copy()).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("length", [0, 7])
@torch.no_grad()
def test_cached_keys_and_values_equal_literal_prompt_tokens(encoder, image, length):
    prompts = torch.randn(
        SMALL.prompted_blocks, length, SMALL.width, generator=torch.Generator().manual_seed(0)
    )
    ours = encoder(image, encoder.prompt_cache(prompts))
    for tap, literal in zip(ours, literal_taps(stock_encoder(), image, prompts), strict=True):
        torch.testing.assert_close(tap, literal, atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_prompts_start_nearly_neutral_and_never_reach_the_first_tap(encoder, image):
    torch.manual_seed(0)
    random, started = (Prompts(SMALL.prompted_blocks, 4, SMALL.width) for _ in range(2))
    started.start_from(encoder.block_inputs(image.flip(2)))
    plain, wrecked, kept = (
        encoder(image, encoder.prompt_cache(prompts.complementary()))
        for prompts in (Prompts(SMALL.prompted_blocks, 0, SMALL.width), random, started)
    )
    assert torch.equal(plain[0], wrecked[0])
    assert torch.cosine_similarity(plain[-1], kept[-1], dim=-1).mean() > 0.97
    assert torch.cosine_similarity(plain[-1], wrecked[-1], dim=-1).mean() < 0.9


def test_a_local_folder_serves_and_other_weights_are_refused(encoder, tmp_path):
    with pytest.raises(ModelError, match=r"no model\.safetensors in"):
        load_encoder(tmp_path)
    (path := tmp_path / "model.safetensors").write_bytes(find_weights(None).read_bytes())
    assert torch.equal(load_encoder(tmp_path).class_token, encoder.class_token)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    with pytest.raises(ModelError, match="damaged or is not facebook/dinov2-small"):
        load_encoder(tmp_path)


def test_no_weights_and_no_network_says_how_to_supply_a_folder(place, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [
        sys.executable,
        "-m",
        "adaptive_depth_ros.cli",
        "run",
        place,
        "--out",
        tmp_path / "out",
    ]
    result = subprocess.run(command, env=offline, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "--encoder DIR" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()
