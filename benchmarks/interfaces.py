"""The node and the command line beside the Python API, at four image sizes. Needs rclpy."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from adaptive_depth_ros import Camera, DepthEstimator
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.nodes.loopback import stay_on_loopback
from adaptive_depth_ros.nodes.process import ros_context
from adaptive_depth_ros.recordings.bag import COMPRESSED_IMAGE
from adaptive_depth_ros.recordings.bag_writer import build, build_header, create_bag
from benchmarks.rig import HFOV_DEG, Rig, depth_rig, jpeg_of, serialised
from benchmarks.timing import SIZES
from references.scenes import motorcycle_at

_FRAMES = 40
_RUN_FRAMES, _RUN_PIXELS = 200, 5 * 10**8
"""The most in a bag, which bounds the disk that it takes."""
_CAMERA_HZ = 30
_IDLE_S = 5


def _write_bag(path: Path, still: Frame, frames: int, *, jpeg: bool) -> None:
    data = np.frombuffer(jpeg_of(still.image), np.uint8)
    with create_bag(path) as bag:
        for at_ns in range(10**9, 10**9 + frames * 10**8, 10**8):
            if jpeg:
                header = build_header(at_ns, still.frame_id)
                message = build(COMPRESSED_IMAGE, header=header, format="jpeg", data=data)
                bag.write("/camera/image/compressed", at_ns, message)
            else:
                stamped = replace(still, stamp_ns=at_ns, logged_ns=at_ns)
                bag.write_image("/camera/image", stamped, still.image)


def _api_ms(still: Frame, estimator: DepthEstimator, frames: int) -> list[float]:
    camera, times_s = Camera.from_hfov(*still.camera.size, HFOV_DEG), [time.perf_counter()]
    for _ in range(frames):
        estimator(still.image, camera, stream=True)
        times_s.append(time.perf_counter())
    return list(np.diff(times_s) * 1e3)


def _run_share(still: Frame, estimator: DepthEstimator, *, jpeg: bool) -> float:
    """`run`'s rate over the API's just before and after it."""
    frames = min(_RUN_FRAMES, _RUN_PIXELS // still.image[..., 0].size)
    with tempfile.TemporaryDirectory() as scratch:
        _write_bag(bag := Path(scratch) / "bag", still, frames, jpeg=jpeg)
        os.sync()
        alone_ms = _api_ms(still, estimator, _FRAMES)
        flags = {"out": bag.with_name("out"), "hfov": HFOV_DEG, **asdict(estimator.settings)}
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        command = [sys.executable, "-m", "adaptive_depth_ros.cli", "run", str(bag), *words]
        text = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    alone_ms += _api_ms(still, estimator, _FRAMES)
    return float(re.findall(r"at (\S+) Hz", text)[0]) * float(np.mean(alone_ms)) / 1e3


def _row(rig: Rig, estimator: DepthEstimator, size: tuple[int, int], *, jpeg: bool) -> list[object]:
    still = motorcycle_at(*size)
    data, alone_ms, latencies_ms = serialised(still.image, jpeg=jpeg), [], []
    rig.ask(data)
    rig.inside_ms.clear()
    # One frame at a time, so that the camera and the subscriber rest while the node works.
    for _ in range(_FRAMES):
        latencies_ms.append(1e3 * (rig.ask(data) or np.nan))
        rig.wait(bool, 0.05)
        alone_ms += _api_ms(still, estimator, 1)
    api_ms, inside_ms = np.median(alone_ms), np.median(rig.inside_ms)
    numbers = rig.stream(lambda _: data, 2 * _CAMERA_HZ, _CAMERA_HZ)
    rig.wait(bool, 0.7)
    return [
        "{}x{} {}".format(*size, "JPEG" if jpeg else "raw"),
        f"{api_ms:.1f}",
        f"{inside_ms / api_ms - 1:+.0%}",
        "{:.0f}, {:.0f}".format(*np.nanpercentile(latencies_ms, (50, 95))),
        f"{sum(number in rig.latencies_s for number in numbers)} of {len(numbers)}",
        f"{_run_share(still, estimator, jpeg=jpeg):.0%}",
    ]


def print_interfaces(estimator: DepthEstimator) -> None:
    """Time a node with the estimator's settings. From 1080p on, the cloud is subscribed too."""
    stay_on_loopback()
    started_s, data = time.monotonic(), serialised(motorcycle_at(*SIZES[0]).image)
    with ros_context([]), depth_rig(**asdict(estimator.settings)) as rig:
        rig.subscribe()
        rig.plug_in(jpeg=False)
        while not rig.latencies_s:
            rig.ask(data, 0.1)
        first_s, rows, peak_mb = time.monotonic() - started_s, [], {}
        rig.wait(bool, 1)
        rig.depth.cpu_percent()
        rig.wait(bool, _IDLE_S)
        idle = rig.depth.cpu_percent()
        for size in SIZES:
            if size == SIZES[2]:
                rig.subscribe_to_cloud()
            for jpeg in (False, True):
                rig.plug_in(jpeg=jpeg)
                rows.append(_row(rig, estimator, size, jpeg=jpeg))
            status = Path(f"/proc/{rig.depth.pid}/status").read_text()
            peak_mb[size] = int(status.partition("VmHWM:")[2].split()[0]) // 1024
    headings = ("API (ms)", "node adds", "publish to receive p50, p95 (ms)", "delivered at 30 Hz")
    print_table(("input", *headings, "run, of the API's rate"), rows)
    figures = {"first depth after the start (s)": first_s, "idle, % of a core": idle}
    figures |= {"peak MB up to {}x{}".format(*size): mb for size, mb in peak_mb.items()}
    print_table(("node", ""), figures.items())
