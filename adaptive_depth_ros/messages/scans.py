"""sensor_msgs LaserScan."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.obstacles import scan_of
from adaptive_depth_ros.messages.fields import Fields, Message
from adaptive_depth_ros.settings import OutputSettings

TurnsIn = Callable[[str], tuple[int, int | None]]
"""The quarter turns that make a picture upright; and by TF, those to a given frame's z axis."""
_NEAREST_M = 0.01


class ScanMessage(NamedTuple):
    """A LaserScan's frame and other fields, if there can be one, and what is wrong with it."""

    frame_id: str
    fields: Fields | None
    problem: str


def scan_message(
    depth: Depth, optical: str, settings: OutputSettings, turns_in: TurnsIn
) -> ScanMessage:
    """A scan needs a frame with x forward and z up, which the image's `optical` frame is not."""
    frame = settings.scan_frame or optical.replace("_optical", "")
    if frame == optical:
        problem = f"no scan: set scan_frame to the frame at {frame!r} with x forward and z up"
        return ScanMessage(frame, None, problem)
    upright, turns = turns_in(frame)
    if turns is None:
        turns = upright if settings.scan_frame else 0
    if (upright - turns) % 2:
        problem = f"no scan: {frame} lies on its side; set scan_frame to a frame with z up"
        return ScanMessage(frame, None, problem)
    depth = depth.turned(turns)
    scan = scan_of(depth.metres, depth.camera, depth.floor, settings.scan_top, settings.scan_range)
    fields = {
        "angle_min": scan.first_rad,
        "angle_max": scan.first_rad + scan.step_rad * (len(scan.ranges_m) - 1),
        "angle_increment": scan.step_rad,
        "time_increment": 0.0,
        "scan_time": 0.0,
        "range_min": _NEAREST_M,
        "range_max": settings.scan_range,
        "ranges": scan.ranges_m.astype(np.float32),
        "intensities": np.zeros(0, np.float32),
    }
    problem = "" if depth.floor else "no floor has been seen, so the scan marks everything"
    return ScanMessage(frame, fields, problem)


def sweep_s(message: Message) -> float:
    """How long after its stamp a scan ends; 0 if it does not say, or is no scan."""
    if not hasattr(message, "ranges"):
        return 0.0
    lengths_s = (message.time_increment * len(message.ranges), message.scan_time)
    return next((float(length_s) for length_s in lengths_s if 0 < length_s < 1), 0.0)


def decode_scan(message: Message) -> tuple[Floats, NDArray | None]:
    """The returns, (N, 3), and their seconds after the stamp if the scan has times.

    Some drivers give `range_max` itself for no return, so that counts as none. Others leave it 0.
    """
    ranges_m = np.asarray(message.ranges, np.float32)
    farthest_m = message.range_max if message.range_max > message.range_min else np.inf
    (beams,) = np.nonzero((ranges_m >= max(message.range_min, 1e-3)) & (ranges_m < farthest_m))
    angles = message.angle_min + beams * message.angle_increment
    points_m = ranges_m[beams, None] * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    timed = len(beams) and 0 < abs(message.time_increment) * len(ranges_m) < 1
    return points_m.astype(np.float32), beams * float(message.time_increment) if timed else None
