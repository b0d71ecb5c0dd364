"""Decode a video file, past any damage, so that each picture keeps its number."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EINVAL
from itertools import repeat
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import MAX_PIXELS, check_size, turned
from adaptive_depth_ros.recordings.frame_rate import usable_rate_hz

_LIMIT = {"max_pixels": str(MAX_PIXELS)}
_ANY_TAGS: dict[str, Any] = (
    {} if int(av.__version__.split(".")[0]) >= 19 else {"metadata_errors": "replace"}
)
"""Python 3.10, and so Humble, has only a PyAV that otherwise refuses tags that are not UTF-8."""
_MOST_FAILED_READS = 1000
_MATROSKA_OVERHEAD = 100
"""The most bytes between two packets. More have been skipped to get past damage."""
_DAMAGE_REACH_S = 1.0


def _is_damage(error: av.FFmpegError | OSError) -> bool:
    """Of the system's errors, only a seek to an impossible place is the file's fault."""
    return isinstance(error, av.FFmpegError) or error.errno == EINVAL


class VideoFile:
    """The main video stream of an open file, to be read once."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self._stream = stream = container.streams.video[0]
        # Other decoders mark what they have patched up, and would explode at harmless faults.
        codec = stream.codec_context
        strictness = {"err_detect": "explode"} if codec.name == "mjpeg" else {}
        codec.thread_type, codec.options = "AUTO", {**_LIMIT, **strictness}
        self._converter = VideoReformatter()
        self.rate_hz = usable_rate_hz(float(stream.average_rate or stream.guessed_rate or 0))
        self._is_avi, self._tick_s = container.format.name == "avi", float(stream.time_base or 0)
        self._start_s = (stream.start_time or 0) * self._tick_s
        # FFmpeg shortens the duration of an AVI that was cut.
        ticks = stream.frames if self._is_avi else stream.duration
        whole_s = (container.duration or 0) / av.time_base
        self._end_s = self._start_s + ticks * self._tick_s if ticks else whole_s
        self.length = stream.frames or max(round((self._end_s - self._start_s) * self.rate_hz), 0)
        """About how many pictures there are; 0 if the file does not say."""
        self._read_s = self._damaged_s = -math.inf
        """How far the file has been read, and how far a gap in time is put down to damage."""

    def _note_damage(self) -> None:
        self._damaged_s = max(self._damaged_s, max(self._read_s, self._start_s) + _DAMAGE_REACH_S)

    def _ends_early(self) -> bool:
        return -math.inf < self._read_s < self._end_s - 2 / self.rate_hz

    def _demuxed(self) -> Iterator[av.Packet]:
        for _ in range(_MOST_FAILED_READS):
            try:
                yield from (packet for packet in self._container.demux() if packet.size)
            except (av.FFmpegError, OSError) as error:
                if not _is_damage(error):
                    raise
                self._note_damage()
            else:
                return

    def _packets(self) -> Iterator[av.Packet | None]:
        """The video's packets that are not known to be damaged, and None to flush the decoder."""
        is_matroska, end = "matroska" in self._container.format.name, math.inf
        for packet in self._demuxed():
            if packet.pts is not None:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._read_s = max(self._read_s, end_s)
            if packet.is_corrupt or (is_matroska and (packet.pos or 0) - end > _MATROSKA_OVERHEAD):
                self._note_damage()
            end = packet.pos + packet.size if packet.pos else end
            if packet.stream is self._stream and not packet.is_corrupt:
                yield packet
        if self._ends_early():
            self._damaged_s = math.inf
        yield None

    def _decoded(self) -> Iterator[av.VideoFrame | None]:
        """None stands for a packet that the decoder refused."""
        for packet in self._packets():
            try:
                yield from self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                self._note_damage()
                yield None

    def _missing(self, last_s: float, next_s: float) -> int:
        """Away from damage, a gap between two pictures is only a frame rate that varies."""
        gap = round((next_s - last_s) * self.rate_hz) - 1 if last_s <= self._damaged_s else 0
        return min(max(gap, 0), self.length)

    def pictures(self) -> Iterator[av.VideoFrame | None]:
        """One item for each picture that was recorded; None if it is lost.

        The pictures after a lost one build on it, so they are lost too, up to the next keyframe.
        """
        last_s, refused, is_sound = self._start_s - 1 / self.rate_hz, 0, True
        for picture in self._decoded():
            if picture is None:
                refused += 1
                continue
            if picture.is_corrupt:
                self._note_damage()
            # An AVI has only the times of decoding.
            ticks = picture.dts if self._is_avi else picture.pts
            at_s = last_s + (refused + 1) / self.rate_hz if ticks is None else ticks * self._tick_s
            if last_s - _DAMAGE_REACH_S < at_s < last_s <= self._damaged_s:
                continue  # Damage has held it back, and it has been counted as missing.
            missing = self._missing(last_s, at_s) if ticks is not None else refused
            yield from repeat(None, missing)
            is_sound = picture.key_frame or (is_sound and not (missing or refused))
            is_sound, refused, last_s = is_sound and not picture.is_corrupt, 0, at_s
            yield picture if is_sound else None
        missing = self._missing(last_s, self._end_s) if self._ends_early() else refused
        yield from repeat(None, missing)

    def upright(self, picture: av.VideoFrame) -> Pixels:
        """RGB, turned as the file says."""
        image = self._converter.reformat(picture, format="rgb24").to_ndarray()
        return np.ascontiguousarray(turned(image, -round(picture.rotation / 90)), np.uint8)


@contextmanager
def open_video_file(path: Path) -> Iterator[VideoFile]:
    """Open a video, unless its pictures are over the size limit."""
    refusal = f"cannot open {path} as a video, photo, bag or frame folder"
    # Read through Python, the system's errors stay apart from FFmpeg's, and no name is a URL.
    with path.open("rb") as file:
        try:
            container = av.open(
                file,
                "r",
                options=_LIMIT,
                # sortdts has an AVI read through its index, so that damage shifts no times.
                container_options={"protocol_whitelist": "file", "fflags": "+sortdts"},
                **_ANY_TAGS,
            )
        except (av.FFmpegError, OSError) as error:
            reason = refusal if _is_damage(error) else f"cannot read {path}: {error.strerror}"
            raise RecordingError(reason) from error
        with container:
            if not (streams := container.streams.video) or streams[0].codec_context is None:
                raise RecordingError(refusal)
            try:
                check_size(streams[0].codec_context.width, streams[0].codec_context.height)
            except DecodeError as error:
                raise RecordingError(f"cannot read {path}: {error}") from error
            yield VideoFile(container)
