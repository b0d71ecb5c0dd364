"""Things on a lens. They are drawn otherwise than those that the finder trained on."""

from typing import Any

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Hidden, Pixels

COLOURS = {
    "white": (250, 250, 250),
    "pale blue": (185, 212, 240),
    "grey": (120, 120, 120),
    "black": (6, 6, 6),
    "brown": (100, 72, 40),
    "red": (200, 30, 30),
    "green": (50, 130, 60),
}
KINDS = (*COLOURS, "smear", "glare")
THIRDS: dict[str, Any] = {
    "left": np.s_[:, :10],
    "middle": np.s_[:, 10:20],
    "right": np.s_[:, 20:],
    "bottom": np.s_[20:],
    "top": np.s_[:10],
}


def covered(image: Pixels, kind: str, third: str, *, soft: bool = False) -> tuple[Pixels, Hidden]:
    """With a third of it spoiled, and where. A `soft` one has noise and a blurred edge."""
    (where := np.zeros((30, 30), np.float32))[THIRDS[third]] = 1
    size, blur_px = image.shape[1::-1], np.sqrt(image[..., 0].size) / 30
    where = cv2.resize(where, size, interpolation=cv2.INTER_NEAREST)  # type: ignore[assignment]
    alpha = (cv2.blur(where, (round(blur_px),) * 2) if soft else where)[..., None]
    if kind == "smear":
        layer = cv2.blur(cv2.blur(image, (round(3 * blur_px),) * 2), (round(2 * blur_px),) * 2)
    else:
        layer = image + np.float32(235) if kind == "glare" else np.float32(COLOURS[kind])  # type: ignore[assignment, arg-type]
    noise = np.random.default_rng(0).normal(0, 2 * soft, image.shape[:2])[..., None]
    return (image + alpha * (layer + noise - image)).clip(0, 255).astype(np.uint8), where > 0
