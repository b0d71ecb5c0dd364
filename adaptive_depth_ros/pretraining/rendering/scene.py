"""A scene as solids on a ground plane. World axes: x right, y forward, z up, in metres."""

import colorsys
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from adaptive_depth_ros.pretraining.rendering.textures import VARIANTS, Pattern

Vector = tuple[float, float, float]
Shape = Literal["box", "ball", "post", "wheel", "foliage"]


@dataclass(frozen=True)
class Material:
    """A colour times a texture that repeats every `period_m`."""

    colour: Vector
    texture: int
    period_m: float


@dataclass(frozen=True)
class Solid:
    """A shape that fills a box of `size_m`, turned by `yaw` about the vertical."""

    shape: Shape
    centre_m: Vector
    size_m: Vector
    yaw: float
    material: Material


@dataclass
class Scene:
    """Solids under construction, and the random source that varies them."""

    rng: np.random.Generator
    outdoors: bool
    solids: list[Solid] = field(default_factory=list)
    _origin: Vector = (0.0, 0.0, 0.0)
    _yaw: float = 0.0

    def between(self, low: float, high: float) -> float:
        """A uniform random number."""
        return float(self.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        """True with the given probability."""
        return bool(self.rng.random() < probability)

    def material(
        self,
        *patterns: Pattern,
        hue: tuple[float, float] = (0, 1),
        saturation: float = 0.6,
        value: tuple[float, float] = (0.15, 0.9),
        period_m: float = 1.0,
    ) -> Material:
        """A random material with one of `patterns`, coloured within the given ranges."""
        pattern = patterns[self.rng.integers(len(patterns))] if patterns else Pattern.PLAIN
        purity = saturation * self.between(0.1, 1)
        colour = colorsys.hsv_to_rgb(self.between(*hue), purity, self.between(*value))
        texture = pattern * VARIANTS + int(self.rng.integers(VARIANTS))
        return Material(colour, texture, period_m * self.between(0.9, 1.1))

    def grey(self, low: float, high: float, pattern: Pattern = Pattern.PLAIN) -> Material:
        """A nearly colourless material."""
        return self.material(pattern, saturation=0.08, value=(low, high))

    def move_to(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> None:
        """Set the frame in which the next solids are placed."""
        self._origin, self._yaw = (x, y, z), yaw

    def add(self, base_m: Vector, size_m: Vector, material: Material, shape: Shape = "box") -> None:
        """Stand a solid with the middle of its underside at `base_m` in the current frame."""
        cos, sin = np.cos(self._yaw), np.sin(self._yaw)
        (x, y, z), (x0, y0, z0) = base_m, self._origin
        centre = (x0 + cos * x - sin * y, y0 + sin * x + cos * y, z0 + z + size_m[2] / 2)
        self.solids.append(Solid(shape, centre, size_m, self._yaw, material))

    def add_pair(
        self, base_m: Vector, size_m: Vector, material: Material, shape: Shape = "box"
    ) -> None:
        """Add a solid and its mirror image in x."""
        for side in (-1, 1):
            self.add((side * base_m[0], base_m[1], base_m[2]), size_m, material, shape)
