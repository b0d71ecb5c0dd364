"""Furniture at its real sizes. Each piece faces backwards along y, with its back near y = 0.4."""

import math

from adaptive_depth_ros.pretraining.rendering.scene import Scene, Shape
from adaptive_depth_ros.pretraining.rendering.textures import Cutout, Pattern
from adaptive_depth_ros.pretraining.rendering.things import (
    ORIGIN,
    add_clutter,
    add_computer,
    add_lamp,
    add_parcel,
    add_screen,
)


def _add_legs(scene: Scene, width: float, depth: float, height: float) -> None:
    material, side = scene.pick(scene.wood(), scene.metal()), scene.between(0.02, 0.04 + width / 40)
    x, y, splay = width / 2 - side, depth / 2 - side, scene.pick(1, 1, 0.85)
    shape: Shape = scene.pick("box", "post")
    for a, b in ((x, y), (x, -y), (-x, y), (-x, -y)):
        scene.add_rods(
            [(a, b, 0), (a * splay, b * splay, height - side / 2)], side, material, shape
        )
    if scene.chance(0.3):
        scene.add_pair((x, 0, height * 0.35), (side * 0.7, 2 * y, side * 0.7), material)


def add_chair(scene: Scene) -> None:
    """Add a chair on legs, or one that swivels."""
    cover, frame = scene.pick(scene.wood(), scene.cloth(), scene.material()), scene.metal()
    if soft := scene.chance(0.35):
        scene.add((0, 0, 0.08), (0.05, 0.05, 0.38), frame, "post")
        for angle in (1.257 * spoke for spoke in range(5)):
            scene.add_rods(
                [(0, 0, 0.12), (0.3 * math.cos(angle), 0.3 * math.sin(angle), 0.04)], 0.04, frame
            )
    else:
        _add_legs(scene, 0.46, 0.46, 0.44)
    shape: Shape = "cushion" if soft or scene.chance(0.4) else "box"
    scene.add((0, 0, 0.42), (0.48, 0.48, 0.09 if shape == "cushion" else 0.035), cover, shape)
    with scene.at(0, 0.21, 0.45, 0, -scene.between(0.03, 0.25)):
        top, gap = scene.between(0.36, 0.62 if soft else 0.52), scene.between(0.04, 0.24)
        scene.add_pair(
            (0.02 if soft else 0.21, 0.02, 0), (0.03, 0.03, top * 0.9), frame if soft else cover
        )
        if shape == "box" and scene.chance(0.6):
            cover = scene.cut(cover, scene.pick(Cutout.BARS, Cutout.SLATS))
        scene.add(
            (0, 0, gap), (0.46, 0.07 if shape == "cushion" else 0.02, top - gap), cover, shape
        )
    if scene.chance(0.35):
        for x in (-0.27, 0.27):
            scene.add_rods([(x, -0.15, 0.44), (x, -0.15, 0.66), (x, 0.22, 0.66)], 0.035, frame)
    scene.spots_m.append(scene.world((0, 0, 0.5)))


def add_table(scene: Scene) -> None:
    """Add a desk, a dining table or a coffee table, with what is on and around it."""
    width, depth, low = scene.between(0.8, 2.0), scene.between(0.6, 1), scene.chance(0.2)
    height = scene.between(0.4, 0.55) if low else scene.between(0.72, 0.77)
    top = scene.wood() if scene.chance(0.8) else scene.cloth()
    shape: Shape = "post" if scene.chance(0.15) else "box"
    inset = 0.7 if shape == "post" else 0.95
    _add_legs(scene, width * inset, depth * inset, height - 0.03)
    thickness = scene.pick(0.025, 0.035, 0.1)
    scene.add((0, 0, height - thickness), (width, depth, thickness), top, shape)
    add_clutter(scene, width * inset, depth * inset, height, 12)
    if not low and scene.chance(0.45):
        scene.add((width / 2 - 0.25, 0, 0.02), (0.42, depth * 0.8, scene.between(0.4, 0.68)), top)
        with scene.at(scene.around(width / 4), 0, height, scene.around(0.3)):
            add_computer(scene)
    for _ in scene.times(0, 0 if low else 2):
        with scene.at(
            scene.around(width / 2), -depth / 2 - scene.between(0, 0.35), 0, 3.1 + scene.around(0.7)
        ):
            add_chair(scene)


def _add_pillows(scene: Scene, width: float, y: float, z: float) -> None:
    for _ in scene.times(0, 4):
        with scene.at(
            scene.around(width / 2 - 0.2), y, z, scene.around(0.4), -scene.between(0.2, 1)
        ):
            scene.add(ORIGIN, (scene.between(0.4, 0.6), 0.16, 0.42), scene.cloth(), "cushion")


def add_sofa(scene: Scene) -> None:
    """Add an armchair or a sofa."""
    seats, cloth = scene.pick(1, 1, 2, 3), scene.cloth()
    width = seats * 0.62
    scene.add((0, 0, 0.07), (width + 0.1, 0.78, 0.26), cloth)
    scene.add((0, 0.31, 0.07), (width + 0.1, 0.14, 0.68), cloth)
    for x in ((seat + 0.5) * 0.62 - width / 2 for seat in range(seats)):
        scene.add((x, -0.07, 0.28), (0.66, 0.72, 0.2), cloth, "cushion")
        scene.add((x, 0.24, 0.38), (0.66, 0.26, 0.52), cloth, "cushion")
    scene.add_pair(
        (width / 2 + 0.08, 0, 0.03),
        (0.2, 0.86, 0.62),
        cloth,
        scene.pick("cushion", "cushion", "box"),
    )
    _add_pillows(scene, width, 0, 0.45)
    add_clutter(scene, width, 0.4, 0.47, 1)


def add_bed(scene: Scene) -> None:
    """Add a bed and its bedside table."""
    width, height, wood = scene.pick(0.95, 1.4, 1.6), scene.between(0.48, 0.68), scene.wood()
    blanket = scene.cloth()
    scene.add((0, -0.62, 0.12), (width - 0.04, 1.96, height - 0.2), scene.pick(blanket, wood))
    scene.add((0, -0.62, height - 0.34), (width + 0.16, 2.15, 0.36), blanket, "cushion")
    board = scene.cut(wood, Cutout.BARS, 0.55) if scene.chance(0.3) else wood
    scene.add((0, 0.37, 0), (width, 0.04, scene.between(0.8, 1.3)), board)
    _add_pillows(scene, width, 0, height - 0.02)
    scene.add((width / 2 + 0.35, 0.18, 0), (0.45, 0.42, 0.58), wood)
    with scene.at(width / 2 + 0.35, 0.2, 0.58):
        add_lamp(scene, 0.42)


def add_shelf(scene: Scene) -> None:
    """Add shelves of books and goods."""
    width, boards, gap = scene.between(0.7, 1.6), scene.rng.randint(2, 6), scene.between(0.31, 0.4)
    material, height = scene.pick(scene.wood(), scene.wood(), scene.metal()), boards * gap
    if scene.chance(0.7):
        scene.add_pair((width / 2, 0.22, 0), (0.025, 0.33, height + 0.07), material)
        scene.add((0, 0.385, 0), (width, 0.01, height + 0.07), material)
    else:
        with scene.at(0, 0.22, 0):
            _add_legs(scene, width + 0.06, 0.38, height + 0.07)
    for z in (0.05 + board * gap for board in range(boards + 1)):
        scene.add((0, 0.22, z), (width, 0.33, 0.022), material)
        if scene.chance(0.45):
            with scene.at(0, 0.2, 0):
                add_clutter(scene, width, 0.15, z + 0.022, 4)
            continue
        x = -width / 2 + 0.02
        while (run := scene.between(0.05, 0.4)) < width / 2 - x:
            size = (run, scene.between(0.14, 0.24), scene.between(0.17, 0.29))
            books = scene.material(Pattern.BOOKS, saturation=0.2, value=(0.3, 0.8))
            scene.add((x + run / 2, 0.24, z + 0.022), size, books)
            x += run + scene.pick(0, 0, 0.15)


def _add_fronts(scene: Scene, size_m: tuple[float, float, float], z: float, rows: int) -> None:
    """Add a cupboard whose back is at y = 0.4, with doors or `rows` of drawers."""
    (width, depth, height), front, metal = size_m, scene.wood(), scene.metal()
    columns, y, is_panelled = max(round(width / 0.5), 1), 0.4 - depth, scene.chance(0.4)
    scene.add((0, 0.4 - depth / 2, z), size_m, front._replace(gloss=0))
    across, up = width / columns, height / rows
    for column in range(columns):
        for row in range(rows):
            x, low = (column + 0.5) * across - width / 2, z + row * up
            scene.add((x, y, low + 0.01), (across - 0.015, 0.04, up - 0.02), front)
            if is_panelled and rows == 1:
                scene.add((x, y - 0.01, low + 0.07), (across - 0.14, 0.04, up - 0.14), front)
            grip = (0.12, 0.03, 0.016) if rows > 1 else (0.016, 0.03, 0.12)
            scene.add((x + (rows == 1) * across * 0.38, y - 0.035, low + up * 0.55), grip, metal)


def add_counter(scene: Scene) -> None:
    """Add a kitchen's units."""
    width = scene.rng.randint(2, 4) * 0.55
    _add_fronts(scene, (width, 0.58, 0.78), 0.09, scene.pick(1, 1, 3))
    top = scene.material(Pattern.MOTTLE, Pattern.GRAIN, Pattern.DAPPLE, saturation=0.3, gloss=0.7)
    scene.add((0, 0.09, 0.87), (width + 0.02, 0.63, 0.04), top)
    with scene.at(0, 0.15, 0):
        add_clutter(scene, width, 0.5, 0.91, 10)
    if scene.chance(0.4):
        scene.add_rods([(0, 0.32, 0.9), (0, 0.32, 1.17), (0, 0.15, 1.15)], 0.025, scene.metal())
    if scene.chance(0.65):
        _add_fronts(scene, (width, 0.32, scene.between(0.6, 0.9)), 1.4, 1)


def add_cupboard(scene: Scene) -> None:
    """Add a wardrobe or a fridge, or a chest with things on it."""
    width, height = scene.between(0.45, 1.4), scene.pick(0.55, 0.8, 1.0, 1.3, 1.8, 2.0)
    rows = scene.pick(1, 2) if height > 1.5 else round(height / scene.between(0.2, 0.5))
    _add_fronts(scene, (width, scene.between(0.4, 0.62), height), 0.03, rows)
    with scene.at(0, 0.2, height + 0.03):
        if height < 1.1 and scene.chance(0.3):
            add_screen(scene, scene.between(0.7, 1.2))
        add_clutter(scene, width, 0.35, 0, 5)


def add_rack(scene: Scene) -> None:
    """Add a warehouse rack, a trolley or a ladder."""
    steel = scene.material(saturation=1, gloss=0.6)
    if scene.chance(0.3):
        with scene.at(0, -0.1, 0, 0, -0.25):
            scene.add(ORIGIN, (0.45, 0.03, 1.9), scene.cut(steel, Cutout.SLATS))
        return
    width, levels = scene.between(0.8, 2.2), scene.rng.randint(2, 4)
    for y in (-0.35, 0.35):
        scene.add_pair((width / 2, y, 0), (0.045, 0.045, levels * 0.7 - 0.4), steel)
    for z in (0.12 + 0.7 * level for level in range(levels)):
        scene.add((0, 0, z), (width, 0.72, 0.05), steel)
        for _ in scene.times(0, 3):
            with scene.at(scene.around(width * 0.35), 0, z + 0.05, scene.around(0.2)):
                add_parcel(scene)
