import numpy as np
import pytest
from builders import CAMERA, encoded, noise
from PIL import Image

from adaptive_depth_ros.errors import FrameError, RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera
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
        (CLEAN.replace("50,50", "50,NaN"), "line 2: fy is 'NaN'"),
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
    np.testing.assert_allclose(read.truth_m, frame.truth_m, atol=0.002)
    np.testing.assert_array_equal(read.sky, frame.sky)


STORED_LENS, TURNED_LENS = "50,52,33,22", "52,50,25,33"
DEPTH = np.arange(1, 13, dtype=np.uint16).reshape(3, 4)


def tagged(tmp_path, orientation, lens, depth, depth_orientation=None):
    folder(tmp_path, CLEAN.replace("256,50,50,31.5,23.5", f"1,{lens}"))
    for name, array, tag in (("a.png", noise(), orientation), ("d.png", depth, depth_orientation)):
        exif = Image.Exif()
        exif.update({274: tag} if tag else {})
        Image.fromarray(array.copy()).save(tmp_path / name, exif=exif)
    return FrameFolder(tmp_path)[0]


@pytest.mark.parametrize("lens", [STORED_LENS, TURNED_LENS])
@pytest.mark.parametrize(("depth", "tag"), [(DEPTH, None), (DEPTH, 6), (np.rot90(DEPTH, -1), None)])
def test_intrinsics_and_depth_follow_an_image_on_its_side(tmp_path, lens, depth, tag):
    frame = tagged(tmp_path, 6, lens, depth, tag)
    np.testing.assert_array_equal(frame.image, np.rot90(noise(), -1))
    np.testing.assert_array_equal(frame.truth_m, np.rot90(DEPTH, -1))
    assert frame.camera == Camera(48, 64, 52, 50, 25, 33)


def test_a_half_turn_needs_depth_that_says_which_way_up_it_is(tmp_path):
    with pytest.raises(FrameError, match=r"orientation 3 turns .*a\.png, and its depth or sky"):
        tagged(tmp_path, 3, "50,50,31.5,23.5", DEPTH)
    with pytest.raises(FrameError, match="its intrinsics could be"):
        tagged(tmp_path, 3, STORED_LENS, DEPTH, 3)
    frame = tagged(tmp_path, 3, "50,50,31.5,23.5", DEPTH, 3)
    np.testing.assert_array_equal(frame.image, noise()[::-1, ::-1])
    np.testing.assert_array_equal(frame.truth_m, DEPTH[::-1, ::-1])
    np.testing.assert_array_equal(tagged(tmp_path, 3, "50,50,31.5,23.5", DEPTH, 1).truth_m, DEPTH)
