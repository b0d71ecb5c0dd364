"""Changes of light and sensor that leave depth as it is."""

import torch
from torch import Tensor
from torch.nn import functional


def _blur(image: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """A Gaussian blur with each image's own two radii. Unequal radii look like motion."""
    offsets = torch.arange(-7, 8, device=image.device)
    planes = functional.pad(image, (7, 7, 7, 7), mode="replicate").flatten(0, 1)[None]
    for sigma, shape in ((across, (-1, 1, 1, 15)), (down, (-1, 1, 15, 1))):
        kernel = torch.softmax(-((offsets / sigma.view(-1, 1)) ** 2) / 2, dim=1)
        kernel = kernel.repeat_interleave(3, 0).view(shape)
        planes = functional.conv2d(planes, kernel, groups=len(kernel))
    return planes.view_as(image)


def _glare(image: Tensor, strength: Tensor) -> Tensor:
    """A glow of random size and place in each image, (B, 1, H, W)."""
    y, x, radius = torch.rand(3, len(image), 1, 1, 1, device=image.device)
    down, across = (torch.linspace(0, 1, n, device=image.device) for n in image.shape[2:])
    squares = (down[:, None] - y) ** 2 + ((across - x) * image.shape[3] / image.shape[2]) ** 2
    return strength / (1 + squares / (0.05 + 0.35 * radius) ** 2)


def vary_appearance(pixels: Tensor, strength: float) -> Tensor:
    """(B, 3, H, W) uint8 to floats in 0..1, with random colour, haze, dusk, glare, blur and noise.

    Nothing here is made from the true depth, which the network would learn to read back.
    """
    image = pixels.float() / 255
    if not strength:
        return image

    def draw(low: float, high: float, chance: float = 0.8, channels: int = 1) -> Tensor:
        value = torch.empty(len(image), channels, 1, 1, device=image.device).uniform_(low, high)
        return value * strength * (torch.rand_like(value[:, :1]) < chance)

    grey = image.mean(1, keepdim=True)
    image = torch.lerp(grey, image, (1 + draw(-0.5, 0.5)) * (draw(1, 1, 0.05) == 0))
    image = image.clamp(1e-4, 1) ** draw(-0.4, 0.4).exp()
    image = image * (draw(-0.3, 0.3) + draw(-0.12, 0.12, channels=3) + draw(-1.4, 0, 0.08)).exp()
    image = torch.lerp(image, 0.7 + draw(-0.2, 0.2).expand_as(image), draw(0, 0.5, 0.12))
    image = image + _glare(image, draw(0.3, 1.3, 0.07))
    softness = 0.1 + draw(0.2, 0.8, 0.2) + draw(0.5, 3, 0.03)
    image = _blur(image, softness + draw(0, 3, 0.06), softness + draw(0, 3, 0.06))
    return (image + torch.randn_like(image) * draw(0, 0.025, 0.4)).clamp(0, 1)
