"""Small things at their real sizes, each standing at the origin of the current frame."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Scene, Shape, Vector
from adaptive_depth_ros.pretraining.rendering.textures import Cutout, Pattern

ORIGIN = (0.0, 0.0, 0.0)


def _add_mug(scene: Scene) -> None:
    width, height = scene.between(0.07, 0.095), scene.between(0.08, 0.125)
    glaze = scene.printed() if scene.chance(0.3) else scene.material(saturation=1, gloss=0.8)
    scene.add(ORIGIN, (width, width, height), glaze, "cup")
    if scene.chance(0.6):
        handle = [(0.04, 0.0, 0.02), (0.068, 0.0, 0.035), (0.068, 0.0, 0.065), (0.04, 0.0, 0.075)]
        scene.add_rods(handle, 0.011, glaze)


def _add_bottle(scene: Scene) -> None:
    width, height = scene.between(0.055, 0.1), scene.between(0.1, 0.22)
    body = scene.material(saturation=1, gloss=1)
    scene.add(ORIGIN, (width, width, height), scene.pick(body, scene.printed()), "post")
    if scene.chance(0.55):
        scene.add((0, 0, height), (width, width, 0.07), body, "cone")
        scene.add(
            (0, 0, height + 0.04), (0.028, 0.028, 0.045), scene.material(saturation=1), "post"
        )


def _add_bowl(scene: Scene) -> None:
    width = scene.between(0.13, 0.26)
    size = (width, width, scene.pick(0.02, 0.06, 0.08))
    scene.add(ORIGIN, size, scene.material(saturation=1, value=(0.4, 1), gloss=0.8), "bowl")
    for _ in scene.times(0, 2):
        with scene.at(scene.around(0.03), scene.around(0.03), 0.01):
            _add_fruit(scene)


def _add_fruit(scene: Scene) -> None:
    width, skin = (
        scene.between(0.06, 0.09),
        scene.material(hue=(0, 0.25), saturation=1.0, value=(0.6, 1)),
    )
    scene.add(ORIGIN, (width * scene.pick(1, 1, 1.5), width, width), skin, "ball")


def _add_packet(scene: Scene) -> None:
    size = [scene.between(0.08, 0.22), scene.between(0.035, 0.1), scene.between(0.1, 0.3)]
    scene.rng.shuffle(size)
    shape: Shape = scene.pick("box", "box", "box", "cushion")
    scene.add(ORIGIN, (size[0], size[1], size[2]), scene.printed(), shape)


def _add_papers(scene: Scene) -> None:
    z = 0.0
    for _ in scene.times(1, 4):
        size = scene.pick((0.21, 0.297, 0.002), (0.16, 0.23, scene.between(0.015, 0.045)))
        with scene.at(scene.around(0.03), scene.around(0.03), z, scene.around(0.4)):
            scene.add(ORIGIN, size, scene.printed())
        z += size[2]


def _add_cable(scene: Scene) -> None:
    points, heading = [(0.0, 0.0, 0.004)], 0.0
    for _ in scene.times(1, 7):
        (x, y, z), heading = points[-1], heading + scene.around(0.9)
        points.append((x + 0.1 * math.cos(heading), y + 0.1 * math.sin(heading), z))
    scene.add_rods(points, scene.between(0.006, 0.012), scene.material())


def add_screen(scene: Scene, width: float) -> None:
    """Add a display that faces backwards along y."""
    picture = scene.printed()._replace(glows=True, colour=(0.4, 0.42, 0.45))
    off = scene.grey(0.02, 0.15)._replace(gloss=0.6)
    scene.add(ORIGIN, (width, 0.03 * width + 0.005, width * 0.62), scene.metal())
    size = (width * 0.92, 0.005, width * 0.54)
    scene.add((0, -0.015 * width - 0.002, width * 0.04), size, scene.pick(picture, off, off))


def add_computer(scene: Scene) -> None:
    """Add a laptop, or a monitor with its keyboard."""
    keys, case = scene.material(Pattern.KEYS, saturation=0.05, period_m=0.3), scene.metal()
    if scene.chance(0.35):
        scene.add(ORIGIN, (0.33, 0.23, 0.018), case)
        scene.add((0, 0.03, 0), (0.29, 0.11, 0.02), keys)
        with scene.at(0, 0.115, 0.015, 0, -0.3):
            add_screen(scene, 0.33)
        return
    scene.add((0, 0.2, 0), (0.22, 0.17, 0.015), case, "post")
    scene.add((0, 0.23, 0), (0.06, 0.03, 0.25), case)
    with scene.at(0, 0.2, scene.between(0.07, 0.15), scene.around(0.3), scene.between(-0.15, 0)):
        add_screen(scene, scene.between(0.4, 0.6))
    scene.add((0, -0.12, 0), (0.44, 0.14, 0.025), keys)
    scene.add((0.32, -0.12, -0.01), (0.06, 0.11, 0.045), case, "ball")


def add_lamp(scene: Scene, height: float) -> None:
    """Add a lamp with a shade."""
    metal, width = scene.metal(), 0.2 + 0.13 * height
    scene.add(
        ORIGIN, (width * 0.6, width * 0.6, scene.pick(0.02, 0.2)), metal, scene.pick("post", "ball")
    )
    scene.add(ORIGIN, (0.022, 0.022, height), metal, "post")
    shade = scene.material(hue=(0.05, 0.15), saturation=0.4, value=(0.45, 0.9))
    scene.add(
        (0, 0, height - 0.1), (width, width, 0.22), shade._replace(glows=scene.chance(0.4)), "shade"
    )


def add_foliage(scene: Scene, base_m: Vector, size_m: Vector, leaf_m: float) -> None:
    """Add a ragged ball of leaves."""
    hue = (0.17, 0.36) if scene.chance(0.9) else (0.03, 0.15)
    green = scene.material(Pattern.LEAVES, hue=hue, saturation=0.9, value=(0.12, 0.55), gloss=0)
    scene.add(base_m, size_m, scene.cut(green, Cutout.LEAVES, leaf_m * 25), "foliage")


def add_plant(scene: Scene, height: float = 0.4) -> None:
    """Add a pot plant."""
    scene.add(ORIGIN, (height * 0.3, height * 0.3, height * 0.3), scene.material(), "cup")
    if scene.chance(0.5):
        add_foliage(scene, (0, 0, height * 0.2), (height * 0.7, height * 0.7, height * 0.8), 0.04)
        return
    green = scene.material(Pattern.MOTTLE, hue=(0.2, 0.38), saturation=1, value=(0.2, 0.6))
    for _ in scene.times(5, 12):
        with scene.at(0, 0, height * 0.25, scene.around(3.2), scene.between(0.1, 0.9)):
            scene.add(
                ORIGIN, (height * 0.12, 0.01, height * scene.between(0.4, 0.8)), green, "ball"
            )


def add_contraption(scene: Scene, size_m: float = 0.25) -> None:
    """Add a tangle of rods and lumps, which stands for whatever has no model here."""
    materials = (
        scene.metal(),
        scene.material(saturation=1, gloss=1),
        scene.printed(),
        scene.cloth(),
    )
    joints, flat = [(0.0, 0.0, size_m * 0.3)], scene.between(0.15, 0.5)
    for _ in scene.times(4, 9 if size_m < 0.4 else 24):
        joint = (
            scene.around(size_m / 2),
            scene.around(size_m * flat),
            scene.between(0, size_m * 0.8),
        )
        width_m = size_m * scene.scaled(0.012, 0.06)
        scene.add_rods([scene.pick(*joints), joint], width_m, scene.pick(*materials[:2]))
        joints.append(joint)
        if scene.chance(0.6):
            x, y, z = (size_m * scene.scaled(0.06, 0.4) for _ in "xyz")
            shape: Shape = scene.pick("box", "cushion", "cushion", "ball", "post", "cone")
            with scene.at(*joint, scene.around(3), scene.around(1.5)):
                scene.add((0, 0, -z / 2), (x, y, z), scene.pick(*materials), shape)


def add_parcel(scene: Scene) -> None:
    """Add a box, a bin or a bag."""
    side = scene.between(0.18, 0.65)
    size = (side, side * scene.between(0.6, 1.2), side * scene.between(0.6, 1.5))
    card = scene.material(
        Pattern.PLAIN, Pattern.LABEL, hue=(0.06, 0.1), value=(0.5, 0.8), period_m=0
    )
    if scene.chance(0.25):
        scene.add(ORIGIN, size, scene.cloth(), "cushion")
    else:
        material = scene.pick(card, scene.printed(), scene.material())
        scene.add(ORIGIN, size, material, scene.pick("box", "box", "box", "cup"))


_SMALL = (_add_mug, _add_bottle, _add_packet, _add_papers) * 2 + (
    _add_bowl,
    _add_fruit,
    _add_cable,
    add_plant,
    add_contraption,
)


def add_clutter(scene: Scene, width: float, depth: float, height: float, most: int = 9) -> None:
    """Scatter small things over a surface."""
    for _ in scene.times(0, most):
        with scene.at(
            scene.around(0.42 * width), scene.around(0.36 * depth), height, scene.around(3.2)
        ):
            scene.pick(*_SMALL)(scene)
            scene.spots_m.append(scene.world((0, 0, 0.06)))
