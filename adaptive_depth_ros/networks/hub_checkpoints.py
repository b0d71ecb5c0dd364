"""Find a transformers depth checkpoint, by hub name or in a folder."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.encoder import WEIGHTS_FILE

_CONFIG = "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Checkpoint:
    """A DPT or Depth Anything model as published."""

    folder: Path
    config: dict[str, Any]
    sha256: str

    @property
    def is_dpt(self) -> bool:
        """If not, it is Depth Anything."""
        return bool(self.config["model_type"] == "dpt")

    @property
    def is_metric(self) -> bool:
        """If not, it gives inverse depth of unknown scale and shift."""
        return self.config.get("depth_estimation_type") == "metric"


def _download(name: str) -> Path:
    import huggingface_hub as hub  # noqa: PLC0415 - slow, and not needed with a local folder

    wanted = ["*.json", WEIGHTS_FILE]
    try:
        folder = Path(hub.snapshot_download(name, allow_patterns=wanted))
        if (folder / WEIGHTS_FILE).is_file():
            return folder
        # For a model that was published as a pickle, the hub's own converter offers safetensors.
        offer = next(
            hub.get_repo_discussions(name, author="SFconvertbot", discussion_type="pull_request")
        )
        return Path(
            hub.snapshot_download(name, revision=offer.git_reference, allow_patterns=wanted)
        )
    except Exception as error:  # The hub client raises its HTTP library's errors too.
        raise ModelError(
            f"{name} is no folder, and its safetensors cannot be downloaded from the hub "
            f"({type(error).__name__}); give a folder with {_CONFIG} and {WEIGHTS_FILE}"
        ) from error


def _read(folder: Path) -> Checkpoint:
    try:
        config = dict(json.loads((folder / _CONFIG).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"cannot read {folder / _CONFIG}: {error}") from error
    kind = config.get("model_type")
    other_backbone = config.get("backbone_config") and not config.get("is_hybrid")
    if kind != "depth_anything" and (kind != "dpt" or other_backbone):
        raise ModelError(
            f"{folder} holds a {kind!r} model that takes no prompts here; "
            "give DPT on its own ViT, DPT-hybrid or Depth Anything"
        )
    if not (folder / WEIGHTS_FILE).is_file():
        raise ModelError(f"no {WEIGHTS_FILE} in {folder}; pickled weights are never loaded")
    return Checkpoint(
        folder, config, hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    )


@cache
def _from_hub(name: str) -> Checkpoint:
    return _read(_download(name))


def find_checkpoint(model: str) -> Checkpoint | None:
    """The checkpoint that the `model` setting names; None if it names one of our own models."""
    folder = Path(model).expanduser()
    if model and (folder / _CONFIG).is_file():
        return _read(folder)
    return _from_hub(model) if _HUB_NAME.fullmatch(model) and not folder.parent.exists() else None
