"""Run a long training job: with checkpoints, and in step with other processes under torchrun."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from adaptive_depth_ros.learning.loop import Optimisation
from adaptive_depth_ros.learning.views import Source, Variety, Views
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_EVERY_S = 30.0


@dataclass(frozen=True)
class Job:
    """What to train, on which frames, and as which of torchrun's processes."""

    sources: list[Source]
    out: Path
    settings: PretrainSettings
    hardware: EncoderSettings
    report: Report
    rank: int

    def views(self, batch: int, variety: Variety, grid: tuple[int, int] | None = None) -> Views:
        """This process's own views."""
        return Views(self.sources, batch, variety, self.settings.seed * 1000 + self.rank, grid)

    def run(self, optimisation: Optimisation, losses: Iterator[Tensor], identity: Any) -> None:
        """Exhaust `losses`, a generator of steps, carrying on from a checkpoint of `identity`."""
        checkpoint, name = self.out / CHECKPOINT, json.dumps(identity)
        if checkpoint.exists():
            optimisation.resume(checkpoint, name)
        saved_at = time.monotonic()
        for loss in losses:
            # Reading the loss waits for the GPU, so it is read seldom there.
            if self.rank or (loss.is_cuda and optimisation.step % 50):
                continue
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                optimisation.save(checkpoint, name)
                saved_at = time.monotonic()
            self.report(Progress("training", optimisation.step, optimisation.steps, float(loss)))
        if not self.rank:
            optimisation.save(checkpoint, name)


@contextmanager
def process_group(device: torch.device) -> Iterator[int]:
    """Join the other processes if torchrun started this one, and yield its rank."""
    if not (distributed.is_available() and distributed.is_torchelastic_launched()):
        yield 0
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank()
    finally:
        distributed.destroy_process_group()
