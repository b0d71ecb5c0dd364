"""What the files of a bag have in common: topics, and parts that are read in time order."""

import heapq
import io
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
_MOST_OPEN = 32
_ROWS_AT_ONCE = 2048


class Record(NamedTuple):
    """One message, still serialised."""

    topic: str
    logged_ns: int
    data: bytes


class Topic(NamedTuple):
    """A topic in one file. Its definition is empty if the file has none."""

    name: str
    kind: str
    definition: str
    messages: int


class Part(Protocol):
    """Messages that are stored together: a chunk, or a whole file."""

    start_ns: int
    end_ns: int
    """Just after the last message."""

    def times(self, topic: str) -> Times:
        """When a topic's messages were logged, in any order."""

    def records(self, topics: Collection[str], start_ns: int, stop_ns: int) -> Iterator[Record]:
        """The messages of `topics` from `start_ns` up to `stop_ns`, in time order."""


@dataclass(frozen=True)
class Contents:
    """What one file holds."""

    topics: list[Topic]
    parts: list[Part]
    is_whole: bool = True


class OpenFiles:
    """Keeps only the last few files open, as a bag may have more than a process may open."""

    def __init__(self) -> None:
        self._handles: dict[tuple[str, Callable], Any] = {}

    def get(self, path: str, opener: Callable[[str], Any]) -> Any:
        """What `opener` gives for `path`. Any later call may close it."""
        if (handle := self._handles.get((path, opener))) is None:
            if len(self._handles) == _MOST_OPEN:
                self._handles.pop(next(iter(self._handles))).close()
            handle = self._handles[path, opener] = opener(path)
        return handle

    def read(self, path: str, offset: int, size: int) -> bytes:
        """Up to `size` bytes of a file."""
        return os.pread(self.get(path, io.FileIO).fileno(), size, offset)

    def close(self) -> None:
        """Close them all."""
        while self._handles:
            self._handles.popitem()[1].close()


class IndexedPart:
    """Messages in any order, each fetched when it is wanted. Only their index is in memory."""

    def __init__(self, rows: Times, names: dict[int, str], fetch: Callable[[int], bytes]) -> None:
        """`rows` is (N, 3): the log time, a key of `names`, and the place that `fetch` takes."""
        order = np.argsort(rows[:, 0], kind="stable")
        self._times, self._topics, self._places = (column[order] for column in rows.T)
        self._names, self._fetch = names, fetch
        self.start_ns, self.end_ns = int(self._times[0]), int(self._times[-1]) + 1

    def _numbers(self, topics: Collection[str]) -> list[int]:
        return [number for number, name in self._names.items() if name in topics]

    def times(self, topic: str) -> Times:
        """See `Part`."""
        return self._times[np.isin(self._topics, self._numbers([topic]))]

    def records(self, topics: Collection[str], start_ns: int, stop_ns: int) -> Iterator[Record]:
        """See `Part`."""
        numbers, columns = self._numbers(topics), (self._topics, self._times, self._places)
        first, last = self._times.searchsorted([start_ns, stop_ns])
        for at in range(first, last, _ROWS_AT_ONCE) if numbers else ():
            span = slice(at, min(at + _ROWS_AT_ONCE, last))
            wanted = (self._topics[span, None] == numbers).any(axis=1)
            rows = zip(*(column[span][wanted].tolist() for column in columns), strict=True)
            for number, logged_ns, place in rows:
                yield Record(self._names[number], logged_ns, self._fetch(place))


def in_time_order(
    parts: Iterable[Part], topics: Collection[str], start_ns: int, stop_ns: int
) -> Iterator[Record]:
    """Merge parts that are sorted by their start. None is read before its time has come."""
    heap: list[tuple[int, int, Record, Iterator[Record]]] = []

    def due(until_ns: float) -> Iterator[Record]:
        while heap and heap[0][0] <= until_ns:
            _, order, record, stream = heap[0]
            yield record
            if following := next(stream, None):
                heapq.heapreplace(heap, (following.logged_ns, order, following, stream))
            else:
                heapq.heappop(heap)

    for order, part in enumerate(parts):
        yield from due(part.start_ns)
        stream = part.records(topics, start_ns, stop_ns)
        if record := next(stream, None):
            heapq.heappush(heap, (record.logged_ns, order, record, stream))
    yield from due(math.inf)
