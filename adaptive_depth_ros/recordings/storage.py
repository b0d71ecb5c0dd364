"""Find and open a bag's files, in whatever state its recorder left them.

metadata.yaml only tells a bag's files from their neighbours. Its times, counts and QoS may be
wrong or edited, and it is the first thing that a power loss takes.
"""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from errno import EINVAL
from pathlib import Path
from sqlite3 import OperationalError

import yaml
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import zstd

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.files import DISK_FULL, scratch_folder
from adaptive_depth_ros.recordings import mcap_file, sqlite_file
from adaptive_depth_ros.recordings.parts import Contents, OpenFiles
from adaptive_depth_ros.recordings.ros1_file import ros1_contents

_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_UNPACKED = "adaptive-depth-unpacked-"
_NUMBER = r"0|[1-9]\d{0,4}"
_SPLIT_NAMES = (
    rf"(?P<number>{_NUMBER})_(?P<bag>.+)_\d{{4}}(_\d\d){{2}}-\d\d(_\d\d){{2}}",
    rf"(?P<bag>.+)_(?P<number>{_NUMBER})",
)
_log = logging.getLogger(__name__)


def is_ros1(path: Path) -> bool:
    """Whether this is a ROS 1 bag."""
    return path.suffix == ".bag" and path.is_file()


def _split(name: str) -> tuple[str, int]:
    """The bag that a file's name says it is of, with its format, and its number there."""
    stem, _, ending = name.removesuffix(".zstd").rpartition(".")
    match = next(filter(None, (re.fullmatch(form, stem) for form in _SPLIT_NAMES)), None)
    return (
        (f"{match['bag']}_*.{ending}", int(match["number"])) if match else (f"{stem}.{ending}", 0)
    )


def _listed(folder: Path) -> set[str]:
    """The files that metadata.yaml names, as they are called when unpacked."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        metadata = yaml.load((folder / "metadata.yaml").read_bytes(), yaml.CSafeLoader)
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return {Path(path).name.removesuffix(".zstd") for path in paths}
    return set()


def _present(folder: Path) -> dict[str, Path]:
    """A folder's storage files, by what they are called when unpacked."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - there may be millions
    found = sorted((n for n in names if n.endswith(_ENDINGS) and n[0] != "."), reverse=True)
    # A recorder that died while compressing a file leaves both forms. The plain one is whole.
    return {n.removesuffix(".zstd"): folder / n for n in found if not (folder / n).is_dir()}


def storage_files(path: Path) -> list[Path]:
    """What to open for the bag at `path`; nothing if it is not one bag."""
    if is_ros1(path) or (path.name.endswith(_ENDINGS) and path.is_file()):
        return [path]
    present = _present(path)
    splits = {name: _split(name) for name in present}
    if len(bags := {bag for bag, _ in splits.values()}) > 1:
        bags = {splits[name][0] for name in _listed(path) & set(present)}
    return [
        present[name] for name in sorted(present, key=splits.__getitem__) if splits[name][0] in bags
    ]


def _warn_of_others(folder: Path, chosen: list[Path]) -> None:
    present, listed = set(_present(folder)), _listed(folder)
    used = {file.name.removesuffix(".zstd") for file in chosen}
    for names, warning in (
        (listed - present, "%s lacks %s, which its metadata.yaml lists. Using the rest."),
        (listed and used - listed, "%s has %s, which its metadata.yaml omits. Using that too."),
        (present - used, "%s also holds %s, of another bag. Using the rest."),
    ):
        if names:
            _log.warning(
                warning, folder, min(names) + f" and {len(names) - 1} more" * (len(names) > 1)
            )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong into a RecordingError that tells damage from the system's faults."""
    try:
        yield
    except RecordingError:
        raise
    except Exception as error:  # Damage surfaces as any error of sqlite, zstd, lz4 or struct.
        found = f"cannot read the bag {path}"
        for cause in (error, error.__cause__):
            # bz2 reports damage without a number, and a damaged offset is an invalid argument.
            if isinstance(cause, OSError) and cause.errno not in (None, EINVAL):
                raise RecordingError(f"{found}: {cause.strerror}") from error
        if isinstance(error, OperationalError):
            raise RecordingError(f"{found}: {error}") from error
        repair = "rosbag reindex" if is_ros1(path) else "mcap recover` or `sqlite3 .recover"
        reason = str(error).rstrip(".") or type(error).__name__
        raise RecordingError(f"{found}: {reason}. If it is damaged, try `{repair}`") from error


def _unpack(file: Path, plain: Path) -> Path:
    """As much as can be. That a file ends early is noticed when it is read."""
    try:
        with zstd.open(file) as packed, plain.open("wb") as target, suppress(EOFError):
            while block := packed.read1(2**20):
                target.write(block)
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise RecordingError(
            f"the disk is full, so {file} cannot be unpacked into {tempfile.gettempdir()}; "
            "free some space, or set TMPDIR to a folder with room for the whole bag"
        ) from error
    return plain


def _open_file(file: Path, files: OpenFiles) -> Contents:
    magic, opener = (
        (mcap_file.MAGIC, mcap_file.open_mcap)
        if file.suffix == ".mcap"
        else (sqlite_file.MAGIC, sqlite_file.open_sqlite)
    )
    if not magic.startswith(files.read(str(file), 0, len(magic)).rstrip(b"\0")):
        raise ValueError(f"it does not begin as a {file.suffix} file does")
    return opener(file, files)


def _warn_of_damage(file: Path, contents: Contents) -> None:
    start_ns = min((part.start_ns for part in contents.parts), default=0)
    _log.warning(
        "%s is damaged or was cut short. Using what is intact: %d messages over %.1f s.",
        file,
        sum(topic.messages for topic in contents.topics),
        (max((part.end_ns for part in contents.parts), default=0) - start_ns) / 1e9,
    )


def open_storage(path: Path, stack: ExitStack) -> list[Contents]:
    """Each file of the bag at `path`, readable until `stack` closes."""
    with reading(path):
        if is_ros1(path):
            return [ros1_contents(stack.enter_context(rosbag1.Reader(path)))]
        if not (chosen := storage_files(path)):
            one = "is not one bag (a rosbag2 folder, .mcap, .db3 or .bag)"
            raise RecordingError(f"{path} {one if path.exists() else 'does not exist'}")
        _warn_of_others(path, chosen)
    if any(file.suffix == ".zstd" for file in chosen):
        scratch = stack.enter_context(scratch_folder(Path(tempfile.gettempdir()), _UNPACKED))
    files, opened = stack.enter_context(closing(OpenFiles())), []
    for file in chosen:
        with reading(file):
            plain = _unpack(file, scratch / file.stem) if file.suffix == ".zstd" else file
            opened.append(_open_file(plain, files))
        if not opened[-1].is_whole:
            _warn_of_damage(file, opened[-1])
    return opened


def unpacked(data: bytes) -> bytes:
    """A ROS 2 message. Only metadata.yaml says if each is compressed, and that may be lost."""
    return zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data
