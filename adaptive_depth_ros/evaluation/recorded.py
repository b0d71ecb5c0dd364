"""Depth that another package recorded, matched to the camera's frames by stamp."""

from collections import deque

import numpy as np

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import Message, stamp_ns
from adaptive_depth_ros.recordings.bag import SCAN, Bag
from adaptive_depth_ros.recordings.topics import CLOUDS, choose_depth

RECORDED = "(recorded)"
_SAME_STAMP_NS = 1_000_000


class RecordedDepth:
    """Reads its topic in step with the frames. The topic must cover the image's view."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self.topic = choose_depth(bag, topic)
        if bag.types[self.topic] in (*CLOUDS, SCAN):
            raise RecordingError(f"--recorded takes a depth image, and {self.topic} is none")
        self._messages = map(bag.decode, bag.records([self.topic]))
        self._next: deque[Message] = deque(maxlen=1)

    def depth_for(self, frame: Frame) -> Depth | None:
        """The depth under the frame's stamp, if there is one."""
        while not self._next or stamp_ns(self._next[0]) < frame.stamp_ns - _SAME_STAMP_NS:
            if (message := next(self._messages, None)) is None:
                return None
            self._next.append(message)
        if stamp_ns(self._next[0]) > frame.stamp_ns + _SAME_STAMP_NS:
            return None
        camera = frame.camera.pinhole()
        depth_m = resize_nearest(decode_depth(self._next[0], sky=True), camera.width, camera.height)
        return Depth(depth_m, camera, frame.rectified().image, RECORDED, False, np.nan)
