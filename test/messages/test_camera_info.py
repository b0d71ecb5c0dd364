from dataclasses import astuple

import numpy as np
import pytest
from builders import CAMERA, info

from adaptive_depth_ros.errors import CalibrationError
from adaptive_depth_ros.messages.camera_info import camera_from_info, info_for, info_topic_beside


@pytest.mark.parametrize(
    "changes", [{}, {"k": np.zeros(9)}, {"p": np.full(12, np.nan)}, {"width": 0, "height": 0}]
)
@pytest.mark.parametrize("rectified", [False, True])
def test_either_matrix_is_enough(changes, rectified):
    assert (
        astuple(camera_from_info(info(**changes), 64, 48, rectified=rectified))[:6]
        == astuple(CAMERA)[:6]
    )


def test_roi_and_binning_are_folded_in():
    camera = camera_from_info(
        info(roi=(10, 4, 40, 32), binning_x=2, binning_y=4), 20, 8, rectified=False
    )
    assert astuple(camera)[:6] == (20, 8, 25, 12.5, 10.5, 4.5)


def test_an_image_smaller_than_its_calibration_scales_it():
    assert camera_from_info(info(), 32, 24, rectified=False).fitted(32, 24).fx == 25


def test_a_rectified_image_is_not_rectified_again():
    message = info(d=np.array([-0.3, 0, 0, 0, 0]))
    assert camera_from_info(message, 64, 48, rectified=False).distorted
    assert not camera_from_info(message, 64, 48, rectified=True).distorted


def test_an_uncalibrated_driver_is_refused():
    with pytest.raises(CalibrationError, match="fx is 0"):
        camera_from_info(info(k=np.zeros(9), p=np.zeros(12)), 64, 48, rectified=False)


def test_the_matching_stamp_wins_and_else_the_latest():
    infos = [info(at_ns=5), info(at_ns=9), info(at_ns=1)]
    assert info_for(info(at_ns=9), infos) is infos[1]
    assert info_for(info(at_ns=7), infos) is infos[2]


@pytest.mark.parametrize(
    "topic", ["/a/image_raw", "/a/image/compressed", "/a/depth/compressedDepth"]
)
def test_camera_info_is_the_base_topics_sibling(topic):
    assert info_topic_beside(topic) == "/a/camera_info"
