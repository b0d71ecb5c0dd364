"""Frame time against the tuned peer; then each feature; then each interface, if there is rclpy."""

import importlib.util
from functools import partial

import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.inputs import input_camera
from benchmarks.features import feature_jobs
from benchmarks.peer import peer_builds
from benchmarks.timing import SIZES, hardware, print_times
from references.scenes import motorcycle_at


@with_settings
def main(rounds: int = 20, interfaces: bool = True, *, settings: Settings) -> None:
    """Time host image to host depth. The jobs of a table take turns."""
    device, frame = claim_device(settings), motorcycle_at(*SIZES[0])
    estimator, view = DepthEstimator(settings), input_camera(frame.camera, settings.quality)
    console.print(f"{hardware(device)}; ours runs on {estimator.network.name}")
    ours = {"ours": partial(estimator, frame.image, frame.camera, stream=True)}
    builds = peer_builds(view.size, device)
    print_times(
        ours | {f"peer, {k}": partial(run, frame.image) for k, run in builds.items()}, rounds
    )
    print_times(ours | feature_jobs(estimator, frame), rounds // 2)
    if interfaces and importlib.util.find_spec("rclpy"):
        from benchmarks.interfaces import print_interfaces  # noqa: PLC0415

        print_interfaces(estimator)


if __name__ == "__main__":
    typer.run(main)
