"""Write rendered frames as a frame folder, on every core."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.recordings.folder import write_frame, write_index


def _use_one_thread() -> None:
    cv2.setNumThreads(0)
    threadpool_limits(1)


def _write(seed: int, folder: Path, draw: Callable[[int], Frame]) -> dict[str, str | float]:
    return write_frame(draw(seed), folder)


def write_rendered(folder: Path, seeds: range, draw: Callable[[int], Frame]) -> Iterator[int]:
    """`draw` one frame a seed into `folder`, yielding the count so far."""
    rows, cores = [], len(os.sched_getaffinity(0))
    write = partial(_write, folder=folder, draw=draw)
    with multiprocessing.get_context("spawn").Pool(cores, _use_one_thread) as pool:
        for row in pool.imap(write, seeds, chunksize=8):
            rows.append(row)
            yield len(rows)
    write_index(rows, folder)
