"""H.264 and H.265 packets, as ffmpeg_image_transport's FFMPEGPacket or as a CompressedImage."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Pixels
from adaptive_depth_ros.geometry.pictures import MAX_PIXELS
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.h264 import FrameNumbers

Tag = TypeVar("Tag")
Picture = Callable[..., Pixels]
"""Gives RGB, or raises a `DecodeError`. A frame that is dropped never costs that work."""
_CODECS = {"h264": re.compile(r"264|\bavc"), "hevc": re.compile("265|hevc")}
_TITLES = {"h264": "H.264", "hevc": "H.265"}
_MOST_DELAYED = 17
"""A decoder holds back up to 16 pictures to put them in order."""


def codec_of(message: Message) -> str:
    """FFmpeg's name for a video packet's codec; empty for any other image."""
    name = (message.format if hasattr(message, "format") else message.encoding).lower()
    return next((codec for codec, names in _CODECS.items() if names.search(name)), "")


def _refuse(reason: str) -> Pixels:
    raise DecodeError(reason)


def _rgb(frame: Any) -> Pixels:
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24"))


class VideoDecoder(Generic[Tag]):
    """Takes every packet in order, and answers each once, under its tag, when its turn comes.

    A picture builds on those before. After any loss, all are refused until the next keyframe.
    """

    def __init__(self, codec: str) -> None:
        import av  # noqa: PLC0415 - it loads FFmpeg, which most cameras never need

        self.codec, self._av = codec, av
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        # On several threads, FFmpeg loses the errors of slices.
        self._context.thread_count = 1
        self._numbers, self._count = FrameNumbers(), count()
        self._pending: dict[int, Tag] = {}
        self._lost_at, self._keyframe_at = -1, -2
        self._refusal = partial(
            _refuse,
            f"the {_TITLES[codec]} packet cannot be decoded: it is damaged, or follows a loss or "
            "the start with no keyframe between",
        )

    def feed(self, data: bytes, tag: Tag) -> list[tuple[Tag, Picture]]:
        """The pictures that are complete after this packet."""
        number = next(self._count)
        if not data:
            return [(tag, self._refusal)]
        packet = self._av.Packet(data)
        packet.pts, self._pending[number] = number, tag
        if self.codec == "h264" and self._numbers.skips(data):
            # Just before this packet, which may itself start afresh.
            self._lost_at = number - 1
        try:
            answers = self._answers(self._context.decode(packet))
        except self._av.FFmpegError:
            self._lost_at, answers = number, [(self._pending.pop(number), self._refusal)]
        return self._abandon(number - _MOST_DELAYED) + answers

    def finish(self) -> list[tuple[Tag, Picture]]:
        """The pictures that were held back. No packet may follow."""
        try:
            answers = self._answers(self._context.decode(None))
        except self._av.FFmpegError:
            answers = []
        return answers + self._abandon(next(self._count))

    def _answers(self, frames: list[Any]) -> list[tuple[Tag, Picture]]:
        answers: list[tuple[Tag, Picture]] = []
        for frame in frames:
            if frame.is_corrupt:
                self._lost_at = max(self._lost_at, frame.pts or 0)
            if frame.pts in self._pending:
                self._keyframe_at = frame.pts if frame.key_frame else self._keyframe_at
                is_whole = self._lost_at < self._keyframe_at
                picture = partial(_rgb, frame) if is_whole else self._refusal
                answers.append((self._pending.pop(frame.pts), picture))
        return answers

    def _abandon(self, before: int) -> list[tuple[Tag, Picture]]:
        overdue = [number for number in self._pending if number < before]
        return [(self._pending.pop(number), self._refusal) for number in overdue]
