import shutil
import sqlite3
from collections import Counter

import numpy as np
import pytest
from builders import CAMERA, SECOND, image, noise
from mcap.writer import Writer
from rosbags import rosbag2

from adaptive_depth_ros.recordings.bag import IMAGE, typestore
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings

LARGE = CAMERA.resized(640, 480)
COUNT = 20


def record(path, storage, compression=None, numbers=range(COUNT)):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection("/image", IMAGE, typestore=typestore())
        for n in numbers:
            message = image(noise(n, LARGE), "rgb8", at_ns=n * SECOND)
            writer.write(topic, n * SECOND, typestore().serialize_cdr(message, IMAGE))
    return next(file for file in path.iterdir() if file.suffix != ".yaml")


def numbers_in(path, **chosen):
    with open_recording(path, CameraSettings(hfov=60)) as recording:
        frames = list(recording.read(RangeSettings(**chosen), Counter()))
    for frame in frames:
        np.testing.assert_array_equal(frame.image, noise(frame.stamp_ns // SECOND, LARGE))
    return [frame.stamp_ns // SECOND for frame in frames]


@pytest.mark.parametrize(
    ("storage", "compression", "zeros"),
    [
        ("MCAP", None, False),
        ("MCAP", None, True),
        ("MCAP", "STORAGE", False),
        ("SQLITE3", None, False),
    ],
)
def test_a_file_cut_short_gives_its_intact_frames(tmp_path, caplog, storage, compression, zeros):
    file = record(tmp_path / "bag", storage, compression)
    data = file.read_bytes()
    kept = data[: len(data) * 6 // 10 + 1]
    file.write_bytes(kept.ljust(len(data), b"\0") if zeros else kept)
    numbers = numbers_in(file.parent)
    assert numbers == list(range(len(numbers)))
    assert 8 <= len(numbers) <= 12
    assert f"cut short. Using what is intact: {len(numbers)} messages" in caplog.text
    assert numbers_in(file, start=3, end=5) == [3, 4]
    assert len(file.read_bytes()) == (len(data) if zeros else len(kept))


def test_a_cut_file_without_chunks_is_read_in_time_order(tmp_path):
    with (path := tmp_path / "fast.mcap").open("wb") as file:
        writer = Writer(file, use_chunking=False)
        writer.start("ros2")
        channel = writer.register_channel("/image", "cdr", writer.register_schema(IMAGE, "", b""))
        for n in (0, 2, 1, 3):
            data = typestore().serialize_cdr(
                image(noise(n, LARGE), "rgb8", at_ns=n * SECOND), IMAGE
            )
            writer.add_message(channel, n * SECOND, bytes(data), n * SECOND)
        file.truncate(file.tell() - 100)
    assert numbers_in(path) == [0, 1, 2]


def test_the_split_files_that_a_power_loss_leaves(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    shutil.copy(record(tmp_path / "a", "MCAP", "FILE", range(3)), bag / "bag_0.mcap.zstd")
    shutil.copy(record(tmp_path / "b", "MCAP", "MESSAGE", range(3, 6)), bag / "bag_1.mcap")
    for empty in ("bag_2.mcap", "metadata.yaml"):
        (bag / empty).touch()
    assert numbers_in(bag) == list(range(6))


def test_rows_that_are_only_in_the_write_ahead_log_count(tmp_path):
    file = record(tmp_path / "live", "SQLITE3", numbers=range(2))
    with sqlite3.connect(file) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, 3000000000, data FROM messages WHERE id = 2"
        )
    shutil.copytree(file.parent, tmp_path / "left")
    recorder.close()
    assert numbers_in(tmp_path / "left") == [0, 1, 1]


def test_a_name_with_the_marks_of_a_uri(tmp_path):
    file = record(tmp_path / "plain", "SQLITE3", numbers=range(2))
    assert numbers_in(file.parent.rename(tmp_path / "run #2, 50%ed?")) == [0, 1]
