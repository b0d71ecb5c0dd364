import numpy as np
import pytest
from builders import CAMERA, encoded, noise

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.recordings.folder import FrameFolder, write_frame, write_index

CLEAN = "image,depth,depth_units_per_metre,fx,fy,cx,cy\na.png,d.png,256,50,50,31.5,23.5\n"


def folder(tmp_path, text, depth=None):
    (tmp_path / "a.png").write_bytes(encoded(noise()[..., ::-1]))
    (tmp_path / "d.png").write_bytes(encoded(np.uint16([[0, 512]]) if depth is None else depth))
    (tmp_path / "frames.csv").write_bytes(text.encode())
    return FrameFolder(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace(",", " , ").replace("image", "Image"),
        CLEAN.replace("256", '"256.0"'),
    ],
)
def test_frames_csv_as_people_save_it(tmp_path, text):
    (frame,) = folder(tmp_path, text)
    assert frame.camera == CAMERA
    np.testing.assert_array_equal(frame.image, noise())
    np.testing.assert_array_equal(frame.truth_m, [[np.nan, 2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Monday\n" + CLEAN, "first line must name the columns"),
        (CLEAN.replace(",", ";").replace("31.5", "31,5"), "line 2: cx is '31,5'"),
        (CLEAN.replace("31.5", "31,5"), "line 2: 8 values for 7 columns"),
        (CLEAN.replace("50,50", "50,"), "line 2: fy is ''"),
        (CLEAN.replace("256", "0"), "must be positive"),
        (CLEAN.replace("metre", "meter"), "no depth_units_per_metre"),
        (CLEAN.partition("\n")[0], "lists no frames"),
    ],
)
def test_a_bad_index_names_the_cause(tmp_path, text, message):
    with pytest.raises(RecordingError, match=message):
        folder(tmp_path, text)


def test_an_empty_unit_means_that_the_scale_is_unknown(tmp_path):
    assert not folder(tmp_path, CLEAN.replace("256", ""))[0].metric


def test_eight_bit_depth_is_refused(tmp_path):
    with pytest.raises(RecordingError, match="16-bit"):
        folder(tmp_path, CLEAN, np.uint8([[1, 2]]))[0]


def test_depth_and_sky_survive_writing(tmp_path):
    frame = Frame(
        "a",
        noise(),
        CAMERA,
        truth_m=np.float32([[np.nan, 1.5, 200]]),
        sky=np.float32([[1, 0, np.nan]]),
    )
    write_index([write_frame(frame, tmp_path)], tmp_path)
    (read,) = FrameFolder(tmp_path)
    np.testing.assert_array_equal([read.truth_m, read.sky], [frame.truth_m, frame.sky])
