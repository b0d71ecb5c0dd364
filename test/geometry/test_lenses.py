from dataclasses import replace

import numpy as np
import pytest
import yaml
from builders import CAMERA, camera_records, info, noise, read_bag
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros import Camera, read_calibration
from adaptive_depth_ros.errors import CalibrationError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import turned
from adaptive_depth_ros.geometry.poses import roll
from adaptive_depth_ros.messages.camera_info import camera_from_info
from adaptive_depth_ros.recordings.folder import FrameFolder, write_frame, write_index

VGA = Camera.from_hfov(640, 480, 60)


def read(message):
    return camera_from_info(message, 1, 1, rectified=False)


@pytest.mark.parametrize("size", [(320, 240), (800, 600), (1280, 960), (1920, 1080), (424, 240)])
def test_a_k_of_another_resolution_is_refused_with_the_size_that_it_fits(size):
    with pytest.raises(CalibrationError, match=r"about 640x480.*--calibration.*--cropped"):
        read(info(VGA, width=size[0], height=size[1]))


@pytest.mark.parametrize(
    "window", [(0, 200, 640, 280), (300, 0, 340, 480), (160, 120, 320, 240), (20, 200, 400, 200)]
)
def test_real_crops_keep_working(window):
    assert read(info(VGA.cropped(*window))).fx == VGA.fx


def test_a_corner_is_believed_as_a_roi_or_on_the_users_word():
    corner = VGA.cropped(0, 0, 320, 240)
    assert read(info(VGA, roi=(0, 0, 320, 240))).pinhole() == corner
    found = camera_from_info(info(corner), 320, 240, rectified=False, cropped=True)
    assert found.pinhole() == corner


def test_a_frame_folder_of_resized_images_with_their_old_k_is_refused(tmp_path):
    wrong = Frame("small", noise(), VGA)
    write_index([write_frame(wrong, tmp_path)], tmp_path)
    with pytest.raises(CalibrationError, match="K fits a picture of about"):
        FrameFolder(tmp_path)[0]


def calibration(tmp_path, **changes):
    content = {"image_width": 640, "image_height": 480, "camera_matrix": VGA.matrix.tolist()}
    (path := tmp_path / "lens.yaml").write_text(yaml.safe_dump(content | changes))
    return read_calibration(path)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"distortion_coeficients": [-0.3, 0, 0, 0]}, "did you mean 'distortion_coefficients'"),
        ({"D": [-0.3, 0, 0, 0]}, "has 'D' but no 'distortion_coefficients'"),
        ({"distortion_model": "plumb_bob"}, "no 'distortion_coefficients'"),
        (
            {"distortion_modle": "equidistant", "distortion_coefficients": [0.1, 0, 0, 0]},
            "did you mean 'distortion_model'",
        ),
        ({"image_width": 1280, "image_height": 960}, "about 640x480"),
    ],
)
def test_a_misspelt_key_does_not_mean_no_distortion(tmp_path, changes, reason):
    with pytest.raises(CalibrationError, match=reason):
        calibration(tmp_path, **changes)


def test_a_file_may_be_bare_or_have_keys_of_its_own(tmp_path):
    assert calibration(tmp_path) == VGA
    assert calibration(tmp_path, distortion_coefficients=[-0.1, 0, 0, 0], serial=7).distorted


@pytest.mark.parametrize("k2", [0.0, 0.02])
def test_pixels_that_rectification_folds_back_are_unseen(k2):
    camera = replace(Camera.from_hfov(160, 120, 140), distortion=(-0.4, k2, 0, 0, 0))
    radii = np.hypot(*camera.rays())
    # Where the slope of r (1 + k1 r^2 + k2 r^4) first vanishes.
    fold = np.sqrt(min(np.roots([5 * k2, -1.2, 1])))
    assert camera.unseen[radii > 1.05 * fold].all()
    assert not camera.unseen[radii < 0.95 * fold].any()


@given(st.integers(-4, 7), st.integers(0, 63), st.integers(0, 47))
def test_a_turned_camera_sees_a_turned_point_in_the_turned_pixel(turns, column, row):
    camera, depth_m = Camera(64, 48, 50, 60, 25.0, 20.0), np.full((48, 64), np.nan, np.float32)
    depth_m[row, column] = 3
    point_m = camera.unproject(depth_m)[row, column] @ roll(turns)[:3, :3].T
    seen_m = camera.turned(turns).project(point_m[None])
    np.testing.assert_allclose(seen_m, turned(depth_m, turns))


@pytest.mark.parametrize(
    ("camera", "note"),
    [
        (CAMERA.resized(128, 96), "for 128x96 and was rescaled to the image's 64x48"),
        (replace(CAMERA, fy=38.5), "fx (50.0) and fy (38.5) differ"),
    ],
)
def test_what_is_assumed_of_a_calibration_is_said_once(tmp_path, caplog, camera, note):
    records = [(t, at, info(camera) if "info" in t else m) for t, at, m in camera_records()]
    assert len(read_bag(tmp_path / "bag", records)[0]) == 5
    assert caplog.text.count(note) == 1


@pytest.mark.parametrize("bad", [0, 2])
def test_one_bad_camera_info_costs_one_frame(tmp_path, bad):
    records = list(camera_records())
    topic, at_ns, _ = records[2 * bad + 1]
    records[2 * bad + 1] = (topic, at_ns, info(at_ns=at_ns, k=np.zeros(9), p=np.zeros(12)))
    frames, faults, _ = read_bag(tmp_path / "bag", records)
    assert (len(frames), faults.total()) == (4, 1)
    assert "fx is 0" in next(iter(faults))


def test_a_bag_with_no_good_camera_info_is_refused(tmp_path):
    wrong = info(width=128, height=96)
    with pytest.raises(CalibrationError, match="K fits"):
        read_bag(
            tmp_path / "bag",
            [(t, at, wrong if "info" in t else m) for t, at, m in camera_records()],
        )
