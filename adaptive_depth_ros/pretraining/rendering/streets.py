"""Streets. Cars, people, lanes and storeys have their real sizes, which carry the scale."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Scene
from adaptive_depth_ros.pretraining.rendering.textures import Pattern

_LANE_M = 3.4
_GREEN = (0.16, 0.33)


def add_person(scene: Scene) -> None:
    """Add a standing adult."""
    height = scene.between(1.6, 1.88)
    top, legs = scene.material(Pattern.MOTTLE), scene.material(Pattern.MOTTLE, value=(0.05, 0.5))
    skin = scene.material(hue=(0.04, 0.09), value=(0.35, 0.9))
    for side in (-1, 1):
        stride = side * scene.between(0, 0.12)
        scene.add((side * 0.1, stride, 0), (0.16, 0.18, height * 0.5), legs, "post")
    scene.add((0, 0, height * 0.47), (0.38, 0.25, height * 0.37), top, "post")
    scene.add_pair((0.23, 0, height * 0.42), (0.11, 0.12, height * 0.42), top, "ball")
    scene.add((0, 0, height - 0.26), (0.17, 0.2, 0.25), skin, "ball")
    scene.add((0, 0.02, height - 0.15), (0.18, 0.2, 0.16), scene.grey(0.03, 0.3), "ball")


def add_parcel(scene: Scene) -> None:
    """Add a box or a bin."""
    side = scene.between(0.15, 0.7)
    size = (side, side * scene.between(0.7, 1.3), side * scene.between(0.7, 1.6))
    material = scene.material(Pattern.PLAIN, Pattern.PICTURE, Pattern.MOTTLE)
    scene.add((0, 0, 0), size, material, "box" if scene.chance(0.7) else "post")


def add_vehicle(scene: Scene) -> None:
    """Add a car or a van."""
    paint, dark = scene.material(saturation=0.8, value=(0.08, 1)), scene.grey(0.03, 0.15)
    van = scene.chance(0.2)
    width, length = scene.between(1.7, 1.9), scene.between(3.9, 4.8) + van
    height = scene.between(2.0, 2.6) if van else scene.between(1.4, 1.6)
    scene.add((0, 0, 0.25), (width, length, 0.55), paint)
    scene.add((0, 0, 0.5), (width, length * 1.02, 0.6), paint, "ball")
    scene.add((0, -0.2, 0.8), (width - 0.2, length * 0.55, height - 0.87), scene.grey(0.08, 0.3))
    scene.add((0, -0.2, height - 0.08), (width - 0.18, length * 0.56, 0.08), paint)
    if van:
        scene.add((0, -length * 0.15, 0.8), (width, length * 0.7, height - 0.8), paint)
    for end, hue in ((-1, (0, 0.02)), (1, (0.1, 0.15))):
        lamp = scene.material(hue=hue, saturation=1, value=(0.6, 1))
        scene.add_pair((width / 2 - 0.1, end * length * 0.3, 0), (0.22, 0.64, 0.64), dark, "wheel")
        scene.add_pair((width / 2 - 0.22, end * length / 2, 0.62), (0.34, 0.06, 0.15), lamp)
        scene.add((0, end * length / 2, 0.42), (0.52, 0.05, 0.12), scene.grey(0.8, 1))
        scene.add_pair(
            (width / 2 - 0.12, end * length * 0.27 - 0.2, 0.8), (0.1, 0.1, height - 0.8), paint
        )


def _add_tree(scene: Scene) -> None:
    trunk, crown = scene.between(1.8, 4), scene.between(2.5, 7)
    bark = scene.material(Pattern.MOTTLE, hue=(0.05, 0.1), value=(0.12, 0.4))
    leaves = scene.material(
        Pattern.LEAVES, hue=_GREEN, saturation=0.9, value=(0.12, 0.5), period_m=4
    )
    scene.add((0, 0, 0), (crown / 14, crown / 14, trunk + crown / 2), bark, "post")
    for _ in range(5):
        x, y = (scene.between(-0.3, 0.3) * crown for _ in "xy")
        size = crown * scene.between(0.45, 0.8)
        scene.add((x, y, trunk + scene.between(0, 0.6) * crown), (size,) * 3, leaves, "foliage")


def _add_pole(scene: Scene) -> None:
    lamp, metal = scene.chance(0.5), scene.grey(0.15, 0.7)
    height, width = (scene.between(5, 8), 0.16) if lamp else (scene.between(2.2, 3), 0.07)
    scene.add((0, 0, 0), (width, width, height), metal, "post")
    if lamp:
        scene.add((0, 0, height), (1.6, 0.2, 0.12), metal)
    else:
        sign = scene.material(Pattern.PICTURE, saturation=1, value=(0.6, 1))
        scene.add(
            (0, -0.06, height - 0.6),
            (0.62, 0.04, 0.62),
            sign,
            "ball" if scene.chance(0.5) else "box",
        )


def _add_frontage(scene: Scene, side: int, kerb_m: float) -> None:
    """Add buildings, hedges and trees along one side."""
    built, y = scene.between(0, 1), -15.0
    while y < 160:
        length, back = scene.between(7, 22), kerb_m + scene.between(2.5, 9)
        if scene.chance(built):
            wall = scene.material(
                Pattern.FACADE,
                Pattern.FACADE,
                Pattern.PLAIN,
                hue=(0, 0.16),
                value=(0.4, 1),
                period_m=3,
            )
            height = 3.0 * scene.rng.integers(1, 6)
            scene.move_to(side * (back + 5), y + length / 2)
            scene.add((0, 0, 0), (10, length, height), wall)
            scene.add((0, 0, height), (10.6, length + 0.6, 0.4), scene.grey(0.15, 0.6))
        for _ in range(scene.rng.integers(0, 3)):
            scene.move_to(
                side * (kerb_m + scene.between(1.5, 3 + 25 * (1 - built))),
                y + scene.between(0, length),
            )
            _add_tree(scene)
        scene.move_to(side * (kerb_m + 2.4), y + length / 2)
        if scene.chance(0.25):
            hedge = scene.material(Pattern.LEAVES, hue=_GREEN, value=(0.12, 0.45), period_m=2)
            scene.add((0, 0, -0.8), (1.6, length, scene.between(1.8, 3.2)), hedge, "foliage")
        elif scene.chance(0.3):
            fence = scene.material(Pattern.BRICKS, Pattern.PLANKS, hue=(0, 0.12))
            scene.add((0, 0, 0), (0.2, length * 0.8, scene.between(0.6, 2)), fence)
        scene.move_to(side * (kerb_m + 0.4), y + scene.between(0, length))
        _add_pole(scene)
        y += length + scene.between(0, 6)


def _add_traffic(scene: Scene, lanes: int, x: float, y: float) -> None:
    """Add driving and parked vehicles, clear of the camera at `x`, `y`."""
    kerb_m = lanes * _LANE_M / 2
    traffic = scene.between(0.1, 0.6)
    for lane in range(-1, lanes + 1):
        for slot in range(14):
            at_x, at_y = (lane + 0.5) * _LANE_M - kerb_m, slot * 7 + scene.between(0, 1.5)
            if scene.chance(traffic) and (abs(at_x - x) > 1.8 or abs(at_y - y) > 4.5):
                scene.move_to(at_x, at_y, yaw=scene.between(-0.06, 0.06) + math.pi * (at_x < 0))
                add_vehicle(scene)


def build_street(scene: Scene) -> tuple[float, float, float]:
    """Fill `scene` with a street; return the camera's x, y and heading."""
    lanes = int(scene.rng.integers(2, 5))
    kerb_m = lanes * _LANE_M / 2
    land = scene.material(Pattern.LEAVES, Pattern.MOTTLE, hue=(0.08, 0.3), value=(0.25, 0.55))
    paving = scene.material(
        Pattern.TILES,
        Pattern.BRICKS,
        Pattern.MOTTLE,
        hue=(0, 0.15),
        saturation=0.3,
        value=(0.35, 0.8),
    )
    white = scene.grey(0.75, 1, Pattern.MOTTLE)
    scene.add((0, 0, -1.01), (500, 500, 1), land)
    scene.add((0, 0, -1), (2 * kerb_m, 500, 1), scene.grey(0.22, 0.6, Pattern.MOTTLE))
    scene.add_pair((kerb_m + 1.1, 0, 0), (2.2, 500, 0.12), paving)
    if scene.chance(0.8):
        scene.add_pair((kerb_m - 0.25, 0, 0), (0.12, 500, 0.002), white)
        for lane in range(1, lanes):
            for dash in range(-1, 9):
                scene.add((lane * _LANE_M - kerb_m, dash * 9.0, 0), (0.13, 3, 0.002), white)
    x, y = (
        (scene.rng.integers(lanes) + scene.between(0.3, 0.7)) * _LANE_M - kerb_m,
        scene.between(0, 9),
    )
    _add_traffic(scene, lanes, x, y)
    for add in (add_person, add_parcel):
        for _ in range(scene.rng.integers(0, 9)):
            at = (scene.between(-kerb_m - 2, kerb_m + 2), y + 1.5 + 30 * scene.between(0, 1) ** 2)
            scene.move_to(*at, yaw=scene.between(0, 6.3))
            add(scene)
    for side in (-1, 1):
        _add_frontage(scene, side, kerb_m)
    for _ in range(14):
        scene.move_to(scene.between(-90, 90), scene.between(90, 180))
        _add_tree(scene)
    return x, y, scene.between(-0.15, 0.15) if scene.chance(0.65) else scene.between(-1.3, 1.3)
