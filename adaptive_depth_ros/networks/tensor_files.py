"""Versioned safetensors: the form of every domain, model and checkpoint. Nothing in one can run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
from torch import Tensor

from adaptive_depth_ros.errors import ModelError

FORMAT_VERSION = 2


def serialise(tensors: Mapping[str, Tensor], **metadata: str) -> bytes:
    """A file's content."""
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(stored, {"format_version": str(FORMAT_VERSION), **metadata})


@contextmanager
def reading(
    path: Path, remedy: str, most_bytes: int = 2**32
) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """Yield a file's tensors and metadata. Whatever the block finds wrong names the file."""
    try:
        if path.stat().st_size > most_bytes:
            raise ModelError(f"it is larger than {most_bytes >> 20} MB")
        data = path.read_bytes()
        tensors = safetensors.torch.load(data)
        # The library gives metadata only by path, and a rename may come between two readings.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise ModelError(
                f"it has format {version}, newer than {FORMAT_VERSION}; upgrade the package"
            )
        yield tensors, metadata
    except (ModelError, OSError) as error:
        raise ModelError(f"cannot use {path}: {error}") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot use {path}: it is damaged ({error}); {remedy}") from error
