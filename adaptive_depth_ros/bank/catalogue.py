"""The base model, its starter domains and the bank's, as one set to select from."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from adaptive_depth_ros.bank.bank import Bank, Contents
from adaptive_depth_ros.bank.domain import SUFFIX, Domain, read_domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import ModelError, SettingsError
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint, find_checkpoint
from adaptive_depth_ros.settings import ModelSettings

SHIPPED_MODEL = Path(__file__).parents[1] / "weights"
STARTERS = "domains"


def open_bank(settings: ModelSettings, checkpoint: Checkpoint | None) -> Bank:
    """The bank that `settings` name. A hub backbone has a folder of its own inside it."""
    folder = as_path(settings.bank)
    if folder is None:
        raise SettingsError("bank is empty; give a folder")
    if checkpoint:
        return Bank(folder / f"backbone-{checkpoint.sha256[:12]}", checkpoint.sha256)
    return Bank(folder)


def _backbone_base(checkpoint: Checkpoint) -> Domain:
    """No prompts, and the shipped model's whitening, since DINOv2 still selects."""
    routing = read_domain(SHIPPED_MODEL / (BASE + SUFFIX)).routing
    about = {"terms": "those of the backbone"}
    return Domain(name=BASE, routing=routing, about=about, encoder_sha256=checkpoint.sha256)


@dataclass(frozen=True)
class Catalogue:
    """A snapshot. A domain in the bank replaces a starter of the same name."""

    base: Domain
    starters: dict[str, Domain]
    bank: Bank
    contents: Contents
    checkpoint: Checkpoint | None = None
    """The hub backbone, if the model is one."""

    @classmethod
    def load(cls, settings: ModelSettings) -> Catalogue:
        """Read the model and the bank. Unusable bank files are skipped with a warning."""
        if checkpoint := find_checkpoint(settings.model):
            bank = open_bank(settings, checkpoint)
            return cls(_backbone_base(checkpoint), {}, bank, Contents(), checkpoint).reloaded()
        folder = as_path(settings.model) or SHIPPED_MODEL
        if not (folder / (BASE + SUFFIX)).is_file():
            raise ModelError(f"no {BASE}{SUFFIX} in {folder}; give a folder written by pretrain")
        starters = Bank(folder / STARTERS).read()
        if starters.problems:
            raise ModelError("; ".join(starters.problems.values()))
        base = read_domain(folder / (BASE + SUFFIX))
        return cls(base, starters.domains, open_bank(settings, None), Contents()).reloaded()

    @property
    def domains(self) -> dict[str, Domain]:
        """Every domain by name, without the base model."""
        return self.starters | self.contents.domains

    def reloaded(self) -> Catalogue:
        """A snapshot with the bank as it is now."""
        contents = self.bank.read(self.contents)
        for problem in set(contents.problems.values()) - set(self.contents.problems.values()):
            logging.getLogger(__name__).warning("Skipped: %s", problem)
        return replace(self, contents=contents)

    def with_domain(self, domain: Domain) -> Catalogue:
        """A snapshot as it would be once `domain` is stored."""
        domains = self.contents.domains | {domain.name: domain}
        return replace(self, contents=replace(self.contents, domains=domains, stamps={}))

    def get(self, name: str) -> Domain:
        """A domain, or the base model, by name."""
        if name == BASE:
            return self.base
        if name not in self.domains:
            known = ", ".join([BASE, *self.domains])
            raise ModelError(
                self.contents.problems.get(name) or f"no domain {name!r}; there are: {known}"
            )
        return self.domains[name]
