"""Read a sqlite3 bag's file, through SQLite unless it is damaged."""

import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from adaptive_depth_ros.recordings.parts import Contents, IndexedPart, OpenFiles, Part, Times, Topic
from adaptive_depth_ros.recordings.salvage import Pages, page_size

MAGIC = b"SQLite format 3\0"


def _has_log(path: Path) -> bool:
    """Whether the recorder left rows in a write-ahead log."""
    log = path.with_name(f"{path.name}-wal")
    return log.is_file() and log.stat().st_size > 0


def _connect(name: str) -> sqlite3.Connection:
    # An immutable database needs no locks and no writable folder, but its log is ignored.
    path = Path(name).resolve()
    uri = f"{path.as_uri()}?{'mode=ro' if _has_log(path) else 'immutable=1'}"
    database = sqlite3.connect(uri, uri=True, check_same_thread=False)
    database.text_factory = lambda text: text.decode(errors="replace")
    return database


def _contents(
    topics: Iterable[tuple[int, str, str]],
    definitions: dict[str, str],
    rows: Times,
    fetch: Callable[[int], bytes],
    *,
    is_whole: bool,
) -> Contents:
    numbers, sizes = np.unique(rows[:, 1], return_counts=True)
    counts = Counter(dict(zip(numbers.tolist(), sizes.tolist(), strict=True)))
    found = {n: Topic(name, kind, definitions.get(kind, ""), counts[n]) for n, name, kind in topics}
    names = {number: topic.name for number, topic in found.items()}
    parts: list[Part] = [IndexedPart(rows, names, fetch)] if len(rows) else []
    return Contents(list(found.values()), parts, is_whole)


def _queried(path: Path, files: OpenFiles) -> Contents:
    database = partial(files.get, str(path), _connect)

    def fetch(number: int) -> bytes:
        return database().execute("SELECT data FROM messages WHERE id = ?", (number,)).fetchone()[0]

    ask = database().execute
    topics = ask("SELECT id, name, type FROM topics").fetchall()
    definitions = {}
    if ask("PRAGMA table_info(message_definitions)").fetchall():
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(ask(query))
    cells = chain.from_iterable(ask("SELECT timestamp, topic_id, id FROM messages"))
    rows = np.fromiter(cells, np.int64).reshape(-1, 3)
    if len(rows):
        # The tail of a file can be lost without harm to anything but its last message.
        fetch(int(rows[:, 2].max()))
    return _contents(topics, definitions, rows, fetch, is_whole=not _has_log(path))


def _salvaged(pages: Pages) -> Contents:
    """The pages that name the tables may be lost, so a row's table is told from its columns."""
    topics, definitions, rows, seen = [], {}, array("q"), set()
    for place, number, values in pages.rows():
        match values:
            case [None, int(topic), int(logged_ns), bytes()] if number not in seen:
                rows.extend((logged_ns, topic, place))
                seen.add(number)
            case [None, str(name), str(kind), "cdr", *_]:
                topics.append((number, name, kind))
            case [None, str(kind), "ros2msg" | "ros2idl", str(text), *_]:
                definitions[kind] = text
    index = np.frombuffer(rows, np.int64).reshape(-1, 3)
    return _contents(topics, definitions, index, lambda at: pages.row(at)[1][3], is_whole=False)


def open_sqlite(path: Path, files: OpenFiles) -> Contents:
    """Everything that is intact in the file."""
    read, size = partial(files.read, str(path)), path.stat().st_size
    # SQLite would fill the rest of a page that was cut with zeros, and say nothing.
    if size and size % page_size(read) == 0:
        try:
            return _queried(path, files)
        except sqlite3.OperationalError:
            raise
        except (sqlite3.DatabaseError, TypeError):  # A NULL is what a page of zeros gives.
            pass
    return _salvaged(Pages(read, size))
