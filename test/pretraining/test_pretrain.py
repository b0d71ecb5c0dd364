import os
import socket
import subprocess
import sys

import pytest
import torch

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.domain import read_domain
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.learning.stages import Plan
from adaptive_depth_ros.learning.validation import HELD_SHARE, hold_back
from adaptive_depth_ros.pretraining import base as training
from adaptive_depth_ros.pretraining import jobs
from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.pretraining.sky_labels import label_sky
from adaptive_depth_ros.recordings.folder import FrameFolder
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

CPU = EncoderSettings(device="cpu")


class PowerCut(Exception):  # noqa: N818
    pass


def test_a_resumed_run_equals_an_unbroken_one_and_trains_both_outputs(place, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setitem(
        training.PLANS,
        "dinov2",
        Plan(1, cached_steps=40, encoded=6, pool=4, whole_every=4, prompt_steps=2),
    )
    recordings, steps = {"place": [*FrameFolder(place)][::2]}, []

    def cut(update):
        if update.done >= 20:
            raise PowerCut

    training.pretrain(recordings, tmp_path / "whole", PretrainSettings(), CPU, lambda _: None)
    with pytest.raises(PowerCut):
        training.pretrain(recordings, tmp_path / "cut", PretrainSettings(), CPU, cut)
    with pytest.raises(ModelError, match="other data or settings"):
        training.pretrain(recordings, tmp_path / "cut", PretrainSettings(seed=1), CPU, cut)
    said = training.pretrain(recordings, tmp_path / "cut", PretrainSettings(), CPU, steps.append)
    whole, resumed = (read_domain(tmp_path / run / "base.safetensors") for run in ("whole", "cut"))
    assert steps[0].done == 24
    torch.testing.assert_close(resumed.tensors, whole.tensors)
    assert all(whole.tensors[f"decoder.{head}.weight"].any() for head in ("regression", "ordinal"))
    frame = recordings["place"][0]
    served = DepthEstimator(model=tmp_path / "cut", bank=tmp_path / "bank", device="cpu")
    held = hold_back(recordings["place"], HELD_SHARE)[1]
    assert judge(served, held)["abs_rel"] == said["place"]["abs_rel"]
    depth = served(frame.image, frame.camera)
    assert score(depth.metres, frame.truth_m)["abs_rel"] < 0.3
    with pytest.raises(ModelError, match="holds a finished model"):
        training.pretrain(recordings, tmp_path / "cut", PretrainSettings(), CPU, cut)


def test_two_processes_under_torchrun_train_one_model(cli, tmp_path):
    cli("render", "--out", tmp_path / "scenes", "--frames", 4)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [
        "pretrain",
        str(tmp_path / "scenes"),
        "--steps",
        "5",
        "--batch",
        "1",
        "--device",
        "cpu",
        "--out",
    ]
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [
        sys.executable,
        *torchrun,
        "-m",
        "adaptive_depth_ros.cli",
        *arguments,
        tmp_path / "two",
    ]
    output = subprocess.check_output(
        command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, text=True, timeout=300
    )
    cli(*arguments, tmp_path / "one")
    assert output.count("Use it with") == 1
    one, two = (
        read_domain(tmp_path / name / "base.safetensors").tensors for name in ("one", "two")
    )
    # The first process sees the same views in both runs, so a difference is the second's doing.
    alone, together = one["decoder.coarse.weight"], two["decoder.coarse.weight"]
    assert (alone - together).abs().max() > alone.abs().max()


def test_sky_labels_agree_with_rendered_sky(encoder):
    frames = [render(seed, mount_m=1.5) for seed in range(0, 12, 2)]
    pairs = list(zip(frames, label_sky(encoder, [frames])[0], strict=True))
    assert sum((made.sky[true.sky == 1] == 1).sum() for true, made in pairs) > 0.6 * sum(
        f.sky.sum() for f in frames
    )
    assert not any((made.sky[true.sky == 0] == 1).any() for true, made in pairs)
