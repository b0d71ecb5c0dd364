"""Obstacles as a LaserScan."""

from collections.abc import Mapping
from typing import Any

from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.obstacles import FloorFinder, scan_of

_NEAREST_M = 0.01


class ScanOutput:
    """A scan needs a frame with x forward and z up, which the image's optical frame is not."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values, self._floor = values, FloorFinder()
        self.problem = ""
        """What was wrong with the last scan."""

    def __call__(self, header: Header, depth: Depth) -> LaserScan | None:
        """The scan of one frame; None if it has no frame to be in."""
        frame = self._values["scan_frame"] or header.frame_id.replace("_optical", "")
        if frame == header.frame_id:
            self.problem = (
                f"no scan: set scan_frame to the frame at {header.frame_id!r} "
                "that has x forward and z up"
            )
            return None
        ground, reach_m = self._floor(depth.metres, depth.camera), self._values["scan_range"]
        self.problem = "" if ground else "no floor has been seen, so the scan marks everything"
        scan = scan_of(depth.metres, depth.camera, ground, self._values["scan_top"], reach_m)
        return LaserScan(
            header=Header(stamp=header.stamp, frame_id=frame),
            angle_min=scan.first_rad,
            angle_max=scan.first_rad + scan.step_rad * (len(scan.ranges_m) - 1),
            angle_increment=scan.step_rad,
            range_min=_NEAREST_M,
            range_max=reach_m,
            ranges=scan.ranges_m.tolist(),
        )
