"""Metric depth from one camera."""

from typing import TYPE_CHECKING, Any

from adaptive_depth_ros.cores import sleep_while_waiting
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.calibration import read_calibration
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.masks import Mask
from adaptive_depth_ros.settings import Settings
from adaptive_depth_ros.telemetry import turn_off_telemetry

if TYPE_CHECKING:
    from adaptive_depth_ros.estimator import DepthEstimator

__all__ = [
    "Camera",
    "Depth",
    "DepthError",
    "DepthEstimator",
    "Frame",
    "Mask",
    "Mount",
    "Settings",
    "read_calibration",
]

# Every interface, and every process that one starts, passes through here first.
turn_off_telemetry()
sleep_while_waiting()


def __getattr__(name: str) -> Any:
    """Import torch only when the estimator is asked for: the player and `inspect` never need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from adaptive_depth_ros import estimator  # noqa: PLC0415

    return getattr(estimator, name)
