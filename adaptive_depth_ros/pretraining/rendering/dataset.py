"""Write rendered frames as a frame folder, on every core."""

import multiprocessing
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from adaptive_depth_ros.pretraining.rendering.frames import render
from adaptive_depth_ros.recordings.folder import write_frame, write_index


def _write(seed: int, folder: Path, mount_m: float | None) -> dict[str, str | float]:
    cv2.setNumThreads(0)
    return write_frame(render(seed, mount_m), folder)


def write_rendered(folder: Path, seeds: range, mount_m: float | None = None) -> Iterator[int]:
    """Render one frame a seed into `folder`, yielding the count so far."""
    rows = []
    with multiprocessing.get_context("spawn").Pool(len(os.sched_getaffinity(0))) as pool:
        for row in pool.imap(partial(_write, folder=folder, mount_m=mount_m), seeds, chunksize=4):
            rows.append(row)
            yield len(rows)
    write_index(rows, folder)
