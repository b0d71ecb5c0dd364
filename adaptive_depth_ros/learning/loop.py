"""The optimisation loop: AdamW, or Muon with it, on a one-cycle schedule; resumable."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import LambdaLR

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.learning.muon import Muon, suits_muon
from adaptive_depth_ros.networks.tensor_files import reading, serialise

_WARM_UP_SHARE = 0.08
_STEPS_UNCHECKED = 50


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short rise, then a cosine to zero."""
    position = max(step + 0.5, 0) / max(steps, 1)
    return min(position / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * position)) / 2


class _Loss(nn.Module):
    """Any loss of some modules as one forward pass, which is what DistributedDataParallel wraps."""

    def __init__(self, modules: Iterable[nn.Module]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(modules)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Group(NamedTuple):
    """A module's peak learning rate, and the step at which its cycle starts."""

    module: nn.Module
    rate: float
    first_step: int = 0


class Optimisation:
    """Trains groups of parameters for a fixed number of steps, in step with any other processes."""

    def __init__(
        self, groups: Sequence[Group], steps: int, weight_decay: float, *, muon: bool
    ) -> None:
        self.step, self.steps = 0, steps
        self._is_finite: Tensor | bool = True

        def chosen(wanted: Callable[[Tensor], bool], decay: float) -> list[dict[str, Any]]:
            return [
                {
                    "params": [p for p in module.parameters() if rate and wanted(p)],
                    "lr": rate,
                    "weight_decay": decay,
                }
                for module, rate, _ in groups
            ]

        # Linear and convolution weights decay; biases, norms and 3-axis prompts do not.
        hidden = chosen(lambda p: muon and suits_muon(p), weight_decay)
        other = chosen(lambda p: p.ndim % 2 == 0 and not (muon and suits_muon(p)), weight_decay)
        rest = chosen(lambda p: p.ndim % 2 == 1, 0)
        adamw = torch.optim.AdamW(other + rest, betas=(0.9, 0.98), fused=True)
        cycles: list[Callable[[int], float]] = [
            partial(self._rate_share, group.first_step) for group in groups
        ]
        self._schedulers = (LambdaLR(Muon(hidden), cycles), LambdaLR(adamw, 2 * cycles))
        optimisers = [scheduler.optimizer for scheduler in self._schedulers]
        self._owners = {p: o for o in optimisers for g in o.param_groups for p in g["params"]}
        for optimiser in optimisers:
            # With no gradients this changes nothing, but a scheduler may not step before it.
            optimiser.step()
        modules = [module.requires_grad_(rate > 0) for module, rate, _ in groups]
        self.norms = [
            layer
            for module, rate, _ in groups
            for layer in module.modules()
            if rate and isinstance(layer, nn.BatchNorm2d)
        ]
        self._statistics = [buffer for norm in self.norms for buffer in norm.buffers()]
        self._loss: nn.Module = _Loss(modules)
        self._unshared: Callable[[], Any] = nullcontext
        if distributed.is_available() and distributed.is_initialized():
            self._loss = parallel = DistributedDataParallel(self._loss, find_unused_parameters=True)
            self._unshared = parallel.no_sync

    def _rate_share(self, first_step: int, _updates: int) -> float:
        return one_cycle(self.step - first_step, self.steps - first_step)

    def accumulate(self, loss: Callable[[], Tensor]) -> None:
        """Count a step whose gradient joins the next update."""
        with self._unshared():
            self._loss(loss).backward()
        self.step += 1

    def descend(self, loss: Callable[[], Tensor]) -> Tensor:
        """Count a step, update the parameters, and return the loss."""
        (value := self._loss(loss)).backward()
        norm = nn.utils.clip_grad_norm_(self._owners, 1.0, foreach=True)
        self._is_finite = (value.detach() + norm).isfinite() & self._is_finite
        # Reading it waits for the GPU, so it is read seldom there.
        if not value.is_cuda or self.step % _STEPS_UNCHECKED == 0 or self.step + 1 >= self.steps:
            self._check()
        for scheduler in self._schedulers:
            scheduler.step()
            scheduler.optimizer.step()
            scheduler.optimizer.zero_grad()
        self.step += 1
        return value.detach()

    def _check(self) -> None:
        if not self._is_finite:
            raise ModelError(
                f"the loss or its gradient is not finite by step {self.step + 1}, so training has "
                "stopped and nothing from it is stored; check the data, or lower the rate"
            )

    def save(self, path: Path, job: str) -> None:
        """Write the parameters, the norms and the optimiser's state, which belong to `job`."""
        self._check()
        tensors = {
            f"{index}.{name}": value
            for index, (parameter, optimiser) in enumerate(self._owners.items())
            for name, value in {"value": parameter, **optimiser.state[parameter]}.items()
        }
        tensors |= {f"{index}.statistic": value for index, value in enumerate(self._statistics)}
        write_atomically(path, serialise(tensors, job=job, step=str(self.step)))

    def resume(self, path: Path, job: str) -> None:
        """Carry on from `save`."""
        with reading(path, "delete it") as (tensors, metadata):
            if metadata["job"] != job:
                raise ModelError(
                    f"it belongs to other data or settings ({metadata['job']}); "
                    "repeat those, or delete it to start again"
                )
            parameters, self.step = list(self._owners), int(metadata["step"])
            for key, value in tensors.items():
                index, name = key.split(".")
                parameter = (self._statistics if name == "statistic" else parameters)[int(index)]
                if name in ("value", "statistic"):
                    parameter.data.copy_(value)
                else:
                    # Fused optimisers need their state in the parameter's own memory layout.
                    like = parameter if value.ndim else value
                    state = torch.empty_like(like, device=parameter.device).copy_(value)
                    self._owners[parameter].state[parameter][name] = state
