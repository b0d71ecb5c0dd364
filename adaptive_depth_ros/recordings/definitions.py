"""Message types beyond the standard ones, for bags that do not define them."""

EXTRA_TYPES: dict[str, str] = {}
"""Each type's .msg text, by a name such as "package/msg/Type". It may use the others."""
