import errno
import subprocess
import sys

import pytest

from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.files import new_folder, staged, write_atomically

WRITER = """
import pathlib, sys
from adaptive_depth_ros.files import new_folder
with new_folder(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def test_only_a_killed_runs_leftovers_are_removed(tmp_path):
    command = [sys.executable, "-c", WRITER, out := tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(DepthError, match="another run is writing"), new_folder(out):
            pass
        assert [path.read_text() for path in out.rglob("out")] == ["half"]
        other.kill()
    with new_folder(out) as draft:
        draft.mkdir()
        (draft / "a").touch()
    assert [path.name for path in out.iterdir()] == ["a"]


def test_a_users_hidden_files_and_a_write_under_way_stay(tmp_path):
    for name in (".git", ".partial-notes", ".partial-abcd1234"):
        (tmp_path / name).mkdir()
    with staged(tmp_path / "slow") as draft:
        draft.touch()
        write_atomically(tmp_path / "quick", b"")
    assert {path.name for path in tmp_path.iterdir()} == {".git", ".partial-notes", "slow", "quick"}


def test_a_full_disks_error_names_the_output(tmp_path):
    def fill():
        with new_folder(tmp_path / "out") as draft:
            draft.symlink_to("/dev/full")
            draft.write_bytes(b"depth")

    with pytest.raises(OSError, match="No space") as caught:
        fill()
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "out"))
    assert not list(tmp_path.iterdir())
