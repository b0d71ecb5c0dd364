"""Share a robot's cores with whatever else runs on it."""

import os
from contextlib import suppress
from pathlib import Path


def sleep_while_waiting() -> None:
    """Stop torch's threads spinning, if it is not yet loaded, here and in child processes.

    A thread that spins for one that has lost its core takes that one's time. Sleeping costs
    nothing measurable on idle cores, and is 2.4 times as fast beside one busy process.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def run_only_on_idle_cores() -> None:
    """For every thread that the process has or starts.

    A nice thread keeps its core for a whole slice, and the network waits for that at each layer.
    """
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))
    # Linux may share the cores out between sessions first, whatever their threads ask for.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text("19")
