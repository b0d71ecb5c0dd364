"""Several cameras of one recording as one stream of frames."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path
from typing import TypeVar

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.recordings.inputs import Recording
from adaptive_depth_ros.recordings.storage import storage_files
from adaptive_depth_ros.settings import RangeSettings

_Item = TypeVar("_Item")


def check_rig(path: Path, cameras: Mapping[str, object]) -> None:
    """Only a bag has cameras with names."""
    if any(cameras) and path.exists() and not storage_files(path):
        raise RecordingError(f"--cameras needs a bag, and {path} is none")


def in_turn(
    recordings: Mapping[str, Recording], chosen: RangeSettings, faults: Counter[str]
) -> tuple[Iterator[tuple[str, Frame]], int | None]:
    """Each camera's chosen frames with its name, as they were logged; and about how many."""
    opened = {name: one.first(chosen, faults) for name, one in recordings.items()}
    streams = [zip(repeat(name), frames) for name, (frames, _) in opened.items()]
    total = sum(count or 0 for _, count in opened.values())
    return heapq.merge(*streams, key=lambda one: one[1].logged_ns), total or None


def in_rounds(named: Iterable[tuple[str, _Item]], cameras: int) -> Iterator[dict[str, _Item]]:
    """Items in their order, in runs that no camera is in twice."""
    gathered: dict[str, _Item] = {}
    for name, item in named:
        if name in gathered:
            yield gathered
            gathered = {}
        gathered[name] = item
        if len(gathered) == cameras:
            yield gathered
            gathered = {}
    if gathered:
        yield gathered
