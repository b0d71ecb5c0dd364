from pathlib import Path

import numpy as np
import pytest
import yaml
from worlds import BODY, lens, sight, view

from adaptive_depth_ros.messages.scans import scan_fields
from adaptive_depth_ros.obstacles.surroundings import Place, Surroundings
from adaptive_depth_ros.settings import OutputSettings
from references.nav2 import FREE, LAYER_DEFAULTS, LETHAL, SOURCE_DEFAULTS, UNKNOWN, ObstacleLayer

CONFIG = Path(__file__).parents[2] / "config"
FILES = ("nav2_costmap.yaml", "nav2_rig_costmap.yaml")


def parameters(name):
    whole = yaml.safe_load((CONFIG / name).read_text())
    return whole["local_costmap"]["local_costmap"]["ros__parameters"]


class Robot:
    """One camera at the base's middle, heard as itself or as a rig."""

    def __init__(self, name, pitch_deg=0, **clearing):
        own = parameters(name)["depth_layer"]
        own["depth_clearing"] |= clearing
        self.layer, self._around = ObstacleLayer(own, 16), Surroundings(["front"])
        self._is_rig, self._pitch_deg, self._count = "rig" in name, pitch_deg, 0

    def look(self, x, plates, **options):
        pose, self._count = lens(x, pitch_deg=self._pitch_deg), self._count + 1
        seen = sight(*view(pose, plates, at_s=self._count / 5, **options), self._around, "front")
        beams, cloud, poses = seen.within("", BODY), seen.in_own_frame(), (pose @ BODY.T, pose)
        if self._is_rig:
            base = Place("base", lens(pitch_deg=self._pitch_deg))
            beams = cloud = self._around.merge(seen, base, OutputSettings())
            poses = (pose @ np.linalg.inv(base.pose),) * 2
        self.layer.update(
            {
                "/depth/scan": (scan_fields(beams.scan()), poses[0]),
                "/depth/obstacles": (cloud.points(), poses[1]),
            }
        )

    def cost(self, x, y=0.0):
        return self.layer.costs[tuple(self.layer.cells(np.array([x, y])))]

    @property
    def lethal_m(self):
        return (np.argwhere(self.layer.costs == LETHAL) - 159.5) * 0.05


@pytest.mark.parametrize("name", FILES)
def test_the_examples_leave_the_users_layers_alone_and_set_only_what_nav2_reads(name):
    assert list(parameters(name)) == ["depth_layer"]
    layer = parameters(name)["depth_layer"]
    sources = layer["observation_sources"].split()
    assert set(layer) <= {"plugin", "observation_sources", *LAYER_DEFAULTS, *sources}
    for source in sources:
        for key, value in layer[source].items():
            assert type(value) is type((SOURCE_DEFAULTS | {"topic": ""})[key])


@pytest.mark.parametrize("pitch_deg", [0, 20, 38, 45])
@pytest.mark.parametrize("name", FILES)
def test_a_box_is_marked_then_cleared_and_free_floor_is_never_a_wall(name, pitch_deg):
    robot = Robot(name, pitch_deg)
    robot.look(0, [(1.42, (-0.1, 0.1), (0, 0.15))])
    assert len(robot.lethal_m)
    np.testing.assert_allclose(robot.lethal_m[:, 0], 1.42, atol=0.06)
    assert (robot.cost(0.4), robot.cost(1.3), robot.cost(2.5)) == (UNKNOWN, FREE, UNKNOWN)
    robot.look(0, [])
    assert not len(robot.lethal_m)


@pytest.mark.parametrize("least_m", [0.0, 1.2])
@pytest.mark.parametrize("name", FILES)
def test_a_low_obstacle_outlasts_the_approach_whatever_the_raytrace_range(name, least_m):
    robot = Robot(name, raytrace_min_range=least_m)
    for x in np.arange(0, 1.3, 0.1):
        robot.look(x, [(1.52, (-0.1, 0.1), (0, 0.15))])
        assert robot.cost(1.52) == LETHAL


@pytest.mark.parametrize("name", FILES)
def test_a_drop_is_lethal(name):
    robot = Robot(name)
    robot.look(0, [], drop_at_m=1.2)
    assert 0.9 < robot.lethal_m[:, 0].min() <= 1.25
    assert robot.cost(1.6) == UNKNOWN
