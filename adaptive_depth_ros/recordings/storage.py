"""Open a bag's files, in whatever state its recorder left them."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path, PosixPath
from typing import Any
from urllib.parse import quote

from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.storage_mcap import zstd

from adaptive_depth_ros.recordings.salvage import is_cut_short, salvage

Reader = Any
"""A reader of rosbags, or a `Salvaged`."""
_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _UriSafe(PosixPath):
    """rosbags formats a database's path into a URI, where # and % would mean something else."""

    def __format__(self, _spec: str) -> str:
        return quote(str(self))


def is_ros1(path: Path) -> bool:
    """Whether this is a ROS 1 bag."""
    return path.suffix == ".bag" and path.is_file()


def storage_files(path: Path) -> list[Path]:
    """What to open for the bag at `path`; nothing if it is not a bag."""
    if is_ros1(path) or (path.name.endswith(_ENDINGS) and path.is_file()):
        return [path]
    found = [f for f in path.glob("*") if f.name.endswith(_ENDINGS) and f.name[0] != "."]
    # A recorder that died while compressing a file leaves both forms of it.
    files = sorted(f for f in found if f.suffix != ".zstd" or f.with_suffix("") not in found)
    index = path / "metadata.yaml"
    if index.is_file() and index.stat().st_size and not any(map(is_cut_short, files)):
        return [path]
    return files if len({file.name.rpartition("_")[0] for file in files}) == 1 else []


def open_storage(file: Path, stack: ExitStack) -> Reader:
    """One of `storage_files`, open until `stack` closes."""
    if is_ros1(file):
        return stack.enter_context(rosbag1.Reader(file))
    if file.suffix == ".zstd" and file.is_file():
        plain = Path(stack.enter_context(tempfile.TemporaryDirectory())) / file.stem
        with zstd.open(file) as packed, plain.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        file = plain
    if file.is_file() and is_cut_short(file):
        return salvage(file, stack)
    return stack.enter_context(rosbag2.Reader(_UriSafe(file)))


def unpacked(data: bytes) -> bytes:
    """A ROS 2 message. Only metadata.yaml says if each is compressed, and that may be lost."""
    return zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data
