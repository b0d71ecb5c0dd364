import itertools

import pytest

from adaptive_depth_ros.nodes.loopback import stay_on_loopback
from adaptive_depth_ros.nodes.process import ros_context

_numbers = itertools.count()


def pytest_collection_modifyitems(items):
    # The trainer's file takes as long as all the other nodes' together, so it starts first.
    items.sort(key=lambda item: item.path.name != "test_trainer_node.py")


@pytest.fixture(scope="package")
def ros(estimator):  # noqa: ARG001 - it builds the cached graph that the nodes load
    stay_on_loopback()
    with ros_context([]):
        yield


@pytest.fixture
def robot(ros, tmp_path):  # noqa: ARG001
    from robot import Robot

    with Robot(f"/robot{next(_numbers)}", tmp_path) as robot:
        yield robot
