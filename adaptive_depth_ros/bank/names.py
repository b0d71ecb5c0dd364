"""Domain names. Kept apart from the domain file, so that checking one needs no torch."""

import re

from adaptive_depth_ros.errors import ModelError

BASE = "base"
_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_name(name: str) -> str:
    """Refuse a name that is reserved, or that could leave the bank's folder."""
    if not _NAME.fullmatch(name) or name.lower() == BASE:
        raise ModelError(
            f"{name!r} cannot name a domain: use up to 64 letters, digits, '_', '-' and '.', "
            f"starting with a letter or digit, and not {BASE!r}"
        )
    return name
