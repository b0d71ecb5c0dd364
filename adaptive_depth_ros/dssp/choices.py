"""Which domains a frame may use under the current settings."""

from __future__ import annotations

from dataclasses import dataclass

from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.literal import with_newest_shared_prompt
from adaptive_depth_ros.dssp.selection import Router
from adaptive_depth_ros.settings import Settings


@dataclass(frozen=True)
class Choices:
    """Never changed, only replaced, so that a frame in flight on another thread sees one state."""

    settings: Settings
    catalogue: Catalogue
    candidates: dict[str, Domain]
    router: Router
    pinned: Domain | None

    @classmethod
    def build(cls, settings: Settings, catalogue: Catalogue) -> Choices:
        """Resolve the names in `settings`, or say which is unknown."""
        domains = catalogue.domains
        if settings.shared_prompt == "newest":
            domains = with_newest_shared_prompt(domains)

        def named(name: str) -> Domain:
            return domains.get(name) or catalogue.get(name)

        names = settings.domains.replace(",", " ").split() or list(domains)
        candidates = {name: named(name) for name in names if name != BASE}
        router = Router(catalogue.base, list(candidates.values()))
        return cls(
            settings,
            catalogue,
            candidates,
            router,
            named(settings.domain) if settings.domain else None,
        )

    def domain(self, name: str) -> Domain:
        """The domain to run when `name` is selected."""
        return self.pinned or self.candidates.get(name, self.catalogue.base)
