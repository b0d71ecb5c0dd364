"""Raw access to MCAP, sqlite3 and ROS 1 bags."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.recordings.message_types import TF_TYPES, typestore, typestore_for
from adaptive_depth_ros.recordings.storage import (
    Reader,
    is_ros1,
    open_storage,
    storage_files,
    unpacked,
)

__all__ = ["TF_TYPES", "Bag", "Record", "open_bag", "typestore"]

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
SCAN = "sensor_msgs/msg/LaserScan"
ODOMETRY = "nav_msgs/msg/Odometry"


class Record(NamedTuple):
    """One message, still serialised."""

    topic: str
    logged_ns: int
    data: bytes


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage surfaces as any error of sqlite, zstd, lz4 or struct.
        repair = "rosbag reindex" if is_ros1(path) else "mcap recover` or `sqlite3 .recover"
        raise RecordingError(
            f"cannot read the bag {path}: {error} If it is damaged, try `{repair}`"
        ) from error


@dataclass(frozen=True)
class Bag:
    """An open bag. Times are those at which messages were logged."""

    path: Path
    types: dict[str, str]
    counts: Counter[str]
    start_ns: int
    end_ns: int
    ros1: bool
    _readers: list[Reader]
    _definitions: dict[str, str]
    _times: dict[str, NDArray[np.int64]] = field(default_factory=dict)

    def topics(self, *types: str) -> list[str]:
        """The topics of these types that hold messages."""
        return sorted(
            topic for topic, kind in self.types.items() if kind in types and self.counts[topic]
        )

    def records(
        self, topics: Collection[str], start_ns: int | None = None, stop_ns: int | None = None
    ) -> Iterator[Record]:
        """The records of `topics` in time order, found through the bag's index."""
        streams = [
            reader.messages(chosen, start_ns, stop_ns)
            for reader in self._readers
            if (chosen := [c for c in reader.connections if c.topic in topics])
        ]
        with _reading(self.path):
            for connection, logged_ns, data in heapq.merge(*streams, key=lambda item: item[1]):
                yield Record(connection.topic, logged_ns, data if self.ros1 else unpacked(data))

    def times(self, topic: str) -> NDArray[np.int64]:
        """When each message on a topic was logged, in order."""
        if topic not in self._times:
            self._times[topic] = np.array([r.logged_ns for r in self.records([topic])], np.int64)
        return self._times[topic]

    def decode(self, record: Record) -> Message:
        """Deserialise a record."""
        kind = self.types[record.topic]
        store = typestore_for(kind, self._definitions.get(kind, ""), ros1=self.ros1)
        if store is None:
            raise DecodeError(
                f"{record.topic} is a {kind}, of which the bag has no sound definition"
            )
        try:
            return (store.deserialize_ros1 if self.ros1 else store.deserialize_cdr)(
                record.data, kind
            )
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
    if not (files := storage_files(path)):
        problem = (
            "is not one bag (a rosbag2 folder, .mcap, .db3 or .bag)"
            if path.exists()
            else "does not exist"
        )
        raise RecordingError(f"{path} {problem}")
    with ExitStack() as stack:
        with _reading(path):
            readers = [open_storage(file, stack) for file in files]
        types, definitions, counts = {}, {}, Counter[str]()
        for connection in (c for reader in readers for c in reader.connections):
            types[connection.topic] = connection.msgtype
            if hasattr(connection, "msgdef"):
                definitions[connection.msgtype] = connection.msgdef.data
            counts[connection.topic] += connection.msgcount
        start_ns, end_ns = min(r.start_time for r in readers), max(r.end_time for r in readers)
        yield Bag(
            path,
            types,
            counts,
            start_ns,
            max(start_ns, end_ns),
            is_ros1(path),
            readers,
            definitions,
        )
