from collections import Counter
from dataclasses import replace

import builders
import cv2
import numpy as np
import pytest
from builders import CAMERA, SECOND, write_bag

from adaptive_depth_ros import DepthEstimator, Mask
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.evaluation.replay import estimate
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

BONNET = np.broadcast_to(np.arange(48)[:, None] >= 36, (48, 64))


def png(path, picture):
    cv2.imwrite(str(path), picture)
    return str(path)


@pytest.mark.parametrize(
    "text",
    [
        "0,36 63,36 63,47 0,47",
        "[[0, 0.76], [1, 0.76], [1, 1], [0, 1]]",
        "0 36 9 36 9 47 0 47; 9,36 63,36 63,47 9,47",
    ],
)
def test_polygons_in_pixels_or_shares(text):
    np.testing.assert_array_equal(Mask(text).hidden(CAMERA), BONNET)


@pytest.mark.parametrize(("kind", "channels"), [(np.uint8, 1), (np.uint16, 3), (np.uint8, 4)])
def test_a_picture_of_any_size_and_form(tmp_path, kind, channels):
    white = np.iinfo(kind).max
    picture = np.full((96, 128, channels), white, kind)
    picture[72:, :, :3] = 0
    np.testing.assert_array_equal(Mask(png(tmp_path / "m.png", picture)).hidden(CAMERA), BONNET)


def test_the_mask_is_rectified_with_the_image():
    barrel = replace(CAMERA, distortion=(-0.4, 0, 0, 0, 0))
    first_rows = Mask("0,36 63,36 63,47 0,47").hidden(barrel).argmax(0)
    assert first_rows[0] > first_rows[32] + 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: "0,0 1,1", "three or more corners"),
        (lambda _: "100,100 200,100 200,200", "hides none"),
        (str, "cannot read the mask"),
        (lambda path: png(path, np.zeros((48, 64), np.uint8)), "hides all"),
        (lambda path: png(path, np.eye(48, dtype=np.uint8) * 255), "another shape"),
        (lambda path: png(path, np.zeros((48, 64, 4), np.uint8)), "partly transparent"),
    ],
)
def test_a_bad_mask_is_named(tmp_path, make, message):
    with pytest.raises(SettingsError, match=message):
        Mask(make(tmp_path / "m.png")).hidden(CAMERA)


def test_hidden_pixels_have_no_depth_no_truth_and_no_anchors(tmp_path, estimator):
    truth_m = np.where(BONNET, np.float32(0.2), estimator(builders.noise(), CAMERA).metres)
    depth_image = builders.image(truth_m, "32FC1", at_ns=10 * SECOND)
    bag = write_bag(
        tmp_path / "bag", [*builders.camera_records(1), ("/d/depth", 10 * SECOND, depth_image)]
    )
    camera = CameraSettings(mask="0,36 63,36 63,47 0,47", frame_id="front_optical")
    with open_recording(bag, camera, TruthSettings(), TruthSettings()) as recording:
        (frame,) = recording.read(RangeSettings(), Counter())
    adapting = DepthEstimator(sharing=estimator, range_topic="/d/depth")
    depth = estimate(adapting, frame, Counter(), stream=True)
    assert frame.frame_id == "front_optical"
    np.testing.assert_array_equal([np.isnan(frame.truth_m), np.isnan(depth.metres)], [BONNET] * 2)
    assert depth.anchors[:, 1].max() < 0.75
