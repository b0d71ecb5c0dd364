"""Interleaved timing, and the scene that is timed."""

import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from adaptive_depth_ros.cli.terminal import print_table

SIZES = ((640, 480), (1242, 375), (1920, 1080), (3840, 2160))
# Run by a small process, since a child's peak memory starts at its parent's.
_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def median_ms(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each job's median time. Jobs take turns, so that a change in load hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            # The first call of a turn refills the caches that the last job emptied.
            job()
            ends_s = time.perf_counter() + 0.15
            while (started_s := time.perf_counter()) < ends_s:
                job()
                times[name].append(time.perf_counter() - started_s)
    return {name: statistics.median(values) * 1e3 for name, values in times.items()}


def print_times(jobs: Mapping[str, Callable[[], object]], rounds: int) -> None:
    """`median_ms`, also as multiples of the first job's."""
    times = median_ms(jobs, rounds)
    first_ms = next(iter(times.values()))
    rows = ((name, f"{ms:.2f}", f"{ms / first_ms:.2f}") for name, ms in times.items())
    print_table(("640x480 unless named", "ms", "times ours"), rows)


def time_command(*arguments: object) -> tuple[float, int]:
    """Seconds and peak megabytes of a whole `adaptive-depth` command, imports included."""
    command = [sys.executable, "-m", "adaptive_depth_ros.cli", *map(str, arguments)]
    started_s = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", _PEAK_MEMORY, *command], text=True)
    return time.perf_counter() - started_s, int(output.split()[-1]) // 1024


def hardware(device: torch.device) -> str:
    """What the figures were measured on."""
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    abilities = f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
    cpu = f"{named[1] if named else platform.machine()} ({abilities})"
    gpu = f"{torch.cuda.get_device_name(device)} and " if device.type == "cuda" else ""
    return f"{gpu}{cpu}, torch {torch.__version__}"
