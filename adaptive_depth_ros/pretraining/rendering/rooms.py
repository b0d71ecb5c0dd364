"""Rooms and halls. Doors and furniture have their real sizes, which carry the scale."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Material, Scene
from adaptive_depth_ros.pretraining.rendering.streets import add_parcel, add_person
from adaptive_depth_ros.pretraining.rendering.textures import Pattern


def _wood(scene: Scene) -> Material:
    return scene.material(Pattern.GRAIN, Pattern.PLAIN, hue=(0.04, 0.12), value=(0.25, 0.95))


def _add_legs(scene: Scene, width: float, depth: float, height: float, side: float) -> None:
    material = _wood(scene) if scene.chance(0.5) else scene.grey(0.05, 0.7)
    for end in (-1, 1):
        scene.add_pair(
            (width / 2 - side, end * (depth / 2 - side), 0), (side, side, height), material
        )


def _add_clutter(scene: Scene, width: float, depth: float, height: float) -> None:
    """Add mugs, bottles, books and paper on a surface."""
    kinds = ((0.085, 0.085, 0.1), (0.07, 0.07, 0.26), (0.16, 0.23, 0.035), (0.21, 0.3, 0.003))
    for _ in range(scene.rng.integers(1, 9)):
        kind = int(scene.rng.integers(len(kinds)))
        at = (scene.between(-0.42, 0.42) * width, scene.between(-0.35, 0.35) * depth, height)
        material = scene.material(
            Pattern.PLAIN, Pattern.PICTURE, saturation=0.9, value=(0.2, 1), period_m=0.3
        )
        scene.add(at, kinds[kind], material, "post" if kind < 2 else "box")


def _add_table(scene: Scene) -> None:
    width, depth, height = (
        scene.between(0.9, 1.9),
        scene.between(0.65, 0.95),
        scene.between(0.72, 0.77),
    )
    _add_legs(scene, width, depth, height - 0.03, 0.05)
    scene.add((0, 0, height - 0.035), (width, depth, 0.035), _wood(scene))
    _add_clutter(scene, width, depth, height)
    if scene.chance(0.5):
        dark, screen_m = scene.grey(0.04, 0.3), scene.between(0.4, 0.58)
        picture = scene.material(Pattern.PICTURE, value=(0.03, 0.7), period_m=0.6)
        scene.add((0, 0.24, height), (0.08, 0.05, 0.2), dark)
        scene.add((0, 0.2, height + 0.1), (screen_m, 0.04, 0.34), dark)
        scene.add((0, 0.178, height + 0.12), (screen_m - 0.04, 0.005, 0.3), picture)
        keys = scene.material(Pattern.KEYS, saturation=0.05, period_m=0.3)
        scene.add((0, -0.15, height), (0.44, 0.14, 0.025), keys)


def _add_chair(scene: Scene) -> None:
    material = scene.material(Pattern.MOTTLE, Pattern.GRAIN)
    _add_legs(scene, 0.45, 0.45, 0.43, 0.035)
    scene.add((0, 0, 0.42), (0.45, 0.45, 0.05), material)
    scene.add_pair((0.2, 0.21, 0.45), (0.035, 0.035, 0.4), material)
    scene.add((0, 0.21, 0.62), (0.44, 0.04, scene.between(0.2, 0.35)), material)


def _add_sofa(scene: Scene) -> None:
    width, cloth = scene.between(0.9, 2.2), scene.material(Pattern.MOTTLE)
    scene.add((0, 0, 0.06), (width, 0.85, 0.36), cloth)
    scene.add((0, 0.33, 0.4), (width, 0.2, 0.45), cloth)
    scene.add_pair((width / 2, 0, 0.06), (0.18, 0.88, 0.56), cloth)
    scene.add_pair(
        (width / 4, 0.15, 0.4), (0.45, 0.2, 0.4), scene.material(Pattern.PICTURE), "ball"
    )


def _add_shelf(scene: Scene) -> None:
    width, boards, wood = scene.between(0.7, 1.8), int(scene.rng.integers(3, 7)), _wood(scene)
    scene.add_pair((width / 2, 0.2, 0), (0.03, 0.36, boards * 0.36 - 0.33), wood)
    for board in range(boards):
        scene.add((0, 0.2, board * 0.36), (width, 0.36, 0.03), wood)
        filled = width * scene.between(0.2, 0.95)
        at = (scene.between(-0.5, 0.5) * (width - filled), 0.24, board * 0.36 + 0.03)
        scene.add(at, (filled, 0.2, scene.between(0.18, 0.29)), scene.material(Pattern.BOOKS))


def _add_counter(scene: Scene) -> None:
    doors, front, metal = int(scene.rng.integers(1, 5)), _wood(scene), scene.grey(0.1, 0.8)
    scene.add((0, 0.1, 0), (doors * 0.55, 0.56, 0.87), scene.grey(0.1, 0.3))
    scene.add((0, 0.08, 0.87), (doors * 0.55 + 0.02, 0.62, 0.04), scene.material(Pattern.MOTTLE))
    _add_clutter(scene, doors * 0.55, 0.5, 0.91)
    hanging = scene.chance(0.6)
    for door in range(doors):
        x = (door - (doors - 1) / 2) * 0.55
        scene.add((x, -0.19, 0.1), (0.535, 0.02, 0.75), front)
        scene.add((x, -0.21, 0.76), (0.13, 0.025, 0.018), metal)
        if hanging:
            scene.add((x, 0.24, 1.42), (0.535, 0.32, 0.72), front)


def _add_plant(scene: Scene) -> None:
    leaves = scene.material(Pattern.LEAVES, hue=(0.2, 0.35), saturation=0.9, value=(0.15, 0.5))
    scene.add((0, 0, 0), (0.28, 0.28, 0.3), scene.material(), "post")
    scene.add((0, 0, 0.25), (0.6, 0.6, scene.between(0.5, 1.3)), leaves, "foliage")


def _add_fitting(scene: Scene) -> None:
    """Add a door, a window or a picture, flat on the wall behind the current frame."""
    trim = scene.grey(0.6, 1)
    if scene.chance(0.4):
        scene.add((0, 0.4, 0), (1.0, 0.05, 2.1), trim)
        scene.add((0, 0.39, 0.01), (0.84, 0.05, 2.02), _wood(scene))
        scene.add((0.33, 0.33, 1.02), (0.12, 0.05, 0.025), scene.grey(0.1, 0.7))
        return
    window = scene.chance(0.5)
    width, height = (scene.between(0.8, 1.3) * (1.1 if window else 0.55) for _ in "xz")
    glare = scene.material(Pattern.PLAIN, Pattern.PICTURE, hue=(0.5, 0.65), value=(1.2, 2))
    base = 0.9 if window else scene.between(1.1, 1.5)
    scene.add((0, 0.4, base), (width + 0.1, 0.05, height + 0.1), trim)
    scene.add(
        (0, 0.39, base + 0.05),
        (width, 0.05, height),
        glare if window else scene.material(Pattern.PICTURE),
    )


_ALONG_WALLS = (_add_table, _add_sofa, _add_shelf, _add_counter, _add_plant, add_parcel)
_IN_THE_OPEN = (_add_table, _add_table, _add_chair, _add_chair, add_parcel, add_person, _add_shelf)


def _add_wall(scene: Scene, length: float, away: float, height: float, yaw: float) -> None:
    paint = scene.material(
        *[Pattern.PLAIN] * 5,
        Pattern.BRICKS,
        Pattern.TILES,
        hue=(0, 0.6),
        saturation=0.25,
        value=(0.6, 1),
    )
    cos, sin = math.cos(yaw), math.sin(yaw)
    scene.move_to(0, 0, yaw=yaw)
    scene.add((0, away + 0.1, 0), (length + 0.4, 0.2, height), paint)
    scene.add((0, away, 0), (length, 0.03, 0.09), scene.grey(0.3, 1))
    along = -length / 2 + scene.between(0.6, 1.2)
    while along < length / 2 - 0.6:
        scene.move_to(cos * along - sin * (away - 0.4), sin * along + cos * (away - 0.4), yaw=yaw)
        if scene.chance(0.55):
            _add_fitting(scene)
        if scene.chance(0.7):
            _ALONG_WALLS[scene.rng.integers(len(_ALONG_WALLS))](scene)
        along += scene.between(1.3, 2.3)


def build_room(scene: Scene) -> tuple[float, float, float]:
    """Fill `scene` with a room; return the camera's x, y and heading."""
    hall = scene.chance(0.25)
    width, length = scene.between(2.8, 12 if hall else 6), scene.between(3.2, 24 if hall else 7)
    height = scene.between(2.7, 5 if hall else 3)
    floor = scene.material(
        Pattern.PLANKS, Pattern.TILES, Pattern.MOTTLE, hue=(0, 0.15), value=(0.25, 0.85)
    )
    scene.add((0, 0, -1), (width + 1, length + 1, 1), floor)
    scene.add((0, 0, height), (width + 1, length + 1, 1), scene.grey(0.75, 1))
    for quarter in range(4):
        along, across = (length, width) if quarter % 2 else (width, length)
        _add_wall(scene, along, across / 2, height, quarter * math.pi / 2)
    x, y = scene.between(-1, 1) * (width / 2 - 1.2), scene.between(-1, 0.3) * (length / 2 - 1.2)
    taken = [(x, y)]
    if scene.chance(0.3):
        taken.append((x, y + scene.between(0.8, 1.3)))
        scene.move_to(*taken[-1], yaw=scene.between(-0.5, 0.5))
        _add_table(scene)
    for _ in range(round(width * length * scene.between(0.1, 0.45))):
        at = (scene.between(-1, 1) * (width / 2 - 0.9), scene.between(-1, 1) * (length / 2 - 0.9))
        if all(math.dist(at, other) > 1.1 for other in taken):
            taken.append(at)
            scene.move_to(*at, yaw=scene.between(0, 6.3))
            _IN_THE_OPEN[scene.rng.integers(len(_IN_THE_OPEN))](scene)
    return x, y, scene.between(-0.7, 0.7)
