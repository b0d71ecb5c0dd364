"""People and vehicles at their real sizes, facing along y."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Material, Scene
from adaptive_depth_ros.pretraining.rendering.textures import Cutout, Pattern
from adaptive_depth_ros.pretraining.rendering.things import ORIGIN


def _skin(scene: Scene) -> Material:
    value = scene.between(0.35, 0.95)
    colour = (value, value * scene.between(0.68, 0.8), value * scene.between(0.55, 0.68))
    return scene.material(Pattern.FOLDS, Pattern.PLAIN, period_m=0.2)._replace(colour=colour)


def add_person(scene: Scene) -> None:
    """Add an adult, standing or walking."""
    height, stride = scene.between(1.58, 1.88), scene.around(0.3)
    top, skin, dark = scene.cloth(), _skin(scene), scene.grey(0.03, 0.35)
    trousers = scene.material(Pattern.FOLDS, value=(0.05, 0.55), period_m=0.5, gloss=0)
    for side in (-1, 1):
        step, swing = side * stride, scene.around(0.3)
        leg = [(side * 0.09, 0, height * 0.52), (side * 0.1, step * 0.7 + 0.03, height * 0.28)]
        scene.add_rods(leg, 0.17, trousers, "cushion")
        scene.add_rods([leg[1], (side * 0.11, step, 0.08)], 0.125, trousers, "cushion")
        scene.add((side * 0.11, step + 0.05, 0), (0.1, 0.27, 0.09), dark, "cushion")
        elbow = (side * scene.between(0.23, 0.3), swing / 3, height * 0.62)
        wrist = (side * 0.25, swing, height * (0.46 + abs(swing) / 2))
        scene.add_rods([(side * 0.19, 0, height * 0.8), elbow], 0.11, top, "cushion")
        scene.add_rods([elbow, wrist], 0.08, scene.pick(top, skin), "cushion")
    scene.add(
        (0, 0, height * 0.47), (scene.between(0.35, 0.43), 0.24, height * 0.38), top, "cushion"
    )
    scene.add((0, 0, height - 0.32), (0.1, 0.1, 0.12), skin, "post")
    scene.add((0, 0.01, height - 0.245), (0.16, 0.2, 0.235), skin, "ball")
    scene.add((0, -0.015, height - 0.18), (0.175, 0.2, 0.185), dark, "ball")


def add_hand(scene: Scene) -> None:
    """Add an open hand, upright, with the middle of its palm at the origin."""
    skin, spread = _skin(scene), scene.between(0, 0.25)
    scene.add((0, 0, -0.055), (0.09, 0.03, 0.11), skin, "cushion")
    scene.add((0, 0, -0.4), (0.07, 0.05, 0.38), scene.pick(skin, scene.cloth()), "cushion")
    for finger, length in enumerate((0.07, 0.09, 0.095, 0.085)):
        with scene.at(
            (finger - 1.5) * 0.021, 0, 0.035, 0, scene.around(0.2), (finger - 1.5) * spread
        ):
            scene.add(ORIGIN, (0.02, 0.019, length), skin, "cushion")
    scene.add_rods([(0.03, 0, -0.03), (0.085, 0, 0.025)], 0.024, skin, "cushion")


def add_bicycle(scene: Scene) -> None:
    """Add a bicycle, or with more bulk a motorbike."""
    bulk = scene.pick(1, 1, 2.2)
    paint, dark = scene.material(saturation=1, gloss=1), scene.grey(0.03, 0.2)
    with scene.at(0, 0, 0, math.pi / 2):
        scene.add_pair((0.55, 0, 0), (0.68, 0.03 * bulk, 0.68), scene.cut(dark, Cutout.SPOKES))
    rear, crank, seat, head = (0, -0.55, 0.34), (0, -0.1, 0.3), (0, -0.25, 0.85), (0, 0.38, 0.9)
    scene.add_rods([rear, crank, seat, rear], 0.028 * bulk, paint)
    scene.add_rods([seat, head, crank], 0.035 * bulk, paint)
    scene.add_rods([(0, 0.55, 0.34), (0, 0.35, 1.02)], 0.03 * bulk, scene.metal())
    scene.add_rods([(-0.3, 0.35, 1.02), (0.3, 0.35, 1.02)], 0.028, dark)
    scene.add((0, -0.27, 0.85), (0.14 * bulk, 0.26 * bulk, 0.06 * bulk), dark, "cushion")
    if bulk > 1:
        scene.add((0, 0.12, 0.7), (0.3, 0.5, 0.26), paint, "cushion")
        scene.add((0, 0, 0.25), (0.34, 0.45, 0.35), scene.metal(), "cushion")


def _add_car_body(scene: Scene, width: float, length: float, paint: Material) -> None:
    height = scene.pick(1.42, 1.48, 1.55, 1.7) + scene.around(0.04)
    glass, waist = scene.grey(0.04, 0.25)._replace(gloss=1), height * 0.63
    cabin, middle = length * scene.between(0.58, 0.72), -length * scene.between(0.05, 0.12)
    scene.add((0, 0, 0.12), (width * 1.02, length * 1.02, waist), paint, "cushion")
    scene.add((0, 0, 0.25), (width * 0.94, length * 0.96, waist - 0.42), paint)
    scene.add((0, middle, 0.4), (width * 0.9, cabin, height - 0.42), glass, "cushion")
    scene.add((0, middle, height - 0.16), (width * 0.74, cabin * 0.76, 0.16), paint, "cushion")
    for side in (-1, 1):
        for along in (-0.44, 0, 0.44):
            foot = (side * width * 0.43, middle + along * cabin, waist)
            head = (side * width * 0.34, middle + along * cabin * 0.75, height - 0.1)
            scene.add_rods([foot, head], 0.09, paint)
    scene.add_pair(
        (width / 2 + 0.05, middle + cabin * 0.38, waist), (0.18, 0.1, 0.12), paint, "cushion"
    )


def add_vehicle(scene: Scene) -> None:
    """Add a car, a van or a lorry."""
    paint = scene.material(saturation=scene.pick(0.1, 0.1, 1), value=(0.06, 1))
    paint, dark = paint._replace(gloss=scene.between(0.4, 1)), scene.grey(0.03, 0.12)
    width, length = scene.between(1.68, 1.88), scene.between(3.8, 4.8)
    if scene.chance(0.8):
        _add_car_body(scene, width, length, paint)
    else:
        width, length, height = scene.pick((1.95, 5.2, 2.1), (2.0, 5.6, 2.5), (2.45, 6.4, 3.3))
        load = scene.pick(paint, scene.grey(0.7, 1), scene.printed())
        scene.add((0, -0.6, 0.35), (width, length - 1.2, height - 0.35), load)
        scene.add((0, length / 2 - 0.9, 0.15), (width, 1.9, height * 0.85), paint, "cushion")
        scene.add((0, length / 2 - 0.5, height * 0.55), (width * 0.9, 1.1, 0.6), dark, "cushion")
    scene.add((0, 0, 0.17), (width * 0.85, length * 0.9, 0.2), dark)
    hub, lit = scene.metal(), scene.chance(0.5)
    for end, colour in ((-1, (0.7, 0.06, 0.05)), (1, (0.9, 0.9, 0.8))):
        axle, face = end * length * 0.3, end * length * 0.48
        scene.add_pair((width / 2 - 0.1, axle, 0), (0.22, 0.65, 0.65), dark, "wheel")
        scene.add_pair((width / 2 - 0.08, axle, 0.12), (0.2, 0.41, 0.41), hub, "wheel")
        lamp = Material(colour, gloss=1, glows=lit)
        scene.add_pair((width / 2 - 0.26, face, 0.66), (0.36, 0.16, 0.16), lamp, "cushion")
        scene.add(
            (0, end * length * 0.505, 0.45), (0.52, 0.05, 0.12), scene.grey(0.8, 1, Pattern.LABEL)
        )
        scene.add((0, face, 0.25), (width * 0.9, 0.2, 0.18), scene.pick(dark, paint), "cushion")
