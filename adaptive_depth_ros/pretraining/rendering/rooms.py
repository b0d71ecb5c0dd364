"""Homes, offices, corridors and halls. Doors and furniture carry the scale."""

import math

from adaptive_depth_ros.pretraining.rendering import furniture, things
from adaptive_depth_ros.pretraining.rendering.bodies import add_bicycle, add_person
from adaptive_depth_ros.pretraining.rendering.scene import Material, Scene
from adaptive_depth_ros.pretraining.rendering.textures import Cutout, Pattern

_DOOR_M = 2.04
_BEYOND_M = 3.0
"""How far the floor goes on behind an open door."""


def _add_oddment(scene: Scene) -> None:
    scene.pick(
        lambda: things.add_plant(scene, scene.between(0.6, 1.6)),
        lambda: things.add_lamp(scene, scene.between(1.3, 1.7)),
        lambda: things.add_contraption(scene, scene.between(0.5, 1.6)),
        lambda: things.add_contraption(scene, scene.between(0.5, 1.6)),
        lambda: things.add_clutter(scene, 0.9, 0.9, 0, 6),
        lambda: things.add_parcel(scene),
        lambda: things.add_parcel(scene),
        lambda: add_bicycle(scene),
    )()
    scene.spots_m.append(scene.world((0, 0, 0.3)))


_ANYWHERE = (furniture.add_table, furniture.add_shelf, furniture.add_cupboard, _add_oddment)
_THEMES = (
    (furniture.add_sofa, furniture.add_sofa),
    (furniture.add_bed, furniture.add_cupboard),
    (furniture.add_counter,) * 5,
    (furniture.add_table, furniture.add_table, furniture.add_shelf),
    (furniture.add_rack, furniture.add_rack, furniture.add_shelf),
)
_IN_THE_OPEN = (furniture.add_table, furniture.add_chair, _add_oddment) * 3 + (
    add_person,
    furniture.add_sofa,
)


def _add_window(scene: Scene, trim: Material) -> None:
    width, height, sill = scene.between(0.7, 1.5), scene.between(1, 1.4), scene.between(0.8, 1)
    glare = scene.material(
        Pattern.PLAIN, Pattern.PICTURE, Pattern.LEAVES, saturation=0.2, value=(0.4, 1)
    )
    scene.add((0, 0.4, sill), (width, 0.02, height), glare._replace(glows=True))
    bars = scene.pick(Cutout.MESH, Cutout.SLATS)
    scene.add(
        (0, 0.38, sill), (width, 0.03, height), scene.cut(trim, bars, 0.3 * (bars == Cutout.SLATS))
    )
    scene.add((0, 0.36, sill - 0.04), (width + 0.12, 0.14, 0.04), trim)
    if scene.chance(0.5):
        cloth, hem = scene.cloth(), scene.pick(0.03, sill - 0.1)
        for fold in scene.times(3, 7):
            x = width / 2 + 0.2 - 0.09 * fold
            scene.add_pair((x, 0.3, hem), (0.12, 0.09, sill + height + 0.1 - hem), cloth, "post")


def _add_picture(scene: Scene) -> None:
    width, height, x = scene.scaled(0.2, 1.2), scene.scaled(0.25, 0.9), scene.around(0.5)
    z = scene.between(1.3, 1.8) - height / 2
    if scene.chance(0.6):
        scene.add((x, 0.4, z - 0.03), (width + 0.06, 0.04, height + 0.06), scene.wood())
        scene.add((x, 0.4, z), (width, 0.044, height), scene.printed())
    else:
        scene.add((x, 0.4, z), (width, 0.004, height), scene.printed())


def _add_door(scene: Scene, trim: Material, leaf: Material) -> None:
    scene.add_pair((0.45, 0.45, 0), (0.08, 0.15, _DOOR_M), trim)
    scene.add((0, 0.45, _DOOR_M), (0.98, 0.15, 0.07), trim)
    with scene.at(-0.41, 0.43, 0, scene.pick(0, 0, scene.around(1.6), 1.6)):
        scene.add((0.41, 0, 0.01), (0.82, 0.04, _DOOR_M - 0.01), leaf)
        scene.add((0.7, 0, 1.02), (0.12, 0.12, 0.022), scene.metal())
        for z in (0.2, 1.15) if scene.chance(0.4) else ():
            scene.add((0.41, 0, z), (0.55, 0.06, 0.72), leaf)
    with scene.at(scene.around(0.8), _BEYOND_M - 0.1):
        scene.pick(*_ANYWHERE)(scene)


def _paint(scene: Scene) -> Material:
    if scene.chance(0.75):
        return scene.material(saturation=scene.pick(0.15, 0.15, 0.5), value=(0.6, 1), gloss=0.1)
    patterns = (Pattern.BRICKS, Pattern.TILES, Pattern.PLANKS, Pattern.DAPPLE, Pattern.MOTTLE)
    return scene.material(*patterns, hue=(0, 0.6), saturation=0.4, value=(0.45, 1))


def _add_wall(scene: Scene, length: float, height: float, paint: Material, pieces: tuple) -> None:
    """Add a wall at y = 0.4, in bays that each hold a door or some of the `pieces`."""
    trim, leaf, bays = scene.wood(), scene.wood(), max(round(length / 1.6), 1)
    bay, start = length / bays, -length / 2 - 0.1
    scene.add(
        (0, 0.4 + _BEYOND_M + 0.1, 0), (length + 2 * _BEYOND_M + 1, 0.2, height), _paint(scene)
    )

    def build_up_to(end: float) -> None:
        scene.add(((start + end) / 2, 0.45, 0), (end - start, 0.1, height), paint)
        scene.add(((start + end) / 2, 0.4, 0), (end - start, 0.03, 0.09), trim)

    for x in ((number + 0.5) * bay - length / 2 for number in range(bays)):
        if bay > 1.1 and scene.chance(0.2):
            build_up_to(x - 0.43)
            start = x + 0.43
            with scene.at(x, 0):
                scene.add((0, 0.45, _DOOR_M), (0.86, 0.1, height - _DOOR_M), paint)
                _add_door(scene, trim, leaf)
            continue
        with scene.at(x, 0):
            if scene.chance(0.22):
                _add_window(scene, trim)
            else:
                for _ in scene.times(0, 2):
                    _add_picture(scene)
                scene.add((0.5, 0.4, scene.pick(0.3, 1.15)), (0.08, 0.02, 0.08), scene.grey(0.8, 1))
            if scene.chance(0.8 if len(pieces) > 1 else 0.2):
                scene.pick(*pieces)(scene)
    build_up_to(length / 2 + 0.1)


def _add_floor_and_ceiling(scene: Scene, width: float, length: float, height: float) -> None:
    patterns = (Pattern.PLANKS, Pattern.TILES, Pattern.MOTTLE, Pattern.MOTTLE, Pattern.PLAIN)
    hue = (0, 0.15) if scene.chance(0.7) else (0, 1)
    floor = scene.material(*patterns, hue=hue, saturation=0.6, value=(0.2, 0.85), gloss=0.5)
    size = (width + 2 * _BEYOND_M + 1, length + 2 * _BEYOND_M + 1, 1)
    scene.add((0, 0, -1), size, floor)
    ceiling = scene.grey(0.75, 1, scene.pick(Pattern.PLAIN, Pattern.PLAIN, Pattern.TILES))
    scene.add((0, 0, height), size, ceiling._replace(period_m=1.8))
    if scene.chance(0.3):
        rug = (scene.between(1, 2.5), scene.between(1, 2.5), 0.01)
        scene.add((scene.around(width / 4), scene.around(length / 4), 0), rug, scene.cloth())
    lamp = scene.pick((0.6, 0.6, 0.02), (0.15, 1.2, 0.06), (0.35, 0.35, 0.15))
    for y in range(round(length / 3)):
        at = (0, 3 * y + 1.5 - length / 2, height - lamp[2])
        scene.add(at, lamp, Material((0.9, 0.9, 0.85), glows=True))


def build_room(scene: Scene) -> tuple[float, float, float]:
    """Fill `scene` with a room; return a free place's x and y, and a heading."""
    (narrowest, widest), (shortest, longest), highest = scene.pick(
        *[((2.6, 5), (3, 6), 2.8)] * 5,
        *[((4, 7), (5, 9), 3.2)] * 2,
        ((6, 11), (8, 16), 5),
        ((1.4, 2.8), (6, 24), 3),
    )
    width, length = scene.between(narrowest, widest), scene.between(shortest, longest)
    height, is_corridor = scene.between(2.4, highest), widest < 3
    _add_floor_and_ceiling(scene, width, length, height)
    paint, pieces = (
        _paint(scene),
        (_add_oddment,) if is_corridor else _ANYWHERE + scene.pick(*_THEMES),
    )
    for quarter in range(4):
        along, across = (length, width) if quarter % 2 else (width, length)
        with scene.at(0, 0, 0, quarter * math.pi / 2), scene.at(0, across / 2 - 0.4):
            _add_wall(scene, along, height, paint if scene.chance(0.85) else _paint(scene), pieces)
    spare = (max(width / 2 - 0.9, 0.1), length / 2 - 0.9)
    x, y = scene.around(spare[0]), scene.between(-1.1, 0.1) * spare[1]
    taken = [(x, y)]
    for _ in range(round(width * length * scene.between(0.03, 0.1 if is_corridor else 0.4))):
        at = (scene.around(spare[0]), scene.around(spare[1]))
        if len(taken) < 18 and all(math.dist(at, other) > 1.15 for other in taken):
            taken.append(at)
            with scene.at(*at, 0, scene.around(3.2) if scene.chance(0.5) else 0):
                (
                    scene.pick(add_person, _add_oddment)
                    if is_corridor
                    else scene.pick(*_IN_THE_OPEN)
                )(scene)
    scene.lamp_m = (
        scene.around(spare[0]),
        scene.around(spare[1]),
        scene.between(1.9, height - 0.2),
    )
    return x, y, scene.around(0.35 if is_corridor else 1.0)
