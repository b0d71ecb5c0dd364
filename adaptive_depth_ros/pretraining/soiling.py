"""Covers, smears and glare, painted on batches of pictures: (B, 3, H, W), in 0..1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_USUAL_COLOURS = (
    (1.0, 1.0, 1.0),
    (0.92, 0.92, 0.92),
    (0.72, 0.83, 0.95),
    (0.5, 0.5, 0.5),
    (0.02, 0.02, 0.02),
    (0.35, 0.27, 0.18),
    (0.8, 0.55, 0.45),
)
"""Snow, paper, sky, tape, a cap, mud and a finger."""


class Painter:
    """Draws random values for each picture of a batch."""

    def __init__(self, like: Tensor) -> None:
        self._count, self._size, self._device = len(like), like.shape[2:], like.device
        axes = (torch.linspace(-1, 1, n, device=like.device) for n in self._size)
        self._y, self._x = torch.meshgrid(*axes, indexing="ij")

    def between(self, low: float, high: float, channels: int = 1) -> Tensor:
        """Uniform, (B, channels, 1, 1)."""
        return low + (high - low) * torch.rand(self._count, channels, 1, 1, device=self._device)

    def _scaled(self, low: float, high: float) -> Tensor:
        return self.between(math.log(low), math.log(high)).exp()

    def _chance(self, probability: float) -> Tensor:
        return self.between(0, 1) < probability

    def _one_of(self, *options: Tensor) -> Tensor:
        chosen, draw = options[0], self.between(0, len(options))
        for number, option in enumerate(options[1:], 1):
            chosen = torch.where(draw > number, option, chosen)
        return chosen

    def _billows(self, cells: int) -> Tensor:
        coarse = torch.randn(self._count, 1, cells, cells, device=self._device)
        identity = torch.eye(cells, device=self._device)[None, None]
        down, across = (
            functional.interpolate(identity, (n, cells), mode="bicubic")[0, 0] for n in self._size
        )
        return down @ coarse @ across.T

    def _blurred(self, image: Tensor, across_px: Tensor, down_px: Tensor) -> Tensor:
        def weights(length: int, sigma_px: Tensor) -> Tensor:
            places = torch.arange(length, device=self._device)
            # The limit keeps out denormal numbers, which are slow.
            sigmas = ((places[:, None] - places) / sigma_px).square().clamp(max=40)
            return torch.softmax(-0.5 * sigmas, -1)

        return weights(self._size[0], down_px) @ image @ weights(self._size[1], across_px).mT

    def _noise(self, probability: float) -> Tensor:
        """In levels of 0..255. Demosaicing and compression leave it mostly grey, and in clumps."""
        noise = torch.randn(self._count, 3, *self._size, device=self._device)
        noise = noise[:, :1] + noise.roll(1, 3) * self._sometimes(0.5, self.between(0, 1), 0.0)
        noise = noise + (noise.roll(1, 2) + noise.roll(1, 3)) * self.between(-0.1, 0.7)
        return noise * self._sometimes(probability, self._scaled(0.15, 3), 0.0)

    def _sometimes(self, probability: float, value: Tensor, otherwise: Tensor | float) -> Tensor:
        return torch.where(self._chance(probability), value, otherwise)

    def exposed(self, image: Tensor) -> Tensor:
        """In other light, or in haze."""
        image = self._sometimes(0.1, image.mean(1, keepdim=True), image)
        image = image * (1 + self.between(-0.6, 0.9) * (1 - image)) * self.between(0.92, 1.08, 3)
        image = (image * self._sometimes(0.5, self._scaled(0.4, 2.0), 1.0)).clamp(0, 1)
        haze = self._sometimes(0.15, self.between(0, 0.7), 0.0)
        return image + haze * (self.between(0.4, 0.9) - image)

    def shaken(self, image: Tensor) -> Tensor:
        """Blurred all over, as by motion."""
        return self._blurred(image, self._scaled(0.3, 2.5), self._scaled(0.3, 2.5))

    def _inside(self) -> Tensor:
        """Positive inside a shape, and about the distance to its edge in half pictures."""
        angle = self.between(0, 2 * math.pi)
        angle = self._sometimes(0.5, (angle / (math.pi / 2)).round() * (math.pi / 2), angle)
        x, y = self._x - self.between(-1, 1), self._y - self.between(-1, 1)
        along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
        width, length = self.between(0.15, 0.8), self.between(0.25, 1.3)
        side = self._x * angle.cos() + self._y * angle.sin() - self.between(-0.8, 0.75)
        shape = self._one_of(
            side,
            side,
            0.6 * width - along.abs(),
            torch.minimum(width - along.abs(), length - across.abs()),
            width * (1.2 - torch.hypot(along / width, across / length)),
            0.3 * (self._billows(4) - self.between(-0.3, 0.9)),
        )
        ragged = self._billows(5) + 0.4 * self._billows(14)
        return shape + ragged * self._sometimes(0.35, self.between(0, 0.12), 0.0)

    def _cover(self, image: Tensor) -> Tensor:
        colours = torch.tensor(_USUAL_COLOURS, device=self._device)[..., None, None]
        usual = self._one_of(*colours) + self.between(-0.05, 0.05, 3) * self._chance(0.6)
        own = image[..., :8, :].mean((2, 3), keepdim=True)
        colour = self._one_of(usual, usual, usual, self.between(0, 1, 3), self.between(0, 1), own)
        shading = self._billows(2) + 0.5 * self._billows(5) + 0.2 * self._billows(16)
        return colour * (1 + shading * self._sometimes(0.5, self._scaled(0.005, 0.12), 0.0))

    def _smear(self, image: Tensor, cover: Tensor) -> Tensor:
        sigma_px = self._scaled(2.5, 14)
        smeared = self._blurred(image, sigma_px, sigma_px * self._scaled(0.7, 1.4))
        return smeared + (cover - smeared) * self._sometimes(0.5, self.between(0, 0.6), 0.0)

    def soiled(self, image: Tensor, cell: int) -> tuple[Tensor, Tensor]:
        """With something on the lens; and for each `cell` of pixels 1 if so, 0, or NaN if moot."""
        softness = self._sometimes(0.6, self._scaled(0.005, 0.12), 0.002)
        alpha = torch.sigmoid((self._inside() / softness).clamp(-20, 20))
        cover = self._cover(image)
        smear, glare = self._smear(image, cover), image + self._scaled(0.9, 2.5)
        layer = self._sometimes(0.5, cover, self._sometimes(0.7, smear, glare))
        layer = layer + self._noise(0.35) / 255
        result = (image + alpha * (layer - image)).clamp(0, 1)
        # White on a white sky, or a smear on a bare wall, can be neither seen nor asked for.
        change = functional.avg_pool2d((result - image).abs().mean(1, keepdim=True), cell)
        is_seen = functional.max_pool2d(change, 5, 1, 2) > 0.02
        alpha = functional.avg_pool2d(alpha, cell)
        is_whole = alpha.mean((1, 2, 3), keepdim=True) > 0.93
        label = torch.where((alpha > 0.7) & is_seen & ~is_whole, 1.0, math.nan)
        return result, torch.where(alpha < 0.15, 0.0, label)

    def sensed(self, image: Tensor) -> Tensor:
        """Through a lens that vignettes and a sensor with noise, in whole levels of 0..255."""
        falloff = self._sometimes(0.3, self.between(0, 0.3), 0.0)
        image = image * (1 - falloff * (self._x**2 + self._y**2))
        return (255 * image + self._noise(0.7)).clamp(0, 255).round()
