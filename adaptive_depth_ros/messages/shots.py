"""One camera's messages as pictures in the order taken, live or from a bag."""

from functools import partial
from typing import NamedTuple

from adaptive_depth_ros.clocks import Clock, Instant
from adaptive_depth_ros.geometry.pictures import Size
from adaptive_depth_ros.messages.fields import Message, stamp_ns
from adaptive_depth_ros.messages.images import ColourDecoder, jpeg_size
from adaptive_depth_ros.messages.video import Picture, VideoDecoder, codec_of


class Arrival(NamedTuple):
    """An image message's header and times."""

    header: Message
    taken: Instant
    arrived_ns: int
    mark: float
    """The caller's own."""
    jpeg_size: Size | None = None
    """If there is one, the shot's picture takes a width to be reduced to."""


Shot = tuple[Arrival, Picture]


class Shots:
    """Give it every message of a video, since each builds on the last."""

    def __init__(self, colours: ColourDecoder | None = None) -> None:
        self._colours, self._clock = colours or ColourDecoder(), Clock()
        self._video: VideoDecoder[Arrival] | None = None

    def feed(self, message: Message, arrived_ns: int, mark: float) -> list[Shot]:
        """The shots that are complete: the message's own, unless a video holds it back."""
        taken = self._clock.read(stamp_ns(message), arrived_ns)
        arrival = Arrival(message.header, taken, arrived_ns, mark)
        if not (codec := codec_of(message)):
            return [
                (arrival._replace(jpeg_size=jpeg_size(message)), partial(self._colours, message))
            ]
        if self._video is None or self._video.codec != codec:
            self._video = VideoDecoder(codec)
        return self._video.feed(bytes(message.data), arrival)

    def finish(self) -> list[Shot]:
        """The shots that were held back."""
        return self._video.finish() if self._video else []
