import errno
import logging
import os
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from builders import CAMERA, noise

from adaptive_depth_ros.cli import __main__ as entry
from adaptive_depth_ros.cli import terminal
from adaptive_depth_ros.cli.depth_output import Result, open_depth_output
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.progress import Progress

NAME = os.fsdecode("é\x1b[2J\a\r\x9b\u202e".encode() + b"\xff")
SHOWN = r"é\x1b[2J\x07\r\x9b\u202e\udcff"


def test_names_are_spelt_out_wherever_they_are_printed(capsys):
    terminal.console.print(NAME, Path(NAME))
    terminal.print_table([NAME], [[f"{NAME}\n"]])
    terminal.print_faults(Counter([NAME]))
    with terminal.progress_bars() as report:
        report(Progress(NAME, 1, 1))
    text = "".join(capsys.readouterr())
    assert text.count(SHOWN) == 6
    assert f"{SHOWN}\\n" in text
    record = logging.makeLogRecord({"msg": "%s", "args": (NAME,)})
    assert terminal.PrintableFormatter().format(record) == SHOWN


def test_names_are_spelt_out_in_errors(cli):
    assert cli("inspect", NAME, fails=True) == f"error: {SHOWN} does not exist"


def test_version(cli):
    package = Path(__file__).parents[2] / "package.xml"
    declared = re.search(r"<version>(.*)</version>", package.read_text())[1]
    assert cli("--version") == f"adaptive-depth {declared}\n"


def test_a_full_disk_says_so(cli, monkeypatch):
    def fill(**_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded", "out")

    monkeypatch.setattr(entry, "app", fill)
    assert "the disk is full, so out was not written" in cli("any", fails=True)


def write_depth(folder, rate_hz, full=""):
    image = noise()[:47, :63]
    depth = Depth(np.ones(image.shape[:2], np.float32), CAMERA, image, "base", False, 0.0)
    recording = SimpleNamespace(kind="video" if rate_hz else "photos", rate_hz=rate_hz, bag=None)
    with open_depth_output(folder, {"": recording}, 1, {"depth"}, preview=False) as write:
        if full:
            (folder / full).symlink_to("/dev/full")
        for name in "ab":
            write(Result("", Frame(name, image, CAMERA), depth))


@pytest.mark.parametrize(("rate_hz", "full"), [(30, "preview.mp4"), (0, "a.preview.jpg")])
def test_a_preview_that_does_not_fit_is_an_error(tmp_path, rate_hz, full):
    with pytest.raises(OSError, match="No space") as caught:
        write_depth(tmp_path / "out", rate_hz, full)
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize("rate_hz", [30000 / 1001, 29.97 / 7, 0.003])
def test_a_preview_video_of_any_rate_and_an_odd_size(tmp_path, rate_hz):
    write_depth(tmp_path / "out", rate_hz)
    with av.open(str(tmp_path / "out/preview.mp4")) as video:
        frames = list(video.decode())
    assert [frame.time for frame in frames] == pytest.approx([0, 1 / rate_hz], rel=1e-3)
