"""Read a ROS 1 bag."""

import copy
import io
from bisect import bisect_left
from collections.abc import Collection, Iterator

import numpy as np
from rosbags.rosbag1 import Reader

from adaptive_depth_ros.recordings.parts import Contents, Record, Times, Topic


class _Ros1Part:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.start_ns, self.end_ns = reader.start_time, reader.end_time

    def times(self, topic: str) -> Times:
        indexes = [self._reader.indexes[c.id] for c in self._reader.connections if c.topic == topic]
        return np.array([entry.time for index in indexes for entry in index], np.int64)

    def records(self, topics: Collection[str], start_ns: int, stop_ns: int) -> Iterator[Record]:
        chosen = [c for c in self._reader.connections if c.topic in topics]
        # rosbags seeks by walking its index from the start, and keeps one chunk for all readers.
        reader = copy.copy(self._reader)
        reader.indexes, reader.current_chunk = {}, (-1, io.BytesIO())
        for connection in chosen:
            index = self._reader.indexes[connection.id]
            first, last = (bisect_left(index, t, key=lambda e: e.time) for t in (start_ns, stop_ns))
            reader.indexes[connection.id] = index[first:last]
        for connection, logged_ns, data in reader.messages(chosen) if chosen else ():
            yield Record(connection.topic, logged_ns, data)


def ros1_contents(reader: Reader) -> Contents:
    """What an open reader holds."""
    topics = [Topic(c.topic, c.msgtype, c.msgdef.data, c.msgcount) for c in reader.connections]
    return Contents(topics, [_Ros1Part(reader)] if any(t.messages for t in topics) else [])
