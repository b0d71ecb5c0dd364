"""Cityscapes, and its foggy and rainy copies, which share the clear frames' disparity."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
from typing_extensions import override

from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.recordings.datasets.clip import Clip, nearby
from adaptive_depth_ros.recordings.folder import Truth, read_depth


def _scene(key: str) -> str:
    return key.partition("_leftImg8bit")[0]


class Cityscapes(Clip):
    """One city of one split."""

    title = "Cityscapes"
    above = (r"leftImg8bit_train\w+",)
    routes = tuple(
        f"leftImg8bit{weather}/train|val|test|train_extra/[a-z-]+"
        for weather in ("", "_foggy", "_foggyDBF", "_rain")
    )
    files = r"[a-z-]+_\d{6}_\d{6}_leftImg8bit[\w.]*\.png"
    truth_hint = "unpack the split's disparity and camera archives beside the leftImg8bit folder"

    def _companion(self, kind: str) -> Path | None:
        inside = "/".join((kind, *self.folder.parts[-2:]))
        return nearby(self.folder.parents[2], 1, inside, f"*/{inside}")

    @cached_property
    def _cameras(self) -> Path | None:
        return self._companion("camera")

    def _stereo(self, key: str) -> tuple[Camera, float]:
        """The left camera, and the baseline in metres."""
        name = f"{_scene(key)}_camera.json"
        remedy = f"unpack the camera archive, with {name}, beside the leftImg8bit folder"
        with self._calibration(self._cameras / name if self._cameras else None, remedy) as path:
            content = json.loads(path.read_bytes())
            fx, fy, cx, cy = (float(content["intrinsic"][k]) for k in ("fx", "fy", "u0", "v0"))
            return Camera(2048, 1024, fx, fy, cx, cy), float(content["extrinsic"]["baseline"])

    @override
    def camera(self, key: str) -> Camera:
        return self._stereo(key)[0]

    @cached_property
    @override
    def truth_folder(self) -> Path | None:
        return self._companion("disparity") if self._cameras else None

    @override
    def truth_file(self, key: str) -> str:
        return f"{_scene(key)}_disparity.png"

    @override
    def truth(self, key: str) -> Truth:
        camera, baseline_m = self._stereo(key)
        disparity = (read_depth(self._truth_path(key), 1) - 1) / 256
        disparity[disparity == 0] = np.nan
        return (camera.fx * baseline_m / disparity).astype(np.float32), None
