"""Raw access to MCAP, sqlite3 and ROS 1 bags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.recordings.definitions import LIVOX_CLOUDS
from adaptive_depth_ros.recordings.livox import decode_livox
from adaptive_depth_ros.recordings.message_types import TF_TYPES, typestore, typestore_for
from adaptive_depth_ros.recordings.parts import Contents, Record, Times, in_time_order
from adaptive_depth_ros.recordings.storage import is_ros1, open_storage, reading, unpacked

__all__ = ["TF_TYPES", "Bag", "Record", "open_bag", "typestore"]

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
SCAN = "sensor_msgs/msg/LaserScan"
ODOMETRY = "nav_msgs/msg/Odometry"


class Bag:
    """An open bag. Times are those at which messages were logged; `end_ns` is after the last."""

    def __init__(self, path: Path, files: list[Contents]) -> None:
        self.path, self.ros1 = path, is_ros1(path)
        self.types: dict[str, str] = {}
        self.counts = Counter[str]()
        self._definitions: dict[str, str] = {}
        for topic in (topic for file in files for topic in file.topics):
            if not self.counts[topic.name]:
                self.types[topic.name] = topic.kind
            self.counts[topic.name] += topic.messages
            if topic.definition:
                self._definitions[topic.kind] = topic.definition
        self._parts = sorted((p for file in files for p in file.parts), key=lambda p: p.start_ns)
        self._starts_ns = np.array([part.start_ns for part in self._parts], np.int64)
        self._ends_ns = np.array([part.end_ns for part in self._parts], np.int64)
        self.start_ns = self._parts[0].start_ns if self._parts else 0
        self.end_ns = int(self._ends_ns.max(initial=self.start_ns))
        self._times: dict[str, Times] = {}

    def topics(self, *types: str) -> list[str]:
        """The topics of these types that hold messages."""
        return sorted(
            topic for topic, kind in self.types.items() if kind in types and self.counts[topic]
        )

    def records(
        self, topics: Collection[str], start_ns: int | None = None, stop_ns: int | None = None
    ) -> Iterator[Record]:
        """The records of `topics` in time order, found through the bag's index."""
        start_ns = self.start_ns if start_ns is None else max(int(start_ns), self.start_ns)
        stop_ns = self.end_ns if stop_ns is None else min(int(stop_ns), self.end_ns)
        if start_ns >= stop_ns:
            return
        numbers = np.flatnonzero((self._starts_ns < stop_ns) & (self._ends_ns > start_ns))
        parts = (self._parts[number] for number in numbers)
        with reading(self.path):
            for record in in_time_order(parts, set(topics), start_ns, stop_ns):
                data = record.data if self.ros1 else unpacked(record.data)
                yield record if data is record.data else record._replace(data=data)

    def times(self, topic: str) -> Times:
        """When each message on a topic was logged, in order. No message is read for it."""
        if topic not in self._times:
            with reading(self.path):
                found = [part.times(topic) for part in self._parts]
            self._times[topic] = np.sort(np.concatenate([np.empty(0, np.int64), *found]))
        return self._times[topic]

    def decode(self, record: Record) -> Message:
        """Deserialise a record."""
        kind = self.types[record.topic]
        if kind in LIVOX_CLOUDS and (message := decode_livox(record.data, ros1=self.ros1)):
            return message
        store = typestore_for(kind, self._definitions.get(kind, ""), ros1=self.ros1)
        if store is None:
            raise DecodeError(f"{record.topic} is a {kind}, which the bag does not define rightly")
        deserialise = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        try:
            return deserialise(record.data, kind)
        except Exception as error:  # The generated decoders check nothing themselves.
            raise DecodeError(f"a message on {record.topic} is damaged") from error

    def first(self, topic: str) -> Message:
        """The first message on a topic."""
        for record in self.records([topic]):
            return self.decode(record)
        raise RecordingError(f"no messages on {topic} in {self.path}")


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a bag's folder, with or without its metadata.yaml, or a bare file."""
    with ExitStack() as stack:
        yield Bag(path, open_storage(path, stack))
