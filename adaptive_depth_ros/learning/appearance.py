"""Changes of light and sensor that leave depth as it is."""

import torch
from torch import Tensor
from torch.nn import functional


def _blur(image: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """A Gaussian blur with each image's own two radii. Unequal radii look like motion."""
    offsets = torch.arange(-4, 5, device=image.device)
    planes = functional.pad(image, (4, 4, 4, 4), mode="replicate").flatten(0, 1)[None]
    for sigma, shape in ((across, (-1, 1, 1, 9)), (down, (-1, 1, 9, 1))):
        kernel = torch.softmax(-((offsets / sigma.view(-1, 1)) ** 2) / 2, dim=1)
        kernel = kernel.repeat_interleave(3, 0).view(shape)
        planes = functional.conv2d(planes, kernel, groups=len(kernel))
    return planes.view_as(image)


def vary_appearance(pixels: Tensor, strength: float) -> Tensor:
    """(B, 3, H, W) uint8 to floats in 0..1, with random colour, haze, dusk, blur and noise.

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
    softness = 0.1 + draw(0.2, 0.9, 0.3)
    image = _blur(image, softness + draw(0, 2.2, 0.1), softness + draw(0, 2.2, 0.1))
    return (image + torch.randn_like(image) * draw(0, 0.025, 0.4)).clamp(0, 1)
