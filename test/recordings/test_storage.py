import errno
import os
import random
import resource
import shutil
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
import zstandard
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag1

from adaptive_depth_ros.errors import DecodeError, RecordingError
from adaptive_depth_ros.recordings import message_types
from adaptive_depth_ros.recordings.bag import open_bag, typestore
from adaptive_depth_ros.recordings.storage import storage_files

STRING = "std_msgs/msg/String"
FORMS = [".mcap", ".db3", ".mcap.zstd", ".db3.zstd"]


def payload(at_ns, size=8):
    return b"\0\1\0\0" + at_ns.to_bytes(4, "little") * (size // 4)


def write(path, times, size=8, kind=STRING, definition="", **options):
    """Even times are on /a, and odd ones on /b."""
    plain = Path(str(path).removesuffix(".zstd"))
    plain.parent.mkdir(exist_ok=True)
    if plain.suffix == ".mcap":
        with plain.open("wb") as file:
            writer = Writer(file, **options)
            writer.start("ros2")
            schemas = [(kind, "ros2msg", definition.encode()), (STRING, "ros2msg", b"")]
            channels = [
                writer.register_channel(topic, "cdr", writer.register_schema(*schema))
                for topic, schema in zip(("/a", "/b"), schemas, strict=True)
            ]
            for at_ns in times:
                writer.add_message(channels[at_ns % 2], at_ns, payload(at_ns, size), at_ns)
            writer.finish()
    else:
        with closing(sqlite3.connect(plain)) as database, database:
            database.executescript(
                """PRAGMA page_size = 512; PRAGMA synchronous = OFF;
                CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);
                CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);
                CREATE INDEX timestamp_idx ON messages (timestamp ASC);
                """
            )
            topics = [("/a", kind), ("/b", STRING)]
            database.executemany("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr')", topics)
            rows = [(t % 2 + 1, t, payload(t, size)) for t in times]
            database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    if plain != path:
        path.write_bytes(zstandard.compress(plain.read_bytes()))
        plain.unlink()
    return path


def describe(folder, names, **changes):
    topic = {"name": "/a", "type": STRING, "offered_qos_profiles": "- history: edited"}
    about = {
        "version": 5,
        "relative_file_paths": names,
        "topics_with_message_count": [{"topic_metadata": topic, "message_count": 1}],
    }
    text = yaml.safe_dump({"rosbag2_bagfile_information": about | changes})
    (folder / "metadata.yaml").write_text(text)


def logged(path, *span, size=8):
    with open_bag(path) as bag:
        records = list(bag.records(["/a", "/b"], *span))
        if not span:
            assert bag.times("/a").tolist() == [r.logged_ns for r in records if r.topic == "/a"]
            assert bag.counts["/a"] + bag.counts["/b"] == len(records)
    for topic, at_ns, data in records:
        assert (topic, data) == (("/a", "/b")[at_ns % 2], payload(at_ns, size))
    return [record.logged_ns for record in records]


@pytest.mark.parametrize("form", FORMS)
def test_the_times_counts_and_qos_of_the_metadata_are_not_believed(tmp_path, caplog, form):
    names = [write(tmp_path / f"a_{n}{form}", range(10 * n, 10 * n + 10)).name for n in (1, 2, 3)]
    last = {"starting_time": {"nanoseconds_since_epoch": 30}, "duration": {"nanoseconds": 9}}
    describe(tmp_path, names, **last)
    with open_bag(tmp_path) as bag:
        assert (bag.start_ns, bag.end_ns, bag.counts["/a"]) == (10, 40, 15)
    assert logged(tmp_path) == list(range(10, 40))
    assert logged(tmp_path, 18, 22) == [18, 19, 20, 21]
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: [\t")
    assert len(logged(tmp_path)) == 30
    assert not caplog.text


@pytest.mark.parametrize(
    ("names", "is_one"),
    [
        (["a_2.mcap", "a_10.mcap"], True),
        (["0_a_2026_01_02-10_00_00.mcap", "1_a_2026_01_02-10_01_30.mcap"], True),
        (["a_0.mcap", "b_0.mcap"], False),
        (["a_0.db3", "a_0.mcap"], False),
        (["left.mcap", "right.mcap"], False),
        (["drive_left.mcap", "drive_right.mcap"], False),
        (["drive_20260101.mcap", "drive_20260102.mcap"], False),
    ],
)
def test_two_bags_in_a_folder_are_not_mixed(tmp_path, caplog, names, is_one):
    files = [write(tmp_path / name, [n]) for n, name in enumerate(names)]
    assert storage_files(tmp_path) == (files if is_one else [])
    describe(tmp_path, [f"old folder/{names[0]}"])
    assert logged(tmp_path) == ([0, 1] if is_one else [0])
    assert (f"also holds {names[1]}" in caplog.text) != is_one
    assert (f"has {names[1]}, which its metadata.yaml omits" in caplog.text) == is_one


def test_a_missing_split_is_reported(tmp_path, caplog):
    write(tmp_path / "a_1.db3", [4])
    describe(tmp_path, ["a_0.db3", "a_1.db3"])
    assert logged(tmp_path) == [4]
    assert "lacks a_0.db3" in caplog.text


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.db3", {}),
        ("a.mcap", {"use_chunking": False}),
        ("a.mcap", {"chunk_size": 200}),
        ("a.mcap", {"chunk_size": 200, "compression": CompressionType.LZ4}),
        ("a.mcap", {"chunk_size": 200, "index_types": IndexType.CHUNK}),
        ("a.mcap", {"chunk_size": 200, "index_types": IndexType.NONE}),
        ("a.mcap", {"chunk_size": 200, "use_statistics": False}),
        ("a.mcap", {"chunk_size": 200, "repeat_channels": False, "repeat_schemas": False}),
    ],
)
def test_messages_out_of_order_are_read_in_order(tmp_path, caplog, name, options):
    path = write(tmp_path / name, random.Random(0).sample(range(100), 100), **options)  # noqa: S311
    assert logged(path) == list(range(100))
    assert logged(path, 40, 43) == [40, 41, 42]
    assert logged(path, -(10**30), 2) + logged(path, 98, 10**30) == [0, 1, 98, 99]
    with open_bag(path) as bag:
        pairs = zip(bag.records(["/a"]), bag.records(["/b"], 50), strict=False)
        assert [b.logged_ns - a.logged_ns for a, b in pairs] == [51] * 25
    assert not caplog.text


def test_a_file_without_chunks_is_not_held_in_memory(tmp_path):
    path = write(tmp_path / "a.mcap", range(99, -1, -1), size=100_000, use_chunking=False)
    tracemalloc.start()
    with open_bag(path) as bag:
        times = [record.logged_ns for record in bag.records(["/a", "/b"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert times == list(range(100))
    assert peak < 1_000_000


def test_ros1_seeks_and_times(tmp_path):
    with rosbag1.Writer(path := tmp_path / "a.bag") as writer:
        writer.chunk_threshold = 200
        store = typestore(ros1=True)
        topics = [writer.add_connection(t, STRING, typestore=store) for t in ("/a", "/b")]
        for at_ns in range(50):
            writer.write(topics[at_ns % 2], at_ns, payload(at_ns))
    assert logged(path) == list(range(50))
    assert logged(path, 17, 20) == [17, 18, 19]


@pytest.mark.parametrize("form", FORMS)
def test_more_splits_than_descriptors(tmp_path, form):
    one = write(tmp_path / f"a_0{form}", [2, 3])
    for number in range(1, 1100):
        os.link(one, tmp_path / f"a_{number}{form}")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        assert logged(tmp_path) == [2] * 1100 + [3] * 1100
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize(("size", "count"), [(8, 300), (1200, 100)])
def test_every_cut_of_a_database_gives_whole_messages(tmp_path, caplog, size, count, zeros):
    times = list(range(2**24 + 1, 2**24 + 1 + count))
    whole = write(tmp_path / "a.db3", times, size).read_bytes()
    ends = [*range(0, 120, 7), *range(120, len(whole) - 1024, len(whole) // 50 + 1)]
    # Zeros in no more than the end of the last message could be its own.
    ends += [] if zeros else [len(whole) - lost for lost in (1, 300, 512, 513)]
    for end in ends:
        (path := tmp_path / "cut.db3").write_bytes(whole[:end].ljust(len(whole) * zeros, b"\0"))
        caplog.clear()
        found = logged(path, size=size)
        assert sorted(set(found)) == found
        assert len(found) >= count * (end - 4096) / len(whole) - 2
        assert found == times or f"what is intact: {len(found)} messages" in caplog.text


def test_a_hole_in_a_database_costs_only_its_rows(tmp_path, caplog):
    data = bytearray(write(path := tmp_path / "a.db3", range(1, 301)).read_bytes())
    page = data.index(payload(150)) // 512 * 512
    data[page : page + 512] = b"\xff" * 512
    path.write_bytes(data)
    assert 270 < len(logged(path)) < 300
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"chunk_size": 100}])
def test_every_cut_of_an_mcap_gives_whole_messages(tmp_path, options):
    whole = write(tmp_path / "a.mcap", range(1, 21), **options).read_bytes()
    for end in range(0, len(whole), 13):
        for size in (end, len(whole)):
            (path := tmp_path / "cut.mcap").write_bytes(whole[:end].ljust(size, b"\0"))
            found = logged(path)
            assert found == list(range(1, len(found) + 1))
    assert len(found) == 20


def test_a_cut_zstd_file_gives_its_start(tmp_path, caplog):
    path = write(tmp_path / "a.mcap.zstd", range(1, 101), size=20_000, use_chunking=False)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 30 < len(logged(path, size=20_000)) < 70
    assert "cut short" in caplog.text


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize("number", [errno.EIO, errno.EMFILE, errno.EACCES])
def test_an_error_of_the_system_is_not_damage(tmp_path, monkeypatch, caplog, form, number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    path = write(tmp_path / f"a{form}", [1])
    monkeypatch.setattr(os, "pread", fail)
    with pytest.raises(RecordingError, match=f"a{form}: {os.strerror(number)}$"):
        logged(path)
    assert not caplog.text


def test_unpacking_onto_a_full_disk_says_so_and_leaves_nothing(tmp_path, monkeypatch):
    path = write(tmp_path / "bag/a.mcap.zstd", [1])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    real = Path.open
    monkeypatch.setattr(
        Path, "open", lambda p, mode: real(Path("/dev/full") if mode == "wb" else p, mode)
    )
    with pytest.raises(RecordingError, match=r"the disk is full.*TMPDIR"):
        logged(path)
    shutil.rmtree(path.parent)
    assert not list(tmp_path.iterdir())


IDL = "module own { module msg { struct Pair { uint32 first; uint32 second; }; }; };"


@pytest.mark.parametrize(
    ("definition", "extra", "field"),
    [
        ("uint32 first\nuint32 second", "uint32[2] ours", "second"),
        (f"{'=' * 80}\nIDL: own/msg/Pair\n{IDL}", "uint32[2] ours", "second"),
        ("", "uint32[2] ours", "ours"),
        ("own/Absent part", "uint32[2] ours", "ours"),
        ("?!", "", None),
    ],
)
def test_a_type_of_the_bag_or_of_ours(tmp_path, monkeypatch, definition, extra, field):
    monkeypatch.setattr(message_types, "EXTRA_TYPES", {"own/msg/Pair": extra} if extra else {})
    path = write(tmp_path / "a.mcap", [6, 7], kind="own/msg/Pair", definition=definition)
    assert logged(path) == [6, 7]
    with open_bag(path) as bag:
        if field:
            assert np.all(getattr(bag.first("/a"), field) == 6)
        else:
            with pytest.raises(DecodeError, match="/a is a own/msg/Pair"):
                bag.first("/a")
