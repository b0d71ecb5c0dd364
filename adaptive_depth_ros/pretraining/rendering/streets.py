"""Streets, lanes and highways. Cars, people, markings and storeys carry the scale."""

import math

from adaptive_depth_ros.pretraining.rendering import roadside, things
from adaptive_depth_ros.pretraining.rendering.bodies import add_bicycle, add_person, add_vehicle
from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.textures import Pattern

_ENDLESS_M = 500


def _add_frontage(scene: Scene, kerb_m: float, start: float) -> None:
    """Add buildings, boundaries and trees on the side of positive x, for 170 m from `start`."""
    built, wooded, y = scene.between(-0.4, 1.2), scene.rng.randint(0, 5), start
    setback = scene.between(2, 9)
    while y < start + 170:
        length = scene.between(7, 22)
        with scene.at(kerb_m, y + length / 2):
            if scene.chance(built):
                with scene.at(setback + scene.between(0, 3), 0, 0, scene.around(0.1)):
                    roadside.add_building(scene, length)
            for _ in scene.times(0, wooded):
                with scene.at(
                    scene.between(1.2, 4 + 25 * max(1 - built, 0)), scene.around(length / 2)
                ):
                    roadside.add_tree(scene)
            if scene.chance(0.55):
                with scene.at(scene.pick(0.6, 2.3), 0):
                    roadside.add_boundary(scene, length)
            if scene.chance(0.7):
                with scene.at(0.4, scene.around(length / 2)):
                    roadside.add_pole(scene)
        y += length + scene.pick(0, 0, scene.between(0, 12))


def _add_traffic(scene: Scene, lanes: int, lane_m: float, x: float, y: float) -> None:
    """Add driving and parked vehicles, clear of the camera at `x`, `y`."""
    traffic, parked = scene.between(0.02, 0.4), scene.pick(0, 0.3, 0.8)
    for lane in range(-1, lanes + 1):
        is_kerb = lane in (-1, lanes)
        at_x = (lane + 0.5 - lanes / 2) * lane_m * (0.88 if is_kerb else 1)
        for at_y in (slot * 6.5 + scene.between(0, 1.2) for slot in range(13)):
            is_clear = abs(at_x - x) > 1.9 or abs(at_y - y) > 5
            if is_clear and scene.chance(parked if is_kerb else traffic):
                turn = scene.around(1.6 if scene.chance(0.08) else 0.06)
                with scene.at(at_x + scene.around(0.25), at_y, 0, turn + math.pi * (at_x < 0)):
                    add_vehicle(scene)


def _add_road(scene: Scene, lanes: int, lane_m: float) -> None:
    kerb_m = lanes * lane_m / 2
    land = scene.material(
        Pattern.LEAVES, Pattern.MOTTLE, hue=(0.08, 0.3), value=(0.25, 0.6), gloss=0
    )
    paving = scene.material(
        Pattern.TILES,
        Pattern.BRICKS,
        Pattern.ASPHALT,
        hue=(0, 0.15),
        saturation=0.3,
        value=(0.35, 0.8),
    )
    asphalt = scene.grey(0.22, 0.65, Pattern.ASPHALT)._replace(period_m=scene.between(4, 9))
    ground = scene.pick(land, land, land, asphalt, paving, scene.grey(0.8, 1, Pattern.MOTTLE))
    white = scene.grey(0.7, 1, Pattern.MOTTLE)
    scene.add((0, 0, -1.01), (_ENDLESS_M, _ENDLESS_M, 1), ground)
    scene.add((0, 0, -1), (2 * kerb_m, _ENDLESS_M, 1), asphalt if scene.chance(0.9) else paving)
    if scene.chance(0.7):
        scene.add_pair((kerb_m + 1.1, 0, 0), (2.2, _ENDLESS_M, 0.12), paving)
    if scene.chance(0.75):
        scene.add_pair((kerb_m - 0.25, 0, 0), (0.13, _ENDLESS_M, 0.002), white)
        period_m = scene.pick(6, 9, 12, 15)
        for x in (lane * lane_m - kerb_m for lane in range(1, lanes)):
            for dash in range(-1, 9):
                scene.add((x, dash * period_m, 0), (0.14, period_m * 0.38, 0.002), white)
    if scene.chance(0.15):
        y = scene.between(8, 35)
        for stripe in range(int(2 * kerb_m)):
            scene.add((stripe + 0.5 - kerb_m, y, 0), (0.5, 3, 0.002), white)


def _add_oddment(scene: Scene) -> None:
    things.add_contraption(scene, scene.between(0.6, 2))


_ON_THE_WAY = (add_person,) * 3 + (
    things.add_parcel,
    add_bicycle,
    roadside.add_bollards,
    _add_oddment,
)


def build_street(scene: Scene) -> tuple[float, float, float]:
    """Fill `scene` with a street; return a free place's x and y, and a heading."""
    lanes, lane_m = scene.pick(1, 2, 2, 2, 3, 4, 6), scene.between(3, 3.7)
    kerb_m = lanes * lane_m / 2
    _add_road(scene, lanes, lane_m)
    x, y = (
        (scene.rng.randrange(lanes) + scene.between(0.3, 0.7)) * lane_m - kerb_m,
        scene.between(0, 9),
    )
    _add_traffic(scene, lanes, lane_m, x, y)
    for _ in scene.times(0, scene.pick(3, 16)):
        across = scene.pick(
            scene.around(kerb_m), *[scene.pick(-1, 1) * (kerb_m + scene.between(0, 2))] * 2
        )
        with scene.at(across, y + 2 + 35 * scene.between(0, 1) ** 2, 0, scene.around(3.2)):
            scene.pick(*_ON_THE_WAY)(scene)
            scene.spots_m.append(scene.world((0, 0, 0.5)))
    _add_frontage(scene, kerb_m, -15)
    with scene.at(0, 0, 0, math.pi):
        _add_frontage(scene, kerb_m, -155)
    # A street that never ended would make the middle of every picture far away.
    with scene.at(0, scene.scaled(35, 200), 0, math.pi / 2 + scene.around(0.7)):
        _add_frontage(scene, 0, -85)
    return x, y, scene.around(0.15 if scene.chance(0.65) else 1.4)
