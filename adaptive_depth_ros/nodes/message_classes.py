"""rclpy's message classes, of packages that may not be installed."""

import importlib
import importlib.util


def message_class(kind: str) -> type | None:
    """The class of a type such as "tf2_msgs/msg/TFMessage"; None if its package is missing."""
    package, _, name = kind.split("/")
    if not importlib.util.find_spec(package):
        return None
    return getattr(importlib.import_module(f"{package}.msg"), name, None)


def missing_package(topic: str, kind: str) -> str:
    """What to tell the user if a topic's type has no class."""
    package = kind.partition("/")[0]
    return "" if message_class(kind) else f"{topic} carries {kind}; install or source {package}"
