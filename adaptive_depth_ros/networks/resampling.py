"""`pictures.shrink` as two matrix products, for a device or an exported graph."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from adaptive_depth_ros.geometry.pictures import Size, shrink_steps


def _along(axis: int, before: Size, after: Size) -> Tensor:
    """What OpenCV does to one axis, as an (after, before) matrix."""
    matrix: np.ndarray = np.eye(before[axis], dtype=np.float32)
    for size, method in shrink_steps(before, after):
        matrix = cv2.resize(matrix, (before[axis], size[axis]), interpolation=method)
    return torch.from_numpy(matrix)


class Shrink(nn.Module):
    """From one width and height to another."""

    def __init__(self, before: Size, after: Size) -> None:
        super().__init__()
        self.across = nn.Buffer(_along(0, before, after).T.contiguous())
        self.down = nn.Buffer(_along(1, before, after))

    def forward(self, pictures: Tensor) -> Tensor:
        """(B, H, W, 3) in 0..255 to the same at the other size."""
        rows = self.down @ pictures.to(self.down.dtype).flatten(2)
        planes = rows.unflatten(2, (-1, 3)).movedim(-1, 1).contiguous()
        return (planes @ self.across).movedim(1, -1)
