"""How much of its rate each interface keeps on busy cores. Needs rclpy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import psutil
import typer

from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.nodes.loopback import node_process, stay_on_loopback
from adaptive_depth_ros.nodes.process import ros_context
from benchmarks.rig import Rig, depth_rig, serialised
from benchmarks.timing import SIZES, time_command
from references.scenes import motorcycle_at

_RATE_HZ, _SECONDS, _TURNS = 30, 10, 3
_Rows = list[tuple[str, str]]


@contextmanager
def _one_core_taken() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            yield
        finally:
            hog.kill()


def _row(name: str, rate: Callable[[], float], turns: int = 1) -> tuple[str, str]:
    idle = busy = 0.0
    for _ in range(turns):
        idle += rate()
        with _one_core_taken():
            busy += rate()
    return f"{name}, with one core taken", f"{busy / idle:.0%}"


def _command_rate(name: str, *arguments: object) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        place = (
            ("--name", "busy", "--force") if name == "learn" else ("--out", Path(scratch, "out"))
        )
        bank = () if name == "render" else ("--bank", scratch)
        return 1 / time_command(name, *arguments, *place, *bank)[0]


def _depth_rate(rig: Rig, data: bytes) -> float:
    numbers = rig.stream(lambda _: data, _SECONDS * _RATE_HZ, _RATE_HZ)
    return sum(number in rig.latencies_s for number in numbers) / _SECONDS


def _steps_during(rig: Rig, work: Callable[[], object]) -> float:
    before = int(rig.progress["done"])
    work()
    return int(rig.progress["done"]) - before


def _trainer_rows(rig: Rig, worker: psutil.Process, depth_rate: Callable[[], float]) -> _Rows:
    rest, alone, beside = partial(rig.wait, bool, _SECONDS), list[float](), list[float]()
    row = _row("trainer node", partial(_steps_during, rig, rest), 2)
    idle = _steps_during(rig, rest)
    steps = 0.0
    for _ in range(_TURNS):
        steps += _steps_during(rig, lambda: beside.append(depth_rate()))
        worker.suspend()
        alone.append(depth_rate())
        worker.resume()
    return [
        row,
        ("depth node, while the trainer learns", f"{sum(beside) / sum(alone):.0%}"),
        ("trainer node, while depth takes what it can", f"{steps / _TURNS / idle:.0%}"),
    ]


def _node_rows(bag: Path) -> _Rows:
    data = serialised(motorcycle_at(*SIZES[0]).image)
    with (
        tempfile.TemporaryDirectory() as bank,
        ros_context([]),
        depth_rig(bank=bank) as rig,
        node_process("trainer", {"bank": bank, "bag": str(bag), "domain": "busy"}) as trainer,
    ):
        rig.subscribe()
        rig.plug_in(jpeg=False)
        # The first frames also pay for the check for turned pictures.
        (depth_rate := partial(_depth_rate, rig, data))()
        row = _row("depth node", depth_rate, _TURNS)
        rig.start_learning()
        rig.wait(lambda: rig.progress.get("stage") == "training", 300)
        return [row, *_trainer_rows(rig, psutil.Process(trainer.pid).children()[0], depth_rate)]


def main(bag: Annotated[Path, typer.Argument(help="A bag with true depth.")]) -> None:
    """Everything runs on two cores, at its default threads. A command is timed whole."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    stay_on_loopback()
    rows = _node_rows(bag)
    for words in (
        ("run", bag),
        ("evaluate", bag),
        ("render", "--frames", 40),
        ("export", bag),
        ("learn", bag),
    ):
        rows.append(_row(words[0], partial(_command_rate, *words)))
    print_table(("", "rate kept"), rows)


if __name__ == "__main__":
    typer.run(main)
