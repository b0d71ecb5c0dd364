"""Light the hits by day or night, add sky and fog, and expose the picture."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.pretraining.rendering.occlusion import openness, unshadowed
from adaptive_depth_ros.pretraining.rendering.raycast import Hits, per_pixel
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.surfaces import albedo, wrapped
from adaptive_depth_ros.pretraining.rendering.textures import noise

_SUN_AWAY_M = 300.0


class Weather(NamedTuple):
    """What the light and the air are like outdoors."""

    night: bool = False
    visibility_m: float = 1000.0


def _dot(first: NDArray, second: NDArray) -> Floats:
    return np.asarray(first[0] * second[0] + first[1] * second[1] + first[2] * second[2])


def _towards(light_m: NDArray, hits: Hits) -> tuple[Floats, Floats]:
    offsets_m = light_m.astype(np.float32)[:, None, None] - hits.points_m
    reach_m = np.sqrt(_dot(offsets_m, offsets_m))
    return offsets_m / reach_m, reach_m


def _sky(scene: Scene, rays: Floats, clouds: Floats) -> tuple[Floats, Floats]:
    """The sky's colour along unit `rays`, and at the horizon."""
    height = rays[2].clip(0.01, 1)
    green = scene.between(0.5, 0.8)
    blue = np.array([green * scene.between(0.45, 0.85), green, 1], np.float32)
    white = np.array([scene.between(0.88, 1), 0.96, scene.between(0.9, 1.03)], np.float32)
    white *= scene.between(0.6, 1.5)
    billows = wrapped(clouds, *(rays[:2] / (height + 0.15) * scene.between(10, 30)))
    cloud = (billows * scene.between(0.3, 1) + scene.between(-1.5, 2)).clip(0, 1)
    pale = np.maximum(cloud, np.exp(-height * scene.between(3, 9)))[..., None]
    return blue * (1 - pale) + white * pale * (1 - 0.07 * (billows * cloud)[..., None]), white


def _headlamps(scene: Scene, hits: Hits, rays: Floats) -> Floats:
    """A dipped beam from the camera, and pools of street light."""
    middle = rays[:, rays.shape[1] // 2, rays.shape[2] // 2]
    beam = _dot(middle, rays).clip(0) ** scene.between(2, 10) / (1 + (hits.points_m[2] / 1.2) ** 2)
    light = beam * scene.between(0.2, 1.2) / (1 + (hits.depth_m / scene.between(7, 20)) ** 2)
    for _ in scene.times(0, 4):
        lamp_m = np.array([scene.around(9), scene.between(0, 60), scene.between(4, 8)])
        direction, reach_m = _towards(lamp_m, hits)
        light += _dot(direction, hits.normals).clip(0) * scene.between(5, 25) / (reach_m**2 + 9)
    return np.asarray(light, np.float32)


def _light(scene: Scene, hits: Hits, focal: float, night: bool) -> tuple[NDArray, NDArray, NDArray]:
    """Ambient light, direct light, and the direction that it comes from."""
    sun = np.array([scene.around(1.6), scene.around(1.6), 1])
    sun /= np.linalg.norm(sun)
    source_m = sun * _SUN_AWAY_M if scene.outdoors else np.array(scene.lamp_m)
    direction, reach_m = _towards(source_m, hits)
    direct = _dot(direction, hits.normals).clip(0)
    if not scene.outdoors:
        direct *= 2.2 / (1 + reach_m * scene.between(0.2, 0.9))
    contrast = scene.between(0.02, 0.9) if scene.outdoors else scene.between(0.15, 0.7)
    softness = scene.scaled(0.7, 2 if scene.outdoors else 6)
    if contrast > 0.2 and not night:
        direct *= unshadowed(scene, hits, source_m, softness)
    glow = np.array([scene.around(0.25), scene.around(0.25), scene.between(0, 0.3)], np.float32)
    ambient = (0.8 + _dot(glow, hits.normals)) * openness(hits, focal) ** scene.between(0.4, 1.4)
    return (1.05 - contrast) * ambient, 1.5 * contrast * direct, direction


def shade(scene: Scene, hits: Hits, focal: float, weather: Weather) -> Pixels:
    """The RGB picture."""
    rays: NDArray = hits.rays / np.sqrt(_dot(hits.rays, hits.rays))
    clouds = noise(np.random.default_rng(scene.rng.getrandbits(32)), 2, 6, 14, 18)
    ambient, direct, direction = _light(scene, hits, focal, weather.night)
    daylight = scene.scaled(0.004, 0.06) if weather.night else 1.0
    light = (ambient + direct) * daylight
    if weather.night:
        light += _headlamps(scene, hits, rays)
    materials = [(solid.material.gloss, solid.material.glows) for solid in scene.solids]
    gloss, glows = per_pixel(materials, hits.solid)
    square = -_dot(rays, hits.normals)
    mirrored = rays + 2 * square * hits.normals
    surroundings = wrapped(clouds, mirrored[0] * 50 + mirrored[1] * 30, mirrored[2] * 70).clip(0)
    sheen = (0.1 + 0.5 * (1 - square) ** 3) * (surroundings + 0.3) * ambient
    sheen += np.exp((_dot(mirrored, direction) - 1) * scene.between(10, 60)) * direct
    # Colours are as displayed, so light enters by about the root of its power.
    light = np.where(glows > 0, np.float32(1.8), light.clip(1e-6) ** scene.between(0.5, 0.75))
    picture = albedo(scene, hits, focal) * light[..., None] + (gloss * sheen * daylight)[..., None]
    if scene.outdoors:
        sky, horizon = (colour * daylight**0.75 for colour in _sky(scene, rays, clouds))
        clear = np.exp(-hits.depth_m / weather.visibility_m)[..., None]
        sky = horizon + (sky - horizon) * min(weather.visibility_m / 400, 1)
        is_sky = np.isinf(hits.depth_m)[..., None]
        picture = np.where(is_sky, sky, horizon + (picture - horizon) * clear)
    usual = float(picture[::8, ::8].mean()) + 0.02
    picture *= (scene.between(0.33, 0.55) / usual) ** (0.3 if weather.night else 0.7)
    excess = cv2.resize(
        (picture - 1).clip(0, 2), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA
    )
    bloom = cv2.resize(cv2.GaussianBlur(excess, (0, 0), 2), picture.shape[1::-1])
    picture += bloom * scene.between(0, 4 if weather.night else 0.8)
    return (cv2.GaussianBlur(picture.clip(0, 1), (0, 0), 0.55) * 255).astype(np.uint8)
