"""Writes that are whole or absent."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from adaptive_depth_ros.errors import DepthError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_PARTIAL = ".partial-"
_LOCK = ".lock"


@contextmanager
def _held(scratch: Path) -> Iterator[None]:
    """Lock a scratch folder, or raise BlockingIOError. However a process ends, its locks do."""
    # NFS locks only files that are open for writing, and so no folders.
    with (scratch / _LOCK).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(lock.fileno()), (scratch / _LOCK).stat()):
            raise BlockingIOError
        yield


def _remove_abandoned(parent: Path, prefix: str) -> None:
    for scratch in parent.glob(f"{prefix}{'[a-z0-9_]' * 8}"):
        with suppress(OSError):
            if not scratch.is_symlink() and scratch.stat().st_uid == os.geteuid():
                with _held(scratch):
                    shutil.rmtree(scratch, ignore_errors=True)
                # NFS cannot remove a folder while a file in it is open.
                scratch.rmdir()


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder. Those of its kind that killed processes left in `parent` are removed."""
    _remove_abandoned(parent, prefix)
    with ExitStack() as stack:
        while True:
            folder = tempfile.TemporaryDirectory(None, prefix, parent, ignore_cleanup_errors=True)
            scratch = Path(stack.enter_context(folder))
            try:
                stack.enter_context(_held(scratch))
            except (BlockingIOError, FileNotFoundError):
                continue  # Another process took it for abandoned before it was locked.
            except OSError as error:
                # Where nothing can be locked, nothing is taken for abandoned either.
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    raise
            break
        yield scratch


@contextmanager
def _draft(path: Path, parent: Path) -> Iterator[Path]:
    """A scratch path with the name of `path`, which is also what a full disk's error names."""
    try:
        with scratch_folder(parent, _PARTIAL) as scratch:
            (scratch / "draft").mkdir()
            yield scratch / "draft" / path.resolve().name
    except OSError as error:
        if error.errno in DISK_FULL and _PARTIAL in str(error.filename or _PARTIAL):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _draft(path, path.parent) as draft:
        yield draft
        draft.replace(path)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` so that a kill, a power loss or a full disk leaves the old or the new file."""
    with staged(path) as draft, draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a folder whose content moves to `path` if the block succeeds.

    `path` must be absent or empty. It is filled, not replaced, since it may be a mount point.
    """
    existed = path.exists()
    _remove_abandoned(path, _PARTIAL)
    if busy := next(path.glob(f"{_PARTIAL}*"), None):
        raise DepthError(
            f"another run is writing to {path}, in {busy.name}; choose another --out, or stop it"
        )
    if existed and (not path.is_dir() or any(path.iterdir())):
        raise DepthError(f"{path} exists already; choose another --out, or remove it")
    path.mkdir(parents=True, exist_ok=True)
    try:
        with _draft(path, path) as draft:
            yield draft
            for child in draft.iterdir():
                child.replace(path / child.name)
    finally:
        if not existed and not any(path.iterdir()):
            path.rmdir()
