"""Builds of torch that robots have. Their faults are imitated, since ours has none of them."""

import subprocess
import sys

import pytest
import torch

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.settings import EncoderSettings


def failing(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing("CUDA error: no kernel image is available\nHints"))
    assert claim_device(EncoderSettings(device="auto")).type == "cpu"
    assert "cuda:0 (CUDA error: no kernel image is available). Using the CPU." in caplog.text
    with pytest.raises(ModelError, match=r"device is cuda, .* no kernel image .* choose cpu"):
        claim_device(EncoderSettings(device="cuda"))
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(ModelError, match=r"device is auto, .* cannot run on cuda:1"):
        claim_device(EncoderSettings(device="auto"))


def test_a_torch_built_for_another_numpy_is_refused(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "numpy", failing("Numpy is not available"))
    with pytest.raises(ModelError, match=r"cannot use numpy .* 'numpy<2'"):
        claim_device(EncoderSettings(device="cpu"))


def test_training_needs_no_torch_distributed():
    script = """
import sys

class WithoutDistributed:
    def find_spec(name, *_):
        if name == "torch.distributed":
            for part in ("c10d", "rpc", "dist_autograd", "faulty_agent"):
                vars(sys.modules["torch._C"]).pop(f"_{part}_init", None)

sys.meta_path.insert(0, WithoutDistributed)
import torch
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.pretraining.jobs import process_group

assert not torch.distributed.is_available()
layer = torch.nn.Linear(1, 1, bias=False)
with process_group(torch.device("cpu")) as rank:
    optimisation = Optimisation([Group(layer, 0.2)], 100, 0, muon=True)
    for _ in range(100):
        optimisation.descend(lambda: (layer.weight - 2).square().sum())
print(rank, round(layer.weight.item(), 1))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 2.0\n"
