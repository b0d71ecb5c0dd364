"""Read an MCAP file through its summary or, if that does not lead to every message, by a scan."""

import io
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import get_chunk_data_stream
from mcap.summary import Summary

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.recordings.parts import (
    Contents,
    IndexedPart,
    OpenFiles,
    Part,
    Record,
    Times,
    Topic,
)

MAGIC = b"\x89MCAP0\r\n"
_HEAD = struct.Struct("<BQ")
"""Any record's opcode and length."""
_MESSAGE = struct.Struct("<H4xQ8x")
"""A message's channel and log time."""
_CHUNK = struct.Struct("<9x16xQII")
"""A chunk's unpacked size and CRC, and the length of the name of its compression."""
_MESSAGE_INDEX = struct.Struct("<9x2xI")
"""The size of the entries that follow: pairs of a log time and an offset."""
_MESSAGE_CODE = int(Opcode.MESSAGE)
"""An enum's member is slow to look up for every message."""
_Read = Callable[[int, int], bytes]


def _message_at(read: _Read, offset: int) -> bytes:
    _, length = _HEAD.unpack(read(offset, _HEAD.size))
    return read(offset + _HEAD.size + _MESSAGE.size, length - _MESSAGE.size)


def _chunk_at(read: _Read, offset: int) -> bytes:
    """A chunk's records. The library's own parser would copy them once more."""
    size, crc, length = _CHUNK.unpack(read(offset, _CHUNK.size))
    name, stored = struct.unpack(f"<{length}sQ", read(offset + _CHUNK.size, length + 8))
    data = read(offset + _CHUNK.size + length + 8, stored)
    stream, found = get_chunk_data_stream(Chunk(name.decode(), data, 0, 0, crc, size), True)
    if found != size:
        raise ValueError(f"a chunk has {found} of its {size} bytes")
    return stream.read(size) if size else b""


def _records_in(chunk: bytes) -> Iterator[tuple[int, int, int]]:
    """Each record's opcode, and where its body starts and ends."""
    end, size = 0, len(chunk)
    while end < size:
        code, length = _HEAD.unpack_from(chunk, end)
        start = end + _HEAD.size
        if (end := start + length) > size:
            raise ValueError("a record runs past the end of its chunk")
        yield code, start, end


@dataclass
class _ChunkPart:
    start_ns: int
    end_ns: int
    read: _Read
    offset: int
    names: dict[int, str]
    indexes: dict[int, int] | dict[int, array]
    """For each channel in the chunk, the offset of its message index, or its times."""

    def _channels(self, topics: Collection[str]) -> dict[int, str]:
        return {n: name for n in self.indexes if (name := self.names.get(n, "")) in topics}

    def _times_of(self, channel: int) -> Times:
        if not isinstance(index := self.indexes[channel], int):
            return np.array(index, np.int64)
        (size,) = _MESSAGE_INDEX.unpack(self.read(index, _MESSAGE_INDEX.size))
        return np.frombuffer(self.read(index + _MESSAGE_INDEX.size, size), "<i8")[::2]

    def times(self, topic: str) -> Times:
        found = map(self._times_of, self._channels([topic]))
        return np.concatenate([np.empty(0, np.int64), *found])

    def records(self, topics: Collection[str], start_ns: int, stop_ns: int) -> Iterator[Record]:
        wanted, found = self._channels(topics), []
        chunk = _chunk_at(self.read, self.offset) if wanted else b""
        for code, start, end in _records_in(chunk):
            if code == _MESSAGE_CODE:
                channel, logged_ns = _MESSAGE.unpack_from(chunk, start)
                if channel in wanted and start_ns <= logged_ns < stop_ns:
                    data = chunk[start + _MESSAGE.size : end]
                    found.append(Record(wanted[channel], logged_ns, data))
        return iter(sorted(found, key=lambda record: record.logged_ns))


def _topics(summary: Summary, counts: dict[int, int]) -> list[Topic]:
    topics = []
    for number, channel in summary.channels.items():
        schema = summary.schemas.get(channel.schema_id) or Schema(0, b"", "", "")
        definition = schema.data.decode(errors="replace")
        topics.append(Topic(channel.topic, schema.name, definition, counts.get(number, 0)))
    return topics


def _from_summary(summary: Summary, read: _Read) -> Contents | None:
    """None unless the summary is complete. Each piece of it is optional."""
    counts = summary.statistics.channel_message_counts if summary.statistics else {}
    names = {number: channel.topic for number, channel in summary.channels.items()}
    used = {channel.schema_id for channel in summary.channels.values()} - {0}
    parts: list[Part] = [
        _ChunkPart(
            chunk.message_start_time,
            chunk.message_end_time + 1,
            read,
            chunk.chunk_start_offset,
            names,
            chunk.message_index_offsets,
        )
        for chunk in summary.chunk_indexes
        if chunk.message_index_offsets
    ]
    is_complete = parts and counts and set(counts) <= set(names) and used <= set(summary.schemas)
    return Contents(_topics(summary, counts), parts) if is_complete else None


@dataclass
class _Scan:
    """The index that the file lacks, made from its records."""

    read: _Read
    summary: Summary = field(default_factory=Summary)
    names: dict[int, str] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)
    parts: list[Part] = field(default_factory=list)
    rows: array = field(default_factory=lambda: array("q"))

    def _define(self, code: int, body: bytes) -> None:
        if code == Opcode.SCHEMA:
            schema = Schema.read(ReadDataStream(io.BytesIO(body)))
            self.summary.schemas[schema.id] = schema
        elif code == Opcode.CHANNEL:
            channel = Channel.read(ReadDataStream(io.BytesIO(body)))
            self.summary.channels[channel.id], self.names[channel.id] = channel, channel.topic

    def _add_chunk(self, offset: int) -> None:
        chunk, times = _chunk_at(self.read, offset), dict[int, array]()
        for code, start, end in _records_in(chunk):
            if code == _MESSAGE_CODE:
                channel, logged_ns = _MESSAGE.unpack_from(chunk, start)
                times.setdefault(channel, array("q")).append(logged_ns)
            else:
                self._define(code, chunk[start:end])
        if times:
            span_ns = min(map(min, times.values())), max(map(max, times.values())) + 1
            self.parts.append(_ChunkPart(*span_ns, self.read, offset, self.names, times))
            self.counts.update({channel: len(logged) for channel, logged in times.items()})

    def _add(self, file: BinaryIO, code: int, offset: int, length: int) -> None:
        file.seek(offset + _HEAD.size)
        if code == _MESSAGE_CODE:
            channel, logged_ns = _MESSAGE.unpack(file.read(min(length, _MESSAGE.size)))
            self.rows.extend((logged_ns, channel, offset))
            self.counts[channel] += 1
        elif code == Opcode.CHUNK:
            self._add_chunk(offset)
        elif code in (Opcode.SCHEMA, Opcode.CHANNEL):
            self._define(code, file.read(length))

    def _walk(self, file: BinaryIO) -> bool:
        """Whether the data is whole. A damaged record costs only itself, if its length is right."""
        size, is_whole = file.seek(0, io.SEEK_END), True
        offset = file.seek(len(MAGIC))
        head = file.read(_HEAD.size)
        while len(head) == _HEAD.size:
            code, length = _HEAD.unpack(head)
            if code in (Opcode.DATA_END, Opcode.FOOTER):
                return is_whole
            if not code or (end := offset + _HEAD.size + length) > size:
                break
            file.seek(end)
            # A lost write reads as zeros, which may have begun inside this record.
            if (head := file.read(_HEAD.size))[:1] == b"\0":
                break
            try:
                self._add(file, code, offset, length)
            except OSError:
                raise
            except Exception:  # noqa: BLE001 - damage is any error of zstd, lz4, mcap or struct
                is_whole = False
            offset = end
        return False

    def contents(self, file: BinaryIO) -> Contents:
        is_whole = self._walk(file)
        if self.rows:
            rows = np.frombuffer(self.rows, np.int64).reshape(-1, 3)
            self.parts.append(IndexedPart(rows, self.names, partial(_message_at, self.read)))
        return Contents(_topics(self.summary, self.counts), self.parts, is_whole)


def open_mcap(path: Path, files: OpenFiles) -> Contents:
    """Everything that is intact in the file, with or without chunks, in any order."""
    read, summary = partial(files.read, str(path)), None
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        if size > 2 * len(MAGIC) and read(size - len(MAGIC), len(MAGIC)) == MAGIC:
            file.seek(0)
            with suppress(McapError, ValueError, OverflowError, struct.error):
                summary = SeekingReader(file, record_size_limit=size).get_summary()
        contents = summary and _from_summary(summary, read)
        if not (summary and contents):
            scan = _Scan(read)
            summary, contents = scan.summary, scan.contents(file)
    encodings = {channel.message_encoding for channel in summary.channels.values()}
    if encodings and "cdr" not in encodings:
        raise RecordingError(
            f"{path} holds {', '.join(sorted(encodings))} messages, not the CDR of ROS 2; "
            "give the bag that it was converted from"
        )
    return contents
