"""Where `run` puts depth: a bag for a bag, and .npy files with previews for anything else."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.errors import RecordingError, SettingsError
from adaptive_depth_ros.evaluation.previews import (
    colour_depth,
    colour_still,
    side_by_side,
    write_picture,
)
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.messages.clouds import cloud_fields, cloud_points
from adaptive_depth_ros.messages.scans import scan_fields
from adaptive_depth_ros.obstacles.surroundings import Obstacles, Place, Surroundings
from adaptive_depth_ros.recordings.bag import CLOUD, SCAN
from adaptive_depth_ros.recordings.bag_writer import BagWriter, build, build_header, create_bag
from adaptive_depth_ros.recordings.inputs import Recording
from adaptive_depth_ros.settings import OutputSettings

OF_OBSTACLES = ("scan", "obstacles")
OUTPUTS = ("depth", "uncertainty", "points", *OF_OBSTACLES)
_LONGEST_VIDEO_SIDE = 8190
"""What MPEG-4 can hold."""


class Result(NamedTuple):
    """One camera's frame, and all that its outputs need."""

    camera: str
    frame: Frame
    depth: Depth
    places: tuple[Place, Place] | None = None
    """Of its own scan and of the rig's, if obstacles are wanted."""
    settings: OutputSettings = OutputSettings()
    rig_settings: OutputSettings = OutputSettings()


Sink = Callable[[Result], None]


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
    def write(result: Result) -> None:
        frame, depth = result.frame, result.depth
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
        raise SettingsError(f"points, scan and obstacles need a bag, not {recording.kind}")
    return chosen


class _Messages:
    """Writes the topics that the node would publish."""

    def __init__(
        self, bag: BagWriter, outputs: set[str], recordings: Mapping[str, Recording]
    ) -> None:
        self._bag, self._outputs, self._recordings = bag, outputs, recordings
        self._surroundings = Surroundings(recordings)

    def __call__(self, result: Result) -> None:
        (name, frame, depth), bag, outputs = result[:3], self._bag, self._outputs
        prefix = f"/{name}/depth" if name else "/depth"
        if "depth" in outputs:
            bag.write_image(f"{prefix}/image", frame, depth.metres, depth.camera)
        if "uncertainty" in outputs:
            camera = None if "depth" in outputs else depth.camera
            bag.write_image(f"{prefix}/uncertainty", frame, depth.uncertainty, camera)
        if "preview" in outputs:
            bag.write_image(f"{prefix}/preview", frame, colour_depth(depth.metres))
        if "points" in outputs:
            stride = result.settings.cloud_stride
            points = cloud_points(depth.metres, depth.image, depth.camera, stride)
            self._cloud(f"{prefix}/points", frame, frame, points)
        if result.places:
            self._obstacles(prefix, result, *result.places)

    def _obstacles(self, prefix: str, result: Result, own: Place, base: Place) -> None:
        name, frame, depth = result[:3]
        sight = self._surroundings.see(name, frame, depth, result.settings)
        if "obstacles" in self._outputs:
            self._cloud(f"{prefix}/obstacles", frame, frame, sight.in_own_frame().points())
        if "scan" in self._outputs and own.pose is not None:
            self._scan(f"{prefix}/scan", frame, sight.within(own.frame_id, own.pose))
        elif "scan" in self._outputs and not name:
            raise SettingsError(own.problem)
        elif "scan" in self._outputs:
            self._recordings[name].notes(f"{name} has {own.problem}")
        if sight.problem:
            self._recordings[name].notes(f"in some frames, {sight.problem}")
        if name and base.problem:
            raise SettingsError(f"{name} is {base.problem}")
        if name and (merged := self._surroundings.merge(sight, base, result.rig_settings)):
            if "obstacles" in self._outputs:
                self._cloud("/depth/obstacles", frame, merged, merged.points())
            if "scan" in self._outputs:
                self._scan("/depth/scan", frame, merged)

    def _cloud(self, topic: str, frame: Frame, like: Frame | Obstacles, points: Floats) -> None:
        fields = cloud_fields(points, partial(build, "sensor_msgs/msg/PointField"))
        header = build_header(like.stamp_ns, like.frame_id)
        self._bag.write(topic, frame.logged_ns, build(CLOUD, header=header, **fields))

    def _scan(self, topic: str, frame: Frame, obstacles: Obstacles) -> None:
        header = build_header(obstacles.stamp_ns, obstacles.frame_id)
        message = build(SCAN, header=header, **scan_fields(obstacles.scan()))
        self._bag.write(topic, frame.logged_ns, message)


@contextmanager
def open_depth_output(
    folder: Path,
    recordings: Mapping[str, Recording],
    every: int,
    outputs: set[str],
    *,
    preview: bool,
) -> Iterator[Sink]:
    """Create `folder`, and yield a function that writes one frame's `outputs` to it."""
    recording = next(iter(recordings.values()))
    if recording.bag:
        with create_bag(folder) as bag:
            yield _Messages(bag, outputs | {"preview"} if preview else outputs, recordings)
    else:
        previews = preview or recording.kind in ("photos", "video", "webcam")
        with _files(
            folder, outputs, previews=previews, video_rate_hz=recording.rate_hz / every
        ) as sink:
            yield sink
