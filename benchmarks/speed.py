"""Frame time against literal DSSP and the peer; then each interface, where there is rclpy."""

import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import torch
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.inputs import PATCH_BUDGETS, input_camera
from adaptive_depth_ros.networks.dinov2.sizes import PATCH, SMALL
from benchmarks.alternatives import LiteralDssp, Peer
from benchmarks.timing import SIZES, hardware, median_ms
from references.scenes import motorcycle_at

_DOMAINS = 50
_MATRIX_SIDE = {"cpu": 2048, "cuda": 8192}


def _encoder_operations(tokens: int) -> int:
    """Multiplications and additions in its products: the linear layers', and attention's."""
    return 2 * SMALL.blocks * tokens * SMALL.width * (12 * SMALL.width + 2 * tokens)


def _matrix_product(device: torch.device) -> Callable[[], object]:
    """A large product in the encoder's own precision."""
    kind = torch.half if device.type == "cuda" else torch.int8
    square = torch.ones((_MATRIX_SIDE[device.type],) * 2, dtype=kind, device=device)
    product = torch.mm if device.type == "cuda" else torch._int_mm  # noqa: SLF001 - no public form
    return lambda: float(product(square, square)[0, 0])


def _with_many_domains(estimator: DepthEstimator, bank: str) -> DepthEstimator:
    crowded = DepthEstimator(estimator.settings, bank=bank)
    starters = cycle(crowded.catalogue.starters.values())
    for number in range(_DOMAINS - len(crowded.catalogue.domains)):
        crowded.catalogue.bank.add(replace(next(starters), name=f"copy{number}"))
    crowded.reload()
    return crowded


@with_settings
def main(rounds: int = 8, *, settings: Settings) -> None:
    """Time host image to host depth. The jobs of a table take turns."""
    device, frame = claim_device(settings), motorcycle_at(*SIZES[0])
    ours, view = DepthEstimator(settings), input_camera(frame.camera, settings.quality)
    others = {f"quality {q}": DepthEstimator(sharing=ours, quality=q) for q in PATCH_BUDGETS}
    del others[f"quality {settings.quality}"]
    with tempfile.TemporaryDirectory() as bank:
        others[f"{_DOMAINS} domains"] = _with_many_domains(ours, bank)
    domains = [ours.catalogue.base, *ours.catalogue.domains.values()]
    literal, peer = LiteralDssp(domains, as_path(settings.encoder), device), Peer(device)
    adapting = DepthEstimator(sharing=ours, method="dorn")
    pan = cycle([np.roll(frame.image, 6 * abs(step), 1) for step in range(-8, 8)])
    jobs: dict[str, Callable[[], object]] = {
        **{
            k: partial(one, frame.image, frame.camera)
            for k, one in ({"ours": ours} | others).items()
        },
        "method dorn, panning": lambda: adapting(next(pan), frame.camera, stream=True),
        "literal DSSP": partial(literal, frame.image, frame.camera),
        "peer at its defaults": partial(peer, frame.image),
        "peer at our input size": partial(peer, frame.image, (view.width, view.height)),
        "product": _matrix_product(device),
    }
    for size, other in ((size, motorcycle_at(*size)) for size in SIZES[1:]):
        jobs["ours at {}x{}".format(*size)] = partial(ours, other.image, other.camera)
    times = median_ms(jobs, rounds)
    peak = 2 * _MATRIX_SIDE[device.type] ** 3 / times.pop("product")
    reached = _encoder_operations(view.width * view.height // PATCH**2 + 1) / times["ours"]
    console.print(f"{hardware(device)}; ours runs on {ours.network.name}")
    rows = ((name, f"{ms:.2f}", f"{ms / times['ours']:.2f}") for name, ms in times.items())
    print_table(("640x480 unless named", "ms", "times ours"), rows)
    console.print(
        f"The encoder's operations over the whole frame time are {reached / peak:.0%} "
        f"of the {peak / 1e9:.2f} TOP/s of a large matrix product."
    )
    if importlib.util.find_spec("rclpy"):
        from benchmarks.interfaces import print_interfaces  # noqa: PLC0415

        print_interfaces(ours)


if __name__ == "__main__":
    typer.run(main)
