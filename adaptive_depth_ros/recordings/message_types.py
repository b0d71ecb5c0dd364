"""Find the definition with which a bag's messages are deserialised."""

import re
from contextlib import suppress
from functools import cache

from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from adaptive_depth_ros.recordings.definitions import EXTRA_TYPES

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_IDL_HEADING = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)


def _with_standard(types: Typesdict, *, ros1: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    store.register({name: fields for name, fields in types.items() if name not in store.types})
    return store


@cache
def typestore(*, ros1: bool = False) -> Typestore:
    """The standard messages. They have not changed, so a bag's own definitions are not needed."""
    types: Typesdict = {}
    for name in TF_TYPES:
        types |= get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name)
    return _with_standard(types, ros1=ros1)


def _parse(kind: str, text: str) -> Typesdict:
    """A type and those that it uses, from .msg or IDL text as rosbag2 joins it."""
    if not re.search(r"^\s*module\s+\w+\s*\{", text, re.MULTILINE):
        return get_types_from_msg(text, kind)
    parts = filter(str.strip, _IDL_HEADING.split(text))
    return {name: fields for part in parts for name, fields in get_types_from_idl(part).items()}


@cache
def typestore_for(kind: str, recorded: str, *, ros1: bool) -> Typestore | None:
    """A store that knows `kind`: as a standard type, as `recorded` defines it, or as we do."""
    if kind in typestore(ros1=ros1).types:
        return typestore(ros1=ros1)
    for texts in ({kind: recorded} if recorded.strip() else {}, EXTRA_TYPES):
        # A broken definition fails in the parser, or in the code that is generated from it.
        with suppress(Exception):
            types = {n: f for item in texts.items() for n, f in _parse(*item).items()}
            store = _with_standard(types, ros1=ros1)
            store.get_msgdef(kind)
            return store
    return None
