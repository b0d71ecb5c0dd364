"""Find the intact rows of a damaged SQLite file, laid out as sqlite.org/fileformat2.html says.

SQLite reaches rows only from their table's root, and the pages between may be the ones lost.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_Read = Callable[[int, int], bytes]
_TABLE_LEAF = 13
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_LEAST_PAGE, _LARGEST_PAGE = 512, 65536


def page_size(read: _Read) -> int:
    """What the file's header says."""
    size = int.from_bytes(read(16, 2), "big")
    return size if size >= _LEAST_PAGE else _LARGEST_PAGE


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of up to 56 bits, and where it ends."""
    value = 0
    for end, byte in enumerate(data[at : at + 8], at + 1):
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    raise ValueError("a number does not end")


def _values(record: bytes) -> list[Any]:
    """The columns of a row without real numbers, which bags do not have."""
    start, at = _varint(record, 0)
    header, values = record[:start], list[Any]()
    while at < len(header):
        code, at = _varint(header, at)
        size = _INTEGER_SIZES.get(code, max(code - 12, 0) // 2)
        data, start = record[start : start + size], start + size
        if code >= 12:
            values.append(data.decode(errors="replace") if code % 2 else data)
        else:
            values.append(_CONSTANTS.get(code, int.from_bytes(data, "big", signed=True)))
    if start != len(record):
        raise ValueError("a row is not as long as its columns")
    return values


class Pages:
    """The whole pages of a file, short of any zeros that a lost write left at its end."""

    def __init__(self, read: _Read, size: int) -> None:
        self._read, self._size = read, page_size(read)
        self._count = size // self._size
        if self._count and not any(self._page(self._count)[-_LEAST_PAGE:]):
            while self._count and not self._page(self._count).strip(b"\0"):
                self._count -= 1
            if self._count and not self._page(self._count)[-1]:
                self._count -= 1

    def _page(self, number: int) -> bytes:
        if not 0 < number <= self._count:
            raise ValueError(f"page {number} is lost")
        return self._read((number - 1) * self._size, self._size)

    def row(self, place: int) -> tuple[int, list[Any]]:
        """The id and the columns of the row whose cell is at this offset in the file."""
        cell = self._read(place, self._size - place % self._size)
        length, at = _varint(cell, 0)
        number, at = _varint(cell, at)
        most, least, spill = self._size - 35, (self._size - 12) * 32 // 255 - 23, self._size - 4
        local = length if length <= most else least + (length - least) % spill
        local = local if local <= most else least
        if length > self._count * self._size:
            raise ValueError("a row is longer than the file")
        pieces, link = [cell[at : at + local]], cell[at + local : at + local + 4]
        for left in range(length - local, 0, -spill):
            page = self._page(int.from_bytes(link, "big"))
            link = page[:4]
            pieces.append(page[4 : 4 + left])
        return number, _values(b"".join(pieces))

    def rows(self) -> Iterator[tuple[int, int, list[Any]]]:
        """The place, id and columns of each intact row of every table."""
        for start in range(self._size, self._count * self._size, self._size):
            kind, cells = struct.unpack(">B2xH", self._read(start, 5))
            if kind != _TABLE_LEAF or 8 + 2 * cells > self._size:
                continue
            for offset in struct.unpack(f">{cells}H", self._read(start + 8, 2 * cells)):
                with suppress(ValueError):
                    yield start + offset, *self.row(start + offset)
