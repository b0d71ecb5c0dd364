"""Users' text, made safe for a terminal."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Controls, overrides of the text's direction, and the bytes of a name that is not UTF-8."""


def printable(text: object) -> str:
    """Text in which whatever a terminal would obey, short of a new line, is spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
