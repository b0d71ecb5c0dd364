"""Rendered frames, from a seed."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.poses import Pose
from adaptive_depth_ros.pretraining.rendering.raycast import Boxes, Hits, cast
from adaptive_depth_ros.pretraining.rendering.rooms import build_room
from adaptive_depth_ros.pretraining.rendering.scene import Scene, Vector
from adaptive_depth_ros.pretraining.rendering.shading import Weather, shade
from adaptive_depth_ros.pretraining.rendering.streets import build_street
from adaptive_depth_ros.pretraining.rendering.viewpoints import mounted, roaming

_INDOOR_SIZES = ((448, 336),) * 4 + ((512, 288),)
_OUTDOOR_SIZES = ((448, 336), (544, 304), (544, 304), (720, 232), (720, 232))
_ELBOW_ROOM_M = 0.3


def build(seed: int, photos: Sequence[Path] = ()) -> tuple[Scene, Vector]:
    """A street for an even seed and a room for an odd one, with a free x and y, and a heading."""
    rng = random.Random(seed)  # noqa: S311 - numpy takes ten times as long for one number
    while True:
        scene = Scene(rng, outdoors=seed % 2 == 0, photos=photos)
        x, y, heading = (build_street if scene.outdoors else build_room)(scene)
        boxes = Boxes(scene.solids)
        if all(boxes.clearance_m(np.array([x, y, z])) > _ELBOW_ROOM_M for z in (0.5, 1.3)):
            return scene, (x, y, heading)


def seeds_of(scenes: str, first: int, count: int) -> range:
    """So many seeds from `first` on, of "streets", "rooms" or "all"."""
    if scenes == "all":
        return range(first, first + count)
    first += first % 2 != (scenes == "rooms")
    return range(first, first + 2 * count, 2)


def render(
    seed: int,
    mount_m: float | None = None,
    furnish: Callable[[Scene], None] | None = None,
    photos: Sequence[Path] = (),
    camera: Camera | None = None,
) -> Frame:
    """A seed's scene, from any viewpoint and in any weather, or from a given mount by day.

    The mount and the `camera` change nothing else, so they can be compared on the same scenes.
    `furnish` may add solids, in a frame on the ground below a mounted camera with y ahead.
    """
    scene, place = build(seed, photos)
    width, height = scene.pick(*(_OUTDOOR_SIZES if scene.outdoors else _INDOOR_SIZES))
    hfov_deg = scene.between(48, 80) if scene.chance(0.7) else scene.between(32, 110)
    camera = camera or Camera.from_hfov(width, height, hfov_deg + 15 * (width > 2 * height))
    pose, weather = mounted(scene, place, mount_m), Weather()
    if mount_m is None:
        pose = roaming(scene, pose, lens=0.6 / math.tan(math.radians(hfov_deg / 2)))
        visibility_m = scene.scaled(20, 200) if scene.chance(0.1) else scene.scaled(300, 2000)
        weather = Weather(scene.outdoors and scene.chance(0.13), visibility_m)
    if furnish:
        scene.move_to(*place[:2], yaw=place[2])
        furnish(scene)
    return photograph(f"{seed:07d}", scene, camera, pose, weather)[0]


def photograph(
    name: str, scene: Scene, camera: Camera, pose: Pose, weather: Weather
) -> tuple[Frame, Hits]:
    """The scene from one pose, and what each pixel shows."""
    hits = cast(Boxes(scene.solids), camera, pose)
    sky = np.isinf(hits.depth_m)
    truth_m = np.where(sky, np.float32(np.nan), hits.depth_m)
    image = shade(scene, hits, camera.focal, weather)
    return Frame(name, image, camera, truth_m=truth_m, exact=True, sky=sky.astype(np.float32)), hits
