"""Write rendered frames as a frame folder, on every core."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.recordings.folder import write_frame, write_index


def _use_one_thread() -> None:
    cv2.setNumThreads(0)
    threadpool_limits(1)


def _write(
    seed: int, folder: Path, mount_m: float | None, photos: Sequence[Path]
) -> dict[str, str | float]:
    return write_frame(render(seed, mount_m, photos=photos), folder)


def write_rendered(
    folder: Path, seeds: range, mount_m: float | None = None, photos: Sequence[Path] = ()
) -> Iterator[int]:
    """Render one frame a seed into `folder`, yielding the count so far."""
    rows, cores = [], len(os.sched_getaffinity(0))
    write = partial(_write, folder=folder, mount_m=mount_m, photos=photos)
    with multiprocessing.get_context("spawn").Pool(cores, _use_one_thread) as pool:
        for row in pool.imap(write, seeds, chunksize=8):
            rows.append(row)
            yield len(rows)
    write_index(rows, folder)
