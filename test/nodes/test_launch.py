import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from builders import write_motorcycle_bag
from sensor_msgs.msg import Image

ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path):
    """This checkout, laid out as in an ament prefix."""
    share, index = (
        tmp_path / "share/adaptive_depth_ros",
        tmp_path / "share/ament_index/resource_index/packages",
    )
    for source, target in (
        ("launch", share / "launch"),
        ("config", share / "config"),
        ("resource", index),
        ("scripts", tmp_path / "lib/adaptive_depth_ros"),
    ):
        shutil.copytree(ROOT / source, target)
    ahead = {"AMENT_PREFIX_PATH": tmp_path, "PATH": Path(sys.executable).parent, "PYTHONPATH": ROOT}
    return os.environ | {
        name: f"{path}{os.pathsep}{os.environ.get(name, '')}".rstrip(os.pathsep)
        for name, path in ahead.items()
    }


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not on the PATH")
def test_launching_with_a_bag_gives_depth(robot, installed, tmp_path):
    write_motorcycle_bag(bag := tmp_path / "my bag: 1", frames=5)
    (config := tmp_path / "mine.yaml").write_text(
        "/**/player:\n  ros__parameters:\n    loop: true\n"
    )
    arguments = {
        "bag": bag,
        "bank": robot.bank,
        "namespace": robot.namespace,
        "config": config,
        "rate": 1,
    }
    command = [
        "ros2",
        "launch",
        "adaptive_depth_ros",
        "depth.launch.py",
        *(f"{k}:={v}" for k, v in arguments.items()),
    ]
    robot.listen(Image, "depth/image")
    with subprocess.Popen(command, env=installed, start_new_session=True) as launch:
        try:
            depth = robot.next("depth/image", 8)
            names = {
                name
                for name, space in robot.node.get_node_names_and_namespaces()
                if space == robot.namespace
            }
        finally:
            os.killpg(launch.pid, signal.SIGINT)
    assert (depth.width, depth.encoding, depth.header.frame_id) == (741, "32FC1", "camera_optical")
    assert {"depth", "trainer", "player"} <= names
    assert launch.returncode == 0
