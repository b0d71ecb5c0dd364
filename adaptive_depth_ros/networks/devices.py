"""Which processor to use, and at what precision."""

import ctypes
import logging
import os
from pathlib import Path

import cv2
import torch

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.settings import EncoderSettings

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_NVIDIA_DEVICES = (Path("/dev/nvidia0"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))


def claim_device(settings: EncoderSettings) -> torch.device:
    """The device to use, with the process held to its share of the cores."""
    if settings.threads:
        torch.set_num_threads(settings.threads)
        cv2.setNumThreads(settings.threads)
    if settings.device == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        # torchrun gives each process its own GPU.
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    problem = f"torch {torch.__version__} finds no usable GPU"
    if settings.device == "cuda":
        raise ModelError(f"device is cuda, but {problem}; install a CUDA build or choose cpu")
    if any(path.exists() for path in _NVIDIA_DEVICES):
        logging.getLogger(__name__).warning(
            "There is an NVIDIA GPU, but %s. Using the CPU.", problem
        )
    return torch.device("cpu")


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
