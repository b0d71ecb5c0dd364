"""What stands beside a road, at its real size. The road runs along y."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Material, Scene
from adaptive_depth_ros.pretraining.rendering.textures import Cutout, Pattern
from adaptive_depth_ros.pretraining.rendering.things import ORIGIN, add_foliage


def add_tree(scene: Scene) -> None:
    """Add a tree: broad, pointed or bare."""
    trunk, crown = scene.between(1.5, 4), scene.between(2.5, 8)
    bark = scene.material(Pattern.MOTTLE, hue=(0.05, 0.1), value=(0.1, 0.45), gloss=0)
    kind = scene.pick("broad", "broad", "broad", "broad", "pointed", "bare")
    scene.add(ORIGIN, (crown / 14, crown / 14, trunk + crown * 0.7), bark, "shade")
    for number in range(12 if kind == "bare" else 6):
        x, y, z = (
            scene.around(0.35 * crown),
            scene.around(0.35 * crown),
            scene.between(0, crown * 0.7),
        )
        size = crown * scene.between(0.4, 0.75)
        if kind == "pointed":
            x, y, z, size = 0, 0, number * crown / 3.5, crown * (0.7 - number * 0.1)
        else:
            scene.add_rods(
                [(0, 0, trunk + z * 0.4), (x, y, trunk + z + size / 2)], crown / 55, bark
            )
        if kind != "bare":
            add_foliage(scene, (x, y, trunk + z - 0.5), (size, size, max(size * 0.85, 2)), 0.2)


def add_pole(scene: Scene) -> None:
    """Add a street lamp, a sign or a signal."""
    metal = scene.metal()
    if scene.chance(0.45):
        height = scene.between(5, 9)
        scene.add_rods([ORIGIN, (0, 0, height), (-1.6, 0, height + 0.3)], 0.14, metal)
        lamp = Material((0.9, 0.85, 0.7), glows=scene.chance(0.6))
        scene.add((-1.7, 0, height + 0.15), (0.7, 0.3, 0.18), lamp, "cushion")
        return
    height = scene.between(2.3, 3.2)
    scene.add(ORIGIN, (0.07, 0.07, height), metal, "post")
    size = scene.pick((0.62, 0.04, 0.62), (0.62, 0.04, 0.62), (0.3, 0.25, 0.9), (1.4, 0.04, 0.9))
    face = scene.printed() if size[1] < 0.1 else scene.grey(0.03, 0.2)
    scene.add((0, -0.06, height - 0.6), size, face, scene.pick("ball", "box"))


def add_bollards(scene: Scene) -> None:
    """Add a row of bollards or of cones."""
    paint = scene.pick(scene.metal(), scene.material(hue=(0, 0.12), saturation=1, value=(0.7, 1)))
    side, gap, are_cones = scene.between(0.06, 0.2), scene.between(1, 3), scene.chance(0.3)
    size = (0.3, 0.3, 0.7) if are_cones else (side, side, scene.between(0.7, 1.1))
    for number in scene.times(1, 5):
        scene.add((0, number * gap, 0), size, paint, "cone" if are_cones else "post")


def add_boundary(scene: Scene, length: float) -> None:
    """Add a hedge, a wall, a fence or a guard rail."""
    kind, height = scene.pick("hedge", "hedge", "wall", "fence", "rail"), scene.between(0.8, 2)
    if kind == "hedge":
        for _ in scene.times(2, 6):
            size = (
                scene.between(1.2, 2.5),
                scene.between(2, length / 2 + 2),
                height * scene.between(1.3, 2.4),
            )
            add_foliage(scene, (0.5, scene.around(length / 2), -0.7), size, 0.1)
    elif kind == "wall":
        masonry = scene.material(Pattern.BRICKS, Pattern.PLANKS, Pattern.MOTTLE, hue=(0, 0.12))
        scene.add(ORIGIN, (0.25, length, height), masonry)
    elif kind == "fence":
        bars = scene.cut(
            scene.pick(scene.metal(), scene.wood()), scene.pick(Cutout.BARS, Cutout.SLATS), height
        )
        with scene.at(0, 0, 0, math.pi / 2):
            scene.add(ORIGIN, (length, 0.03, height), bars)
    else:
        steel = scene.grey(0.45, 0.8)
        scene.add((0, 0, 0.45), (0.08, length + 6, 0.3), steel)
        for post in range(int(length / 2)):
            scene.add((0.08, 2 * post - length / 2, 0), (0.08, 0.1, 0.7), steel)


def add_building(scene: Scene, length: float) -> None:
    """Add a house or a block, whose front is at x = 0."""
    wall = scene.material(
        Pattern.FACADE, hue=(0, 0.16), saturation=0.55, value=(0.35, 1), gloss=0.1
    )
    storeys, depth = scene.pick(1, 2, 2, 2, 3, 4, 4, 6, 10), scene.between(7, 12)
    storey = scene.between(2.8, 3.3)
    height, roof = (
        storey * storeys,
        scene.material(Pattern.BRICKS, hue=(0, 0.08), value=(0.2, 0.6), period_m=3),
    )
    # A texture is centred on its solid, so an even count keeps whole storeys above the ground.
    sunk = storeys % 2 * storey
    scene.add(
        (depth / 2, 0, -sunk), (depth, length, height + sunk), wall._replace(period_m=2 * storey)
    )
    if storeys < 5 and scene.chance(0.6):
        with scene.at(depth / 2, 0, height, 0, 0, math.pi / 4):
            side = depth * 0.707
            scene.add((0, 0, -side / 2), (side, length - 0.05, side), roof)
    scene.add((depth / 2, 0, height), (depth + 0.7, length + 0.5, 0.25), roof)
    for _ in scene.times(0, 4):
        y, z = scene.around(length * 0.4), storey * scene.rng.randrange(storeys)
        if z:
            scene.add((-0.5, y, z), (1.0, scene.between(2, 4), 1.0), scene.grey(0.2, 0.9))
        else:
            scene.add((0, y, 0), (0.1, scene.pick(1, 2.5), 2.2), scene.wood())
            scene.add(
                (0, y, 2.4), (scene.pick(0.15, 1.5), scene.between(1, 4), 0.6), scene.printed()
            )
