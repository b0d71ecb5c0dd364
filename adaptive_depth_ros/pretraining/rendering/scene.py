"""A scene as solids on a ground plane. World axes: x right, y forward, z up, in metres."""

import colorsys
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.pretraining.rendering.textures import VARIANTS, Cutout, Pattern, Texture

Vector = tuple[float, float, float]
Shape = Literal[
    "box", "cushion", "ball", "post", "wheel", "cone", "shade", "cup", "bowl", "foliage"
]
UPRIGHT = np.eye(3)
_Option = TypeVar("_Option")
_PHOTO_FOR_PRINT, _PHOTO_FOR_OTHER = 0.7, 0.08


class Material(NamedTuple):
    """A colour times a texture that repeats every `period_m`, or at 0 covers each face once."""

    colour: Vector
    texture: Texture = (Pattern.PLAIN, 0)
    period_m: float = 1.0
    gloss: float = 0.0
    glows: bool = False
    cutout: tuple[Cutout, int] | None = None
    """Holes through an upright panel, which repeat as the texture does."""


class Solid(NamedTuple):
    """A shape that fills a box of `size_m`. `turn` is world from solid, (3, 3)."""

    shape: Shape
    centre_m: NDArray
    size_m: Vector
    turn: NDArray
    material: Material


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> NDArray:
    """About z, then the new x, then the new y."""
    (a, b), (c, d), (e, f) = ((math.cos(angle), math.sin(angle)) for angle in (yaw, pitch, roll))
    return np.array(
        [
            [a * e - b * d * f, -b * c, a * f + b * d * e],
            [b * e + a * d * f, a * c, b * f - a * d * e],
            [-c * f, d, c * e],
        ]
    )


@dataclass
class Scene:
    """Solids under construction, and the random source that varies them."""

    rng: random.Random
    outdoors: bool
    photos: Sequence[Path] = ()
    """Pictures to use as textures. With none, every pixel is the renderer's own."""
    solids: list[Solid] = field(default_factory=list)
    spots_m: list[NDArray] = field(default_factory=list)
    """Places that are worth a close look."""
    lamp_m: Vector = (0.0, 0.0, 2.2)
    origin_m: NDArray = field(default_factory=lambda: np.zeros(3))
    turn: NDArray = field(default_factory=UPRIGHT.copy)
    """With `origin_m`, the frame in which the next solids are placed."""

    def between(self, low: float, high: float) -> float:
        """A uniform random number."""
        return self.rng.uniform(low, high)

    def around(self, reach: float) -> float:
        """A uniform random number within `reach` of zero."""
        return self.rng.uniform(-reach, reach)

    def scaled(self, low: float, high: float) -> float:
        """A random number whose logarithm is uniform."""
        return low * (high / low) ** self.rng.random()

    def chance(self, probability: float) -> bool:
        """True with the given probability."""
        return self.rng.random() < probability

    def pick(self, *options: _Option) -> _Option:
        """One of the options."""
        return self.rng.choice(options)

    def times(self, fewest: int, most: int) -> range:
        """A range of random length."""
        return range(self.rng.randint(fewest, most))

    def material(
        self,
        *patterns: Pattern,
        hue: tuple[float, float] = (0, 1),
        saturation: float = 0.7,
        value: tuple[float, float] = (0.12, 0.95),
        period_m: float = 1.0,
        gloss: float = 0.3,
    ) -> Material:
        """A random material with one of `patterns`, coloured within the given ranges."""
        pattern = self.pick(*patterns) if patterns else Pattern.PLAIN
        purity = saturation * self.between(0.05, 1)
        colour = colorsys.hsv_to_rgb(self.between(*hue), purity, self.between(*value))
        texture: Texture = (pattern, self.rng.randrange(VARIANTS))
        is_print = pattern in (Pattern.PICTURE, Pattern.LABEL)
        if self.photos and self.chance(_PHOTO_FOR_PRINT if is_print else _PHOTO_FOR_OTHER):
            texture = (self.rng.choice(self.photos), self.rng.randrange(1000))
        return Material(colour, texture, period_m * self.scaled(0.8, 1.25), self.between(0, gloss))

    def grey(self, low: float, high: float, pattern: Pattern = Pattern.PLAIN) -> Material:
        """A nearly colourless material."""
        return self.material(pattern, saturation=0.1, value=(low, high))

    def wood(self) -> Material:
        """Timber, bare or painted."""
        if self.chance(0.3):
            return self.grey(*self.pick((0.7, 1), (0.7, 1), (0.08, 0.6)))
        return self.material(Pattern.GRAIN, hue=(0.04, 0.12), saturation=0.8, value=(0.2, 0.95))

    def metal(self) -> Material:
        """Steel, bright or black."""
        return self.grey(*self.pick((0.04, 0.25), (0.4, 0.95)))._replace(gloss=self.between(0.2, 1))

    def cloth(self) -> Material:
        """Fabric."""
        patterns = (Pattern.MOTTLE, Pattern.FOLDS, Pattern.FOLDS, Pattern.WEAVE, Pattern.DAPPLE)
        return self.material(*patterns, period_m=self.scaled(0.3, 1), gloss=0.05)

    def printed(self) -> Material:
        """A label, a poster or a cover."""
        patterns = (Pattern.PICTURE, Pattern.LABEL)
        return self.material(*patterns, saturation=0.3, value=(0.6, 1), period_m=0)

    def cut(self, material: Material, cutout: Cutout, period_m: float = 0.0) -> Material:
        """The material with holes."""
        return material._replace(cutout=(cutout, self.rng.randrange(VARIANTS)), period_m=period_m)

    def move_to(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> None:
        """Set the frame in which the next solids are placed."""
        self.origin_m, self.turn = np.array([x, y, z]), rotation(yaw)

    @contextmanager
    def at(self, x: float, y: float, z: float = 0.0, *angles: float) -> Iterator[None]:
        """Place solids in a frame within the current one, with the `angles` of `rotation`."""
        outer = self.origin_m, self.turn
        self.origin_m = self.world((x, y, z))
        self.turn = self.turn @ rotation(*angles) if angles else self.turn
        yield
        self.origin_m, self.turn = outer

    def world(self, point_m: Vector) -> NDArray:
        """Where a point of the current frame is."""
        return np.asarray(self.origin_m + self.turn @ point_m)

    def add(self, base_m: Vector, size_m: Vector, material: Material, shape: Shape = "box") -> None:
        """Stand a solid with the middle of its underside at `base_m` in the current frame."""
        centre_m = self.world((base_m[0], base_m[1], base_m[2] + size_m[2] / 2))
        self.solids.append(Solid(shape, centre_m, size_m, self.turn, material))

    def add_pair(
        self, base_m: Vector, size_m: Vector, material: Material, shape: Shape = "box"
    ) -> None:
        """Add a solid and its mirror image in x."""
        for side in (-1, 1):
            self.add((side * base_m[0], base_m[1], base_m[2]), size_m, material, shape)

    def add_rods(
        self, points_m: Sequence[Vector], width_m: float, material: Material, shape: Shape = "post"
    ) -> None:
        """Join each point to the next."""
        for start, end in pairwise(points_m):
            x, y, z = (b - a for a, b in zip(start, end, strict=True))
            turn = self.turn @ rotation(math.atan2(x, -y), math.atan2(math.hypot(x, y), z))
            centre_m = self.world((start[0] + x / 2, start[1] + y / 2, start[2] + z / 2))
            size_m = (width_m, width_m, math.hypot(x, y, z) + width_m * 0.7)
            self.solids.append(Solid(shape, centre_m, size_m, turn, material))
