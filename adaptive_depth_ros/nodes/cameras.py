"""Each camera's settings, which are the node's unless a parameter NAME.SETTING says otherwise."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.settings import SHARED_SETTINGS

NODE_WIDE = (*SHARED_SETTINGS, "autostart", "bag", "cameras", "watch_bank")
_MOST_CAMERAS = 16


@dataclass(frozen=True)
class CameraValues(Mapping[str, Any]):
    """A view of the node's values, so it follows their changes. An only camera has no name."""

    name: str
    of_node: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.of_node.get(f"{self.name}.{key}", self.of_node[key])

    def __iter__(self) -> Iterator[str]:
        return (key for key in self.of_node if "." not in key)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def camera_values(values: Mapping[str, Any]) -> list[CameraValues]:
    """The cameras that the `cameras` parameter names."""
    names = values["cameras"].replace(",", " ").split()
    valid = {name for name in names if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)}
    if not len(valid) == len(names) <= _MOST_CAMERAS:
        raise SettingsError(
            f"cameras is {values['cameras']!r}; give up to {_MOST_CAMERAS} different names "
            "of letters, digits and underscores"
        )
    for name, _, key in (key.partition(".") for key in values if "." in key):
        if name not in names:
            raise SettingsError(f"{name}.{key} is set, but cameras does not list {name!r}")
        if key in NODE_WIDE:
            raise SettingsError(f"{name}.{key} is set, but all cameras share one {key}")
    return [CameraValues(name, values) for name in names or [""]]
