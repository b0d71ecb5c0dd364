"""Find a transformers depth checkpoint, by hub name or in a folder.

A name is held to one commit, so that a change upstream cannot part a model from its domains.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.networks.dinov2.encoder import WEIGHTS_FILE

_CONFIG = "config.json"
_PIN = "source.txt"
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?")


@dataclass(frozen=True)
class Checkpoint:
    """A DPT or Depth Anything model as published."""

    folder: Path
    config: dict[str, Any]
    sha256: str
    source: str = ""
    """NAME@COMMIT, if it came from the hub."""

    @property
    def is_dpt(self) -> bool:
        """If not, it is Depth Anything."""
        return bool(self.config["model_type"] == "dpt")

    @property
    def is_metric(self) -> bool:
        """If not, it gives inverse depth of unknown scale and shift."""
        return self.config.get("depth_estimation_type") == "metric"

    def folder_in(self, bank: Path) -> Path:
        """Where its domains are."""
        return bank / f"backbone-{self.sha256[:12]}"

    def pin(self, domains: Path) -> None:
        """Note beside its `domains` which commit its name is to mean from now on."""
        if self.source:
            write_atomically(domains / _PIN, self.source.encode())


def _pinned(name: str, bank: Path | None) -> str | None:
    """The commit that a bank's newest domain for this name was learned on."""
    notes = bank.glob(f"backbone-*/{_PIN}") if bank else ()
    for note in sorted(notes, key=lambda path: -path.stat().st_mtime):
        source = _HUB_NAME.fullmatch(note.read_text("utf-8-sig", "replace").strip())
        if source and source[1].lower() == name.lower():
            return source[2]
    return None


def _cached(name: str, revision: str | None) -> Path | None:
    """The newest whole copy in the hub's cache. It takes no request."""
    from huggingface_hub import constants, errors, scan_cache_dir  # noqa: PLC0415 - slow

    copies = []
    with suppress(errors.CacheNotFound):
        repos = (one for one in scan_cache_dir(constants.HF_HUB_CACHE).repos if one.repo_id == name)
        copies = [
            one
            for repo in repos
            for one in repo.revisions
            if revision in (None, one.commit_hash, *one.refs)
            and {_CONFIG, WEIGHTS_FILE} <= {file.file_name for file in one.files}
        ]
    return max(copies, key=lambda one: one.last_modified).snapshot_path if copies else None


def _download(name: str, revision: str | None) -> Path:
    import huggingface_hub as hub  # noqa: PLC0415

    wanted = ["*.json", WEIGHTS_FILE]
    try:
        folder = Path(hub.snapshot_download(name, revision=revision, allow_patterns=wanted))
        if revision or (folder / WEIGHTS_FILE).is_file():
            return folder
        # For a model that was published as a pickle, the hub's own converter offers safetensors.
        offer = next(
            hub.get_repo_discussions(name, author="SFconvertbot", discussion_type="pull_request")
        )
        return Path(
            hub.snapshot_download(name, revision=offer.git_reference, allow_patterns=wanted)
        )
    except Exception as error:  # The hub client raises its HTTP library's errors too.
        at = f" at {revision}" if revision else ""
        raise ModelError(
            f"{name} is no folder, and its safetensors{at} cannot be downloaded from the hub "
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
def _from_hub(name: str, revision: str | None) -> Checkpoint:
    snapshot = _cached(name, revision) or _download(name, revision)
    return replace(_read(snapshot), source=f"{name}@{snapshot.name}")


def find_checkpoint(model: str, bank: Path | None = None) -> Checkpoint | None:
    """The checkpoint that the `model` setting names; None if it names one of our own models."""
    folder = Path(model).expanduser()
    if model and (folder / _CONFIG).is_file():
        return _read(folder)
    if not (named := _HUB_NAME.fullmatch(model)) or folder.parent.exists():
        return None
    return _from_hub(named[1], named[2] or _pinned(named[1], bank))
