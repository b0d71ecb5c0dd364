"""sensor_msgs LaserScan."""

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.messages.fields import Fields, Message
from adaptive_depth_ros.obstacles.beams import Scan


def scan_fields(scan: Scan) -> Fields:
    """A LaserScan, but for its header."""
    return {
        "angle_min": scan.fan.first_rad,
        "angle_max": float(scan.fan.angles_rad[-1]),
        "angle_increment": scan.fan.step_rad,
        "time_increment": 0.0,
        "scan_time": 0.0,
        "range_min": scan.least_m,
        "range_max": scan.reach_m,
        "ranges": scan.ranges_m,
        "intensities": np.zeros(0, np.float32),
    }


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
