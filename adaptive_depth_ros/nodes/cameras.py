"""Each camera's settings, which are the node's unless a parameter NAME.SETTING says otherwise."""

import re
from collections.abc import Mapping
from typing import Any

from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.settings import SHARED_SETTINGS

_NODE_WIDE = (*SHARED_SETTINGS, "autostart", "bag", "cameras", "watch_bank")
_MOST_CAMERAS = 16


def camera_names(text: str) -> list[str]:
    """The names in the `cameras` setting."""
    return text.replace(",", " ").split()


def camera_values(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The settings of each camera that `cameras` names. An only camera has no name."""
    names = camera_names(values["cameras"])
    valid = {name for name in names if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)}
    if not len(valid) == len(names) <= _MOST_CAMERAS:
        raise SettingsError(
            f"cameras is {values['cameras']!r}; give up to {_MOST_CAMERAS} different names "
            "of letters, digits and underscores"
        )
    for name, _, key in (key.partition(".") for key in values if "." in key):
        if name not in names:
            raise SettingsError(f"{name}.{key} is set, but cameras does not list {name!r}")
        if key in _NODE_WIDE:
            raise SettingsError(f"{name}.{key} is set, but all cameras share one {key}")
    return {
        name: {k: values.get(f"{name}.{k}", value) for k, value in values.items() if "." not in k}
        for name in names or [""]
    }
