import numpy as np
import pytest
from worlds import lens, marks, sight, view

from adaptive_depth_ros.obstacles.surroundings import Place, Surroundings
from adaptive_depth_ros.settings import OutputSettings

MOUNTS = {"front": (0.3, 0), "rear": (-0.3, 180)}
PLATES = [(2.0, (-0.3, 0.3), (0, 1)), (-2.0, (-0.3, 0.3), (0, 1))]


def merged(around, name, x, at_s):
    offset_m, yaw_deg = MOUNTS[name]
    seen = sight(*view(lens(x + offset_m, 0, yaw_deg), PLATES, at_s=at_s), around, name)
    return around.merge(seen, Place("base", lens(offset_m, 0, yaw_deg)), OutputSettings())


def test_cameras_are_merged_once_a_round_at_the_newest_time():
    around = Surroundings(MOUNTS)
    assert merged(around, "front", 0, 1.0) is None
    both = merged(around, "rear", 0.4, 1.2)
    assert (both.frame_id, both.stamp_ns) == ("base", 1_200_000_000)
    for ahead_m in (both.points()[:, 0], marks(both.scan())[0]):
        assert set(np.sign(ahead_m)) == {-1, 1}
        np.testing.assert_allclose(abs(ahead_m + 0.4), 2, atol=0.03)
    degrees, ranges_m = np.degrees(both.fan.angles_rad), both.scan().ranges_m
    assert np.isnan(ranges_m[abs(abs(degrees) - 90) < 45]).all()
    assert np.isposinf(ranges_m[abs(abs(degrees) - 22) < 5]).all()


@pytest.mark.parametrize("end", ["silence", "refusal", "jump"])
def test_a_lost_camera_leaves_its_sector_unknown(end):
    around, behind = Surroundings(MOUNTS), np.r_[:60, 300:360]
    merged(around, "rear", 0, 1.0)
    assert not np.isnan(merged(around, "front", 0, 1.0).scan().ranges_m[behind]).all()
    if end == "refusal":
        around.lose("rear")
    x, at_s = -90 * (end == "jump"), 2.1 if end == "silence" else 1.1
    assert merged(around, "front", x, at_s) is None
    rest = merged(around, "front", x, at_s + 0.1)
    assert np.isnan(rest.scan().ranges_m[behind]).all()
    assert (rest.points()[:, 0] > 0).all()
    assert not np.isnan(rest.scan().ranges_m[180])
