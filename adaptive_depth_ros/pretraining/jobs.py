"""Run a long training job: with checkpoints, and in step with other processes under torchrun."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from adaptive_depth_ros.learning.loop import Optimisation
from adaptive_depth_ros.progress import Progress, Report

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_EVERY_S = 30.0


@contextmanager
def process_group(device: torch.device) -> Iterator[int]:
    """Join the other processes if torchrun started this one, and yield its rank."""
    if not distributed.is_torchelastic_launched():
        yield 0
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank()
    finally:
        distributed.destroy_process_group()


def run_job(
    optimisation: Optimisation, losses: Iterator[Tensor], out: Path, job: Any, report: Report
) -> None:
    """Exhaust `losses`, a generator of steps, carrying on from a checkpoint of `job` in `out`."""
    checkpoint, name = out / CHECKPOINT, json.dumps(job)
    leads = not distributed.is_initialized() or not distributed.get_rank()
    if checkpoint.exists():
        optimisation.resume(checkpoint, name)
    saved_at = time.monotonic()
    for loss in losses:
        # Reading the loss waits for the GPU, so it is read seldom there.
        if not leads or (loss.is_cuda and optimisation.step % 50):
            continue
        if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
            optimisation.save(checkpoint, name)
            saved_at = time.monotonic()
        report(Progress("training", optimisation.step, optimisation.steps, float(loss)))
