"""Give a GPU a whole computation at once, and let the host go on meanwhile."""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.camera import Pixels

_Function = Callable[..., tuple[Tensor, ...]]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Replay:
    def __init__(
        self, function: _Function, device: torch.device, stream: torch.cuda.Stream | None
    ) -> None:
        self._function, self._device, self._stream = function, device, stream
        self._buffers: list[Tensor] = []
        self._given: Sequence[Tensor] = ()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The first call runs eagerly, since libraries cannot start up inside a capture."""
        if not self._buffers:
            buffers = [tensor.to(self._device, copy=True) for tensor in inputs]
            results = self._function(*buffers)
            self._buffers, self._given = buffers, inputs
            return results
        for buffer, tensor, held in zip(self._buffers, inputs, self._given, strict=True):
            if tensor is not held:
                buffer.copy_(tensor, non_blocking=True)
        self._given = inputs
        if self._graph is None:
            # Freeing a forgotten stream's graph inside the capture would abort it.
            gc.collect()
            # Graphs that were captured on one stream share cuBLAS's workspace, and cannot overlap.
            # Another thread may be loading domains, which must not abort the capture.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._results = self._function(*self._buffers)
            self._graph = graph
        self._graph.replay()
        return self._results


def replayed(
    function: _Function, device: torch.device, stream: torch.cuda.Stream | None = None
) -> _Function:
    """On a GPU, a function of tensors whose shapes never change, as one CUDA graph.

    It must not wait for the device, and what it returns lasts until its next call. An input that
    is the very tensor of the last call counts as unchanged.
    """
    return _Replay(function, device, stream) if device.type == "cuda" else function


class Launcher:
    """Runs functions of host pictures. A GPU runs them in order, beside any other launcher's."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def prepared(self, function: _Function) -> _Function:
        """A function of (B, H, W, 3) pictures and other tensors, all of fixed shapes, to launch."""
        return replayed(function, self._device, self._stream)

    @torch.no_grad()
    def __call__(
        self, prepared: _Function, images: Sequence[Pixels], *inputs: Tensor, to_host: int
    ) -> Callable[[], Sequence[Tensor]]:
        """Start, and give what waits for the results. The first `to_host` come to the host."""
        shape, stream = (len(images), *images[0].shape), self._stream
        # torch reuses a pinned block once it is dropped, and the GPU is done with it.
        staging = torch.empty(shape, dtype=torch.uint8, pin_memory=stream is not None)
        np.stack(images, out=staging.numpy())
        if stream is None:
            finished = prepared(staging, *inputs)
            return lambda: finished
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            results = prepared(staging, *inputs)
            copies = [one.to("cpu", non_blocking=True) for one in results[:to_host]]
            copies += [one.clone() for one in results[to_host:]]
        done = stream.record_event()

        def wait() -> Sequence[Tensor]:
            done.synchronize()
            return copies

        return wait


def in_batches(
    items: Sequence[_Item],
    kind_of: Callable[[_Item], Hashable],
    launch: Callable[[list[_Item]], list[_Result]],
) -> list[_Result]:
    """Each item's result, from one `launch` for each kind of item."""
    kinds, batches = [*map(kind_of, items)], defaultdict[Hashable, list[_Item]](list)
    for kind, item in zip(kinds, items, strict=True):
        batches[kind].append(item)
    try:
        results = {kind: iter(launch(batch)) for kind, batch in batches.items()}
    except torch.OutOfMemoryError as error:
        raise ModelError("the GPU is out of memory; free some, or choose device cpu") from error
    return [next(results[kind]) for kind in kinds]
