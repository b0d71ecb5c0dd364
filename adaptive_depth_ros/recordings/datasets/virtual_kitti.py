"""Virtual KITTI 1 and 2: z in centimetres, with the sky on the far plane."""

from functools import cached_property
from pathlib import Path

import numpy as np
from typing_extensions import override

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.recordings.datasets.clip import Clip, nearby
from adaptive_depth_ros.recordings.folder import Truth, read_depth

_SIZE = (1242, 375)
_SKY_FROM_M = 655.0
"""The far plane is at 655.35 m, and the dataset's notes also give 655.3."""
_VARIATION = r"[a-z0-9-]+"


class _VirtualKitti(Clip):
    is_video = True
    units_per_metre = 100

    @override
    def truth(self, key: str) -> Truth:
        depth_m = read_depth(self._truth_path(key), self.units_per_metre)
        sky = depth_m >= _SKY_FROM_M
        return np.where(sky, np.float32(np.nan), depth_m), sky.astype(np.float32)


class VirtualKitti1(_VirtualKitti):
    """One variation of one world."""

    title = "Virtual KITTI 1"
    above = (r"vkitti_1[.\d]+_rgb",)
    routes = (rf"vkitti_1[.\d]+_rgb/\d{{4}}/{_VARIATION}",)
    files = r"\d{5}\.png"
    named_by = slice(-2, None)
    lens = Camera(*_SIZE, 725, 725, 620.5, 187)
    truth_hint = "unpack vkitti_1.3.1_depthgt.tar beside vkitti_1.3.1_rgb"

    @cached_property
    @override
    def truth_folder(self) -> Path | None:
        archive, world, variation = self.folder.parts[-3:]
        depth = archive.replace("_rgb", "_depthgt")
        inside = f"{depth}/{world}/{variation}"
        return nearby(self.folder.parents[2], 1, inside, f"{depth}/{inside}")


class VirtualKitti2(_VirtualKitti):
    """One camera in one variation of one scene."""

    title = "Virtual KITTI 2"
    above = (r"vkitti_2[.\d]+_rgb",)
    routes = tuple(rf"Scene\d\d/{_VARIATION}/frames/rgb/Camera_{number}" for number in (0, 1))
    files = r"rgb_\d{5}\.jpg"
    named_by = slice(-5, -3)
    truth_hint = "unpack vkitti_2.0.3_depth.tar in the same folder as the images' archive"

    def _companion(self, archive: str, inside: str) -> Path | None:
        """The archives may share one tree, or each have a folder of its name."""
        inside = "/".join((*self.folder.parts[-5:-3], inside))
        return nearby(self.folder.parents[4], 1, inside, f"vkitti_2*_{archive}/{inside}")

    @cached_property
    @override
    def lens(self) -> Camera:
        remedy = "unpack vkitti_2.0.3_textgt.tar.gz for intrinsic.txt"
        with self._calibration(self._companion("textgt", "intrinsic.txt"), remedy) as path:
            rows = map(str.split, path.read_text("utf-8").splitlines()[1:])
            lenses = {f"Camera_{row[1]}": row[2:] for row in rows if row}
            fx, fy, cx, cy = map(float, lenses[self.folder.name])
            return Camera(*_SIZE, fx, fy, cx, cy)

    @cached_property
    @override
    def truth_folder(self) -> Path | None:
        return self._companion("depth", f"frames/depth/{self.folder.name}")

    @override
    def truth_file(self, key: str) -> str:
        return super().truth_file(key).replace("rgb_", "depth_")
