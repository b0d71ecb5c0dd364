"""What users stored with a release opens in every later one. See format1/README.md."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.domain import read_domain
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.pretraining import base as pretraining
from adaptive_depth_ros.recordings.folder import FrameFolder
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

STORED = Path(__file__).with_name("format1")


@pytest.mark.parametrize(
    ("domain", "model"), [("base", STORED / "model"), ("yard", STORED / "model"), ("yard", "")]
)
def test_a_base_model_and_a_domain_give_the_depth_that_they_gave(photo, domain, model):
    estimator = DepthEstimator(
        model=model, bank=STORED / "bank", domain=domain, device="cpu", runtime="torch"
    )
    depth, then = estimator(photo.image, photo.camera), np.load(STORED / "depth.npz")
    now = np.stack([depth.metres, depth.uncertainty])[:, ::20, ::20]
    np.testing.assert_allclose(now, then[domain], rtol=1e-3)
    if model:
        assert depth.novelty == pytest.approx(then["novelty"], rel=1e-3)


def test_a_checkpoint_resumes_to_the_model_that_its_run_gave(place, tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "DecoderShape", partial(DecoderShape, 32, 1, 8, 64))
    monkeypatch.setattr(pretraining, "PROMPT_LENGTH", 2)
    shutil.copy(STORED / "checkpoint.safetensors", tmp_path)
    settings, updates = PretrainSettings(steps=400, batch=1), []
    recordings = {"place": FrameFolder(place)}
    pretraining.pretrain(
        recordings, tmp_path, settings, EncoderSettings(device="cpu"), updates.append
    )
    assert [update.done for update in updates if update.stage == "training"] == [400]
    # The last update has a rate of nearly 0. The stated error is then calibrated on other frames.
    now, then = (read_domain(f / "base.safetensors").tensors for f in (tmp_path, STORED / "model"))
    del now["decoder.error.out.bias"], then["decoder.error.out.bias"]
    torch.testing.assert_close(now, then, rtol=2e-3, atol=1e-4)
