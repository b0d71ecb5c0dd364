"""Read what is intact of a bag's file whose recorder never closed it."""

import logging
import os
import sqlite3
import struct
from array import array
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, breakup_chunk

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_SQLITE_MAGIC = b"SQLite format 3\0"
_RECORD_HEAD = struct.Struct("<BQ")
_ROW = np.dtype([(name, "i8") for name in ("logged_ns", "place", "number", "topic")])
"""A message, by its row in a database, or by its record's offset and its number in that."""
_Topics = dict[int, tuple[str, str]]
"""Each topic's name and type."""
_Fetch = Callable[[int, int], bytes]


class Topic(NamedTuple):
    """What `Bag` needs of a connection."""

    id: int
    topic: str
    msgtype: str
    msgcount: int


def is_cut_short(path: Path) -> bool:
    """Whether a storage file begins as it should, but lacks its end."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(32)
        file.seek(max(size - len(_MCAP_MAGIC), 0))
        if head.startswith(_MCAP_MAGIC):
            return file.read() != _MCAP_MAGIC
    if head.startswith(_SQLITE_MAGIC) and len(head) == 32:
        page, pages = struct.unpack(">H10xI", head[16:])
        log = path.with_name(f"{path.name}-wal")
        unmerged = log.is_file() and log.stat().st_size > 0
        return unmerged or size < (65536 if page == 1 else page) * pages
    return not size


class Salvaged:
    """A reader like rosbags' own, over an index that was made again."""

    def __init__(self, topics: _Topics, rows: array, fetch: _Fetch) -> None:
        self._rows, self._fetch = np.sort(np.frombuffer(rows, _ROW)), fetch
        self.connections = [
            Topic(number, name, kind, int((self._rows["topic"] == number).sum()))
            for number, (name, kind) in topics.items()
        ]
        self._times = self._rows["logged_ns"].copy()
        self.start_time = int(self._times.min(initial=2**63 - 1))
        self.end_time = int(self._times.max(initial=-1)) + 1

    def messages(
        self, topics: Collection[Topic], start: int | None, stop: int | None
    ) -> Iterator[tuple[Topic, int, bytes]]:
        """The messages from `start` up to `stop`, in the order of their times."""
        wanted = {topic.id: topic for topic in topics}
        span = self._times.searchsorted([start or 0, self.end_time if stop is None else stop])
        for at_ns, place, number, topic in (row.item() for row in self._rows[slice(*span)]):
            if topic in wanted:
                yield wanted[topic], at_ns, self._fetch(place, number)


def _from_mcap(file: BufferedReader, topics: _Topics, rows: array) -> _Fetch:
    size, types = os.fstat(file.fileno()).st_size, {}

    @lru_cache(4)
    def record_at(offset: int) -> tuple[list[Any], int]:
        """One record or a chunk's, and where the next starts."""
        file.seek(offset)
        # The reader takes a record that is cut short for whole, and a lost write reads as zeros.
        code, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
        end = offset + _RECORD_HEAD.size + length
        if not 0 < code < Opcode.DATA_END or end > size or os.pread(file.fileno(), 1, end) == b"\0":
            raise EndOfFile
        file.seek(offset)
        record = next(StreamReader(file, skip_magic=True, emit_chunks=True).records)
        return breakup_chunk(record) if isinstance(record, records.Chunk) else [record], end

    offset = len(_MCAP_MAGIC)
    with suppress(McapError, struct.error):
        while offset < size:
            found, end = record_at(offset)
            for number, record in enumerate(found):
                if isinstance(record, records.Schema):
                    types[record.id] = record.name
                elif isinstance(record, records.Channel):
                    topics[record.id] = (record.topic, types.get(record.schema_id, ""))
                elif isinstance(record, records.Message):
                    rows.extend((record.log_time, offset, number, record.channel_id))
            offset = end
    return lambda offset, number: record_at(offset)[0][number].data


def _from_sqlite(database: sqlite3.Connection, topics: _Topics, rows: array) -> _Fetch:
    """Rows are read in the order of their writing, up to the first page that is missing."""
    try:
        # Without this, SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        for number, name, kind in database.execute("SELECT id, name, type FROM topics"):
            topics[number] = (name, kind)
        query = "SELECT timestamp, id, 0, topic_id, substr(data, -1) FROM messages ORDER BY id"
        for row in database.execute(query):
            rows.extend(row[:-1])
    except sqlite3.DatabaseError:
        # The last page may be partly there.
        del rows[-_ROW.itemsize // rows.itemsize :]
    one = "SELECT data FROM messages WHERE id = ?"
    return lambda number, _: database.execute(one, (number,)).fetchone()[0]


def salvage(path: Path, stack: ExitStack) -> Salvaged:
    """Open a file that `is_cut_short` until `stack` closes, and say how much can be used."""
    topics: _Topics = {}
    rows = array("q")
    if path.suffix == ".mcap":
        fetch = _from_mcap(stack.enter_context(path.open("rb")), topics, rows)
    else:
        database = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        fetch = _from_sqlite(stack.enter_context(closing(database)), topics, rows)
    reader = Salvaged(topics, rows, fetch)
    logging.getLogger(__name__).warning(
        "%s was cut short. Using what is intact: %d messages over %.1f s.",
        path,
        sum(topic.msgcount for topic in reader.connections),
        max(reader.end_time - reader.start_time, 0) / 1e9,
    )
    return reader
