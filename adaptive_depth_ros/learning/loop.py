"""The optimisation loop: AdamW, or Muon with it, on a one-cycle schedule; resumable."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, distributed, nn

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.learning.muon import Muon, suits_muon

_WARM_UP_SHARE = 0.08


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short rise, then a cosine to zero."""
    position = (step + 0.5) / steps
    return min(position / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * position)) / 2


def _average(gradients: list[Tensor]) -> None:
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view_as(gradient))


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

        def chosen(wanted: Callable[[Tensor], bool], decay: float) -> list[dict[str, Any]]:
            return [
                {
                    "params": [p for p in module.parameters() if rate and wanted(p)],
                    "peak": rate,
                    "first": first_step,
                    "weight_decay": decay,
                }
                for module, rate, first_step in groups
            ]

        # Linear and convolution weights decay; biases, norms and 3-axis prompts do not.
        hidden = chosen(lambda p: muon and suits_muon(p), weight_decay)
        other = chosen(lambda p: p.ndim % 2 == 0 and not (muon and suits_muon(p)), weight_decay)
        rest = chosen(lambda p: p.ndim % 2 == 1, 0)
        self._optimisers = (
            Muon(hidden),
            torch.optim.AdamW(other + rest, betas=(0.9, 0.98), fused=True),
        )
        self._owners = {
            p: o for o in self._optimisers for group in o.param_groups for p in group["params"]
        }
        for module, rate, _ in groups:
            module.requires_grad_(rate > 0)

    def accumulate(self, loss: Tensor) -> None:
        """Count a step whose gradient joins the next update."""
        loss.backward()
        self.step += 1

    def descend(self, loss: Tensor) -> Tensor:
        """Count a step, update the parameters, and return the loss."""
        self.accumulate(loss)
        if distributed.is_initialized():
            _average([p.grad for p in self._owners if p.grad is not None])
        nn.utils.clip_grad_norm_(self._owners, 1.0, foreach=True)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                since, length = self.step - 1 - group["first"], self.steps - group["first"]
                group["lr"] = group["peak"] * one_cycle(since, length) if since >= 0 else 0.0
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    def save(self, path: Path, job: str) -> None:
        """Write the parameters and the optimiser's state. `job` says what they belong to."""
        tensors = {
            f"{index}.{name}": value.detach().contiguous()
            for index, (parameter, optimiser) in enumerate(self._owners.items())
            for name, value in {"value": parameter, **optimiser.state[parameter]}.items()
        }
        metadata = {"format_version": "1", "job": job, "step": str(self.step)}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    def resume(self, path: Path, job: str) -> None:
        """Carry on from `save`."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            tensors = safetensors.torch.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise ModelError(f"checkpoint {path} is damaged ({error}); delete it") from error
        if metadata.get("job") != job:
            raise ModelError(
                f"checkpoint {path} belongs to other data or settings ({metadata.get('job')}); "
                "repeat those, or delete it to start again"
            )
        parameters = list(self._owners)
        for key, value in tensors.items():
            index, name = key.split(".")
            parameter = parameters[int(index)]
            if name == "value":
                parameter.data.copy_(value)
            else:
                # Fused optimisers need their state in the parameter's own memory layout.
                state = torch.empty_like(
                    parameter if value.ndim else value, device=parameter.device
                )
                self._owners[parameter].state[parameter][name] = state.copy_(value)
        self.step = int(metadata["step"])
