"""Where `run` puts depth: a bag for a bag, and .npy files with previews for anything else."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.evaluation.previews import (
    colour_depth,
    colour_still,
    side_by_side,
    write_picture,
)
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.recordings.bag_writer import create_bag
from adaptive_depth_ros.recordings.inputs import Recording

Sink = Callable[[Frame, Depth], None]
_LONGEST_VIDEO_SIDE = 8190
"""What MPEG-4 can hold."""


@contextmanager
def _video(path: Path, rate_hz: float) -> Iterator[Callable[[Pixels], None]]:
    """OpenCV's writer would say nothing of a full disk."""
    import av

    # MPEG-4 counts time in at most 65,535 parts of a second.
    rate = 1 / Fraction(1 / rate_hz).limit_denominator(65535)
    with av.open(f"file:{path}", "w") as video:
        stream = video.add_stream("mpeg4", rate, options={"qmin": "3", "qmax": "3"})

        def write(picture: Pixels) -> None:
            if not stream.codec_context.is_open:
                shrink = max(max(picture.shape) / _LONGEST_VIDEO_SIDE, 1)
                stream.height, stream.width = (max(int(n / shrink), 1) for n in picture.shape[:2])
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))

        yield write
        if stream.codec_context.is_open:
            video.mux(stream.encode())


@contextmanager
def _files(folder: Path, *, previews: bool, video_rate_hz: float) -> Iterator[Sink]:
    def write(frame: Frame, depth: Depth) -> None:
        path = folder / f"{frame.name}.npy"
        if path.exists():
            raise RecordingError(
                f"two images are named {frame.name}, so both would go to {path.name}; rename one"
            )
        # Written by numpy, a full disk would be an error without a cause.
        np.save(data := io.BytesIO(), depth.metres)
        path.write_bytes(data.getbuffer())
        if previews and video_rate_hz:
            add_to_video(side_by_side([depth.image, colour_depth(depth.metres)]))
        elif previews:
            picture = side_by_side([depth.image, colour_still(depth.metres)])
            write_picture(folder / f"{frame.name}.preview.jpg", picture)

    folder.mkdir()
    with ExitStack() as stack:
        if previews and video_rate_hz:
            add_to_video = stack.enter_context(_video(folder / "preview.mp4", video_rate_hz))
        yield write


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
