"""Where `run` puts depth: a bag for a bag, and .npy files with previews for anything else."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import RecordingError, SettingsError
from adaptive_depth_ros.evaluation.previews import (
    colour_depth,
    colour_still,
    side_by_side,
    write_picture,
)
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.messages.clouds import cloud_fields, cloud_points
from adaptive_depth_ros.messages.scans import scan_message
from adaptive_depth_ros.recordings.bag_frames import BagFrames
from adaptive_depth_ros.recordings.bag_writer import BagWriter, build, build_header, create_bag
from adaptive_depth_ros.recordings.inputs import Recording
from adaptive_depth_ros.recordings.mounting import turns_in
from adaptive_depth_ros.settings import OutputSettings

Sink = Callable[[Frame, Depth], None]
OUTPUTS = ("depth", "uncertainty", "points", "scan")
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
            if not (codec := stream.codec_context).is_open:
                shrink = max(max(picture.shape) / _LONGEST_VIDEO_SIDE, 1)
                codec.height, codec.width = (max(int(n / shrink), 1) for n in picture.shape[:2])
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))

        yield write
        if stream.codec_context.is_open:
            video.mux(stream.encode())


@contextmanager
def _files(
    folder: Path, outputs: set[str], *, previews: bool, video_rate_hz: float
) -> Iterator[Sink]:
    def write(frame: Frame, depth: Depth) -> None:
        for name in sorted(outputs):
            path = folder / f"{frame.name}{'' if name == 'depth' else '.' + name}.npy"
            if path.exists():
                raise RecordingError(
                    f"two images are named {frame.name}, so both would go to {path.name}; "
                    "rename one"
                )
            # Written by numpy, a full disk would be an error without a cause.
            np.save(data := io.BytesIO(), depth.metres if name == "depth" else depth.uncertainty)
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


def chosen_outputs(names: str, recording: Recording) -> set[str]:
    """The outputs in a list, if the recording can have them."""
    chosen = set(names.lower().replace(",", " ").split())
    if not chosen or chosen - set(OUTPUTS):
        raise SettingsError(f"outputs is {names!r}; give some of {','.join(OUTPUTS)}")
    if recording.kind != "bag" and chosen - set(OUTPUTS[:2]):
        raise SettingsError(f"points and scan need a bag, not {recording.kind}")
    return chosen


def _write_messages(
    bag: BagWriter,
    source: BagFrames,
    outputs: set[str],
    settings: OutputSettings,
    frame: Frame,
    depth: Depth,
) -> None:
    if "depth" in outputs:
        bag.write_image("/depth/image", frame, depth.metres, depth.camera)
    if "uncertainty" in outputs:
        camera = None if "depth" in outputs else depth.camera
        bag.write_image("/depth/uncertainty", frame, depth.uncertainty, camera)
    if "preview" in outputs:
        bag.write_image("/depth/preview", frame, colour_depth(depth.metres))
    if "points" in outputs:
        points = cloud_points(depth.metres, depth.image, depth.camera, settings.cloud_stride)
        fields = cloud_fields(points, partial(build, "sensor_msgs/msg/PointField"))
        header = build_header(frame.stamp_ns, frame.frame_id)
        cloud = build("sensor_msgs/msg/PointCloud2", header=header, **fields)
        bag.write("/depth/points", frame.logged_ns, cloud)
    if "scan" in outputs:
        scan = scan_message(
            depth, frame.frame_id, settings, partial(turns_in, source.transforms, frame)
        )
        if scan.fields is None:
            raise SettingsError(scan.problem)
        if scan.problem:
            source.transforms.notes(f"in some frames, {scan.problem}")
        header = build_header(frame.stamp_ns, scan.frame_id)
        message = build("sensor_msgs/msg/LaserScan", header=header, **scan.fields)
        bag.write("/depth/scan", frame.logged_ns, message)


@contextmanager
def open_depth_output(
    folder: Path,
    recording: Recording,
    every: int,
    outputs: set[str],
    settings: OutputSettings,
    *,
    preview: bool,
) -> Iterator[Sink]:
    """Create `folder`, and yield a function that writes one frame's `outputs` to it."""
    if recording.bag:
        with create_bag(folder) as bag:
            outputs = outputs | {"preview"} if preview else outputs
            yield partial(_write_messages, bag, recording.bag, outputs, settings)
    else:
        previews = preview or recording.kind in ("photos", "video", "webcam")
        with _files(
            folder, outputs, previews=previews, video_rate_hz=recording.rate_hz / every
        ) as sink:
            yield sink
