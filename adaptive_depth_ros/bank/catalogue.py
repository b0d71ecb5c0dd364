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
from adaptive_depth_ros.networks.dinov2.sizes import SMALL
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint, find_checkpoint
from adaptive_depth_ros.settings import ModelSettings

SHIPPED_MODEL = Path(__file__).parents[1] / "weights"
OTHER_SHIPPED = ("large", "rendered")
STARTERS = "domains"
OPEN_MODEL = SHIPPED_MODEL / "rendered"
OPEN_TERMS = "Apache-2.0"
"""Beside a base model with these, a non-commercial domain must be asked for by name."""


def _model_folder(model: str) -> Path:
    """A model of the user's own comes before a shipped one of the same name."""
    folder = as_path(model) or SHIPPED_MODEL
    if (folder / (BASE + SUFFIX)).is_file():
        return folder
    if model in OTHER_SHIPPED:
        return SHIPPED_MODEL / model
    raise ModelError(
        f"no {BASE}{SUFFIX} in {folder}; give a folder written by pretrain, "
        + " or ".join(OTHER_SHIPPED)
    )


def open_bank(settings: ModelSettings) -> tuple[Bank, Checkpoint | None]:
    """The bank that `settings` name, and their hub backbone, which has a folder inside it."""
    folder = as_path(settings.bank)
    if folder is None:
        raise SettingsError("bank is empty; give a folder")
    if checkpoint := find_checkpoint(settings.model, folder):
        return Bank(checkpoint.folder_in(folder), checkpoint.sha256), checkpoint
    return Bank(folder, SMALL.sha256), None


def guide() -> Domain:
    """The base model that guides a hub backbone. It adds no terms to the backbone's own."""
    return read_domain(OPEN_MODEL / (BASE + SUFFIX))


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
        bank, checkpoint = open_bank(settings)
        if checkpoint:
            return cls(_backbone_base(checkpoint), {}, bank, Contents(), checkpoint).reloaded()
        folder = _model_folder(settings.model)
        base = read_domain(folder / (BASE + SUFFIX))
        if base.encoder_sha256 != base.shape.encoder_size.sha256:
            raise ModelError(f"the model in {folder} was made for an unknown encoder")
        starters = Bank(folder / STARTERS, base.encoder_sha256).read()
        if problems := starters.problems | starters.foreign:
            raise ModelError("; ".join(problems.values()))
        bank = Bank(bank.folder, base.encoder_sha256)
        return cls(base, starters.domains, bank, Contents()).reloaded()

    @property
    def domains(self) -> dict[str, Domain]:
        """Every domain that may be selected unasked, by name, without the base model."""
        withheld = self._withheld
        return self.starters | {k: v for k, v in self.contents.domains.items() if k not in withheld}

    @property
    def _withheld(self) -> dict[str, str]:
        return {
            name: f"domain {name!r} has non-commercial terms, unlike this model; "
            "to use it all the same, name it in the setting domain or domains"
            for name, domain in self.contents.domains.items()
            if self.base.about.get("terms") == OPEN_TERMS and domain.is_non_commercial
        }

    @property
    def skipped(self) -> set[str]:
        """Why each of the bank's files that is not in `domains` is not."""
        return {
            *(self.contents.problems | self.contents.foreign).values(),
            *self._withheld.values(),
        }

    def reloaded(self) -> Catalogue:
        """A snapshot with the bank as it is now."""
        now = replace(self, contents=self.bank.read(self.contents))
        for reason in sorted(now.skipped - self.skipped):
            logging.getLogger(__name__).warning("Skipped: %s", reason)
        return now

    def with_domain(self, domain: Domain) -> Catalogue:
        """A snapshot as it would be once `domain` is stored, and asked for."""
        domains = self.contents.domains | {domain.name: domain}
        contents = replace(self.contents, domains=domains, stamps={})
        return replace(self, starters=self.starters | {domain.name: domain}, contents=contents)

    def weights_of(self, domain: Domain) -> Domain:
        """The domain, or the base model if it has no weights of its own."""
        return domain if domain.tensors else self.base

    def get(self, name: str) -> Domain:
        """A domain, or the base model, by name."""
        stored = self.starters | self.contents.domains | {BASE: self.base}
        if name not in stored:
            reasons, known = (
                self.contents.problems | self.contents.foreign,
                ", ".join([BASE, *self.domains]),
            )
            raise ModelError(reasons.get(name) or f"no domain {name!r}; there are: {known}")
        return stored[name]
