"""Start nodes as separate processes whose traffic stays on this machine."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from adaptive_depth_ros.nodes.process import TRANSPORT_VARIABLES

_USABLE_DOMAIN_IDS = range(20, 100)


def stay_on_loopback() -> None:
    """Keep this process and its children off the network, and apart from other ROS programs."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(_USABLE_DOMAIN_IDS[os.getpid() % len(_USABLE_DOMAIN_IDS)])
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *TRANSPORT_VARIABLES):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@contextmanager
def node_process(
    name: str, parameters: Mapping[str, object], namespace: str = "/", log: IO[str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the depth, trainer or player node until the block ends."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        # ROS reads an unquoted "1" or "yes" as a number or a truth value.
        lines = "".join(
            f"    {key}: {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in {"use_sim_time": False, **parameters}.items()
        )
        file.write(f"/**/{name}:\n  ros__parameters:\n{lines}")
        file.flush()
        arguments = ["--ros-args", "--params-file", file.name, "-r", f"__ns:={namespace}"]
        command = [sys.executable, "-m", f"adaptive_depth_ros.nodes.{name}", *arguments]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(10)
            finally:
                process.kill()
