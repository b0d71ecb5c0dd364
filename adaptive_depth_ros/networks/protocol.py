"""What the estimator needs from a model, and what adaptation needs from one frame's pass."""

from typing import NamedTuple, Protocol

from torch import Tensor, nn

from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels


def spread(count: int, wanted: int) -> slice:
    """About `wanted` of `count` cells. An odd stride meets every column and upsampling phase."""
    return slice(None, None, max(count // wanted, 1) | 1)


class Selection(NamedTuple):
    """Which weights a frame got."""

    domain: str
    novel: bool
    novelty: float


class Pass(Protocol):
    """One frame after the frozen layers. A *cell* is one output of the model's heads."""

    selection: Selection
    error: Floats
    """The relative error to expect, at any size."""

    @property
    def source(self) -> nn.Module:
        """The unadapted last layers, in which what may adapt requires gradients."""

    @property
    def features(self) -> list[Floats]:
        """Frozen (h, w, C) maps over the view, from which a correction can be read."""

    def heads(self, layers: nn.Module, cells: int) -> tuple[Tensor, Tensor]:
        """Regressed metres, (1, 1, h, w), and (1, K, n) logits of about `cells` spread cells."""

    def decode(self, layers: nn.Module | None = None) -> Floats:
        """Log metres for each cell under `layers`, or else under `source`."""

    def depth_m(self, log_depth: Floats | None = None) -> Floats:
        """Metres at the frame's size from log metres for each cell, or else from `source`."""


class Model(Protocol):
    """A network with its runtime."""

    @property
    def name(self) -> str:
        """What it runs on."""

    def __call__(self, image: Pixels, camera: Camera, *, stream: bool) -> Pass:
        """Run the frozen layers on a rectified RGB image."""

    def reset(self) -> None:
        """Forget the stream so far."""
