"""The trainer node's worker: one JSON job as its argument, and one JSON line per update."""

import json
import os
import shutil
import sys
import tempfile
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path

from adaptive_depth_ros.cameras import camera_values
from adaptive_depth_ros.cores import run_only_on_idle_cores
from adaptive_depth_ros.declarations import pick
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.progress import Progress
from adaptive_depth_ros.settings import NODE_SETTINGS


def _send(**update: object) -> None:
    print(json.dumps(update), flush=True)


def _end_with_parent(scratch: str) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def main() -> None:
    """Learn one domain. The last line has a `message`."""
    run_only_on_idle_cores()
    job = json.loads(sys.argv[1])
    # An unpacked bag then lies where the node can remove it, however this process ends.
    tempfile.tempdir = job["scratch"]
    threading.Thread(target=_end_with_parent, args=[job["scratch"]], daemon=True).start()
    from adaptive_depth_ros.learning.learn import learn_domain  # noqa: PLC0415
    from adaptive_depth_ros.learning.training_set import Request  # noqa: PLC0415

    began: dict[str, tuple[float, int]] = {}

    def report(update: Progress) -> None:
        began_s, first = began.setdefault(update.stage, (time.monotonic(), update.done))
        pace_s = (
            (time.monotonic() - began_s) / (update.done - first)
            if update.done > first
            else float("nan")
        )
        _send(**asdict(update), stage_seconds_left=pace_s * ((update.total or 0) - update.done))

    try:
        values, inputs = job["values"], list(map(Path, job["inputs"]))
        chosen: list = [pick(group, values) for group in NODE_SETTINGS["trainer"][1:-1]]
        request = Request(inputs, values["domain"], *chosen)
        outcome = learn_domain(replace(request, cameras=camera_values(values)), report)
    except (DepthError, OSError) as error:
        _send(stage="failed", message=str(error))
    else:
        _send(
            stage="done",
            message=outcome.summary,
            before=outcome.before["abs_rel"],
            after=outcome.after["abs_rel"],
        )


if __name__ == "__main__":
    main()
