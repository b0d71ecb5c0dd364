"""`adaptive-depth domains`."""

import json
from enum import Enum
from typing import Annotated

import typer

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.settings import ModelSettings


class Action(str, Enum):
    """What to do with the bank."""

    LIST = "list"
    SHOW = "show"
    REMOVE = "remove"
    ROLLBACK = "rollback"


@with_settings
def domains(
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    name: Annotated[str, typer.Argument(help="The domain.")] = "",
    *,
    settings: ModelSettings,
) -> None:
    """List the domains, or show, remove or roll back one. Rolling back undoes a removal too."""
    from adaptive_depth_ros.bank.catalogue import Catalogue, open_bank

    if action != Action.LIST and not name:
        raise DepthError(f"name the domain to {action.value}")
    if action == Action.REMOVE:
        open_bank(settings)[0].remove(name)
        console.print(f"removed {name}; `adaptive-depth domains rollback {name}` brings it back")
    elif action == Action.ROLLBACK:
        bank, _ = open_bank(settings)
        bank.roll_back(name)
        gone = f"had no earlier version, and is set aside in {bank.folder / '.history' / name}"
        console.print(name, "is back at its previous version" if bank.path(name).exists() else gone)
    elif action == Action.SHOW:
        console.print(
            json.dumps(Catalogue.load(settings).get(name).about, indent=2, ensure_ascii=False)
        )
    else:
        catalogue = Catalogue.load(settings)
        rows = [
            (
                name,
                "bank" if name in catalogue.contents.domains else "starter",
                *(domain.about.get(key, "") for key in ("learned_at", "frames", "abs_rel")),
                len(catalogue.bank.versions(name)),
            )
            for name, domain in catalogue.domains.items()
        ]
        print_table(
            ("domain", "from", "learned", "frames", "held-back AbsRel", "earlier versions"), rows
        )
        console.print(f"bank {catalogue.bank.folder}, hash {catalogue.contents.digest}")
