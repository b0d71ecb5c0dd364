"""Which processor to use, and at what precision."""

import ctypes
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.settings import EncoderSettings

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_NVIDIA_DEVICES = (Path("/dev/nvidia0"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))


def _check_numpy() -> None:
    try:
        torch.zeros(1).numpy()
    except RuntimeError as error:
        raise ModelError(
            f"torch {torch.__version__} cannot use numpy {np.__version__} ({error}); "
            "install this package again with 'numpy<2' added to the pip command"
        ) from error


def _gpu_problem(gpu: torch.device) -> str | None:
    """Why torch cannot use this GPU. One that it has no kernels for still counts as available."""
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no usable GPU"
    try:
        torch.ones(1, device=gpu).add(1).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return f"torch {torch.__version__} cannot run on {gpu} ({reason})"
    return None


def claim_device(settings: EncoderSettings) -> torch.device:
    """The device to use, with the process held to its share of the cores."""
    if settings.threads:
        torch.set_num_threads(settings.threads)
        cv2.setNumThreads(settings.threads)
    _check_numpy()
    if settings.device == "cpu":
        return torch.device("cpu")
    # torchrun gives each process its own GPU.
    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    if not (problem := _gpu_problem(gpu)):
        return gpu
    # One of torchrun's processes on the CPU could not join the others on their GPUs.
    if settings.device == "cuda" or (gpu.index and torch.cuda.is_available()):
        raise ModelError(
            f"device is {settings.device}, but {problem}; "
            "install a CUDA build for this GPU, or choose cpu"
        )
    if torch.cuda.is_available() or any(path.exists() for path in _NVIDIA_DEVICES):
        logging.getLogger(__name__).warning(
            "There is an NVIDIA GPU, but %s. Using the CPU.", problem
        )
    return torch.device("cpu")


_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager:
    """For small matrices between frames. More threads would wake late, and spin into the next."""
    return _thread_pools().limit(limits=1)


def side_thread() -> ThreadPoolExecutor:
    """A thread whose torch starts no further threads. It fills gaps that the network leaves."""

    def keep_to_itself() -> None:
        # torch sets a thread's count on its first use there, which must come first.
        torch.get_num_threads()
        _thread_pools().select(user_api="openmp").limit(limits=1)

    return ThreadPoolExecutor(1, initializer=keep_to_itself)


def keep_freed_memory() -> None:
    """Stop glibc handing each large tensor back to the kernel, which costs training a third."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**30)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for training where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001 - no public form before 2.11
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def image_tensor(image: NDArray, width: int, height: int, device: torch.device) -> Tensor:
    """An RGB image as a batch of one at this size: (1, 3, height, width) in 0..1."""
    return torch.from_numpy(shrink(image, width, height)).to(device).permute(2, 0, 1)[None] / 255
