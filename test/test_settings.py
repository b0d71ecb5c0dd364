import pytest

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.settings import CameraSettings, RangeSettings
from scripts import reference


def test_the_config_file_and_the_reference_page_follow_the_declarations():
    assert (reference.ROOT / "config/depth.yaml").read_text() == reference.config_text()
    assert (reference.ROOT / "docs/settings.md").read_text() == reference.page_text()


def test_whole_and_real_numbers_stand_for_each_other():
    assert repr(RangeSettings(start=4, every=2.0)) == repr(RangeSettings(start=4.0, every=2))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"quality": "best"}, "fast, balanced, accurate"),
        ({"threads": -1}, "0 to 256"),
        ({"threads": "two"}, "type int"),
        ({"threads": True}, "type int"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_allowed(values, message):
    with pytest.raises(SettingsError, match=message):
        Settings(**values)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(SettingsError, match="did you mean 'quality'"):
        DepthEstimator(qualty="fast")


@pytest.mark.parametrize(
    ("topic", "rectified"),
    [("/a/image_rect_color", True), ("/a/rect/image", True), ("/direct/image_raw", False)],
)
def test_a_topics_name_says_whether_it_is_rectified(topic, rectified):
    assert LensSource.of(CameraSettings(), topic).rectified is rectified
