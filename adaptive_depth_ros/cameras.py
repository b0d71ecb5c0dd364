"""Each camera's settings, which are the rig's unless a NAME.SETTING says otherwise."""

import re
from collections.abc import Mapping
from typing import Any

from adaptive_depth_ros.declarations import specs
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.settings import (
    SHARED_SETTINGS,
    CameraSettings,
    OutputSettings,
    Settings,
    TruthSettings,
)

Cameras = dict[str, dict[str, Any]]
"""The settings of each camera, by its name. An only camera's is empty."""
_OWN = {spec.name for spec in specs(Settings, CameraSettings, TruthSettings, OutputSettings)}
_OWN = _OWN - {*SHARED_SETTINGS, "base_frame", "rig_timeout"} | {"reliable_input"}
_MOST_CAMERAS = 16


def camera_names(text: str) -> list[str]:
    """The names in the `cameras` setting."""
    return text.replace(",", " ").split()


def camera_values(values: Mapping[str, Any]) -> Cameras:
    """Of each camera that `cameras` names. It reads /NAME/image_raw, unless a topic is given."""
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
        if key not in _OWN:
            raise SettingsError(f"{name}.{key} is set, but all cameras share one {key}")
    cameras = {
        name: {k: values.get(f"{name}.{k}", value) for k, value in values.items() if "." not in k}
        for name in names or [""]
    }
    for name in names:
        cameras[name]["image_topic"] = cameras[name].get("image_topic") or f"/{name}/image_raw"
    return cameras
