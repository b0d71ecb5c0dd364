"""Where `run` puts depth: a bag for a bag, and .npy files with previews for anything else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.evaluation.previews import (
    colour_depth,
    colour_still,
    side_by_side,
    write_picture,
)
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.recordings.bag_writer import create_bag
from adaptive_depth_ros.recordings.inputs import Recording

Sink = Callable[[Frame, Depth], None]


@contextmanager
def _files(folder: Path, *, previews: bool, video_rate_hz: float) -> Iterator[Sink]:
    folder.mkdir()
    videos: list[cv2.VideoWriter] = []

    def write(frame: Frame, depth: Depth) -> None:
        path = folder / f"{frame.name}.npy"
        if path.exists():
            raise RecordingError(
                f"two images are named {frame.name}, so both would go to {path.name}; rename one"
            )
        np.save(path, depth.metres)
        if not previews:
            return
        colour = colour_depth if video_rate_hz else colour_still
        picture = side_by_side([depth.image, colour(depth.metres)])
        if not video_rate_hz:
            write_picture(folder / f"{frame.name}.preview.jpg", picture)
            return
        if not videos:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            videos.append(
                cv2.VideoWriter(
                    str(folder / "preview.mp4"), codec, video_rate_hz, picture.shape[1::-1]
                )
            )
        videos[0].write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))

    try:
        yield write
    finally:
        for video in videos:
            video.release()


@contextmanager
def open_depth_output(
    folder: Path, recording: Recording, every: int, *, preview: bool
) -> Iterator[Sink]:
    """Create `folder`, and yield a function that writes one frame's depth to it."""
    if recording.kind == "bag":
        with create_bag(folder) as bag:

            def write(frame: Frame, depth: Depth) -> None:
                bag.write_image("/depth/image", frame, depth.metres, depth.camera)
                if preview:
                    bag.write_image("/depth/preview", frame, colour_depth(depth.metres))

            yield write
    else:
        previews = preview or recording.kind in ("photos", "video", "webcam")
        with _files(folder, previews=previews, video_rate_hz=recording.rate_hz / every) as sink:
            yield sink
