import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from builders import write_motorcycle_bag
from sensor_msgs.msg import Image

from adaptive_depth_ros.nodes.loopback import stay_on_loopback

ROOT = Path(__file__).parents[2]
OURS = "$(find-pkg-share adaptive_depth_ros)/launch/depth.launch.py"
# In the depth node's place: reads its parameters the same way, prints them and ends.
REPORTER = """#!/usr/bin/env python3
import json
import rclpy
from adaptive_depth_ros.declarations import specs
from adaptive_depth_ros.nodes.parameters import declare_settings
from adaptive_depth_ros.settings import NODE_SETTINGS

rclpy.init()
node, groups = rclpy.create_node("depth"), NODE_SETTINGS["depth"]
values = declare_settings(node, groups)
values["use_sim_time"] = node.get_parameter("use_sim_time").value
defaults = {spec.name: spec.default for spec in specs(*groups)} | {"use_sim_time": False}
changed = {name: value for name, value in values.items() if value != defaults.get(name)}
print("reported", json.dumps({node.get_namespace(): changed}))
"""
PARENT = """
from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import *
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace, SetParameter

share = get_package_share_directory("adaptive_depth_ros")
source = PythonLaunchDescriptionSource(share + "/launch/depth.launch.py")

def ours(**arguments):
    passed = {"trainer": "false"} | arguments
    return IncludeLaunchDescription(source, launch_arguments=passed.items())

def show(context):
    print("the parent has", sorted(context.launch_configurations.items()))

def generate_launch_description():
    ending = OnShutdown(on_shutdown=lambda event, _: print("ended because", event.reason))
    return LaunchDescription([RegisterEventHandler(ending), %s])
"""

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not on the PATH")


@pytest.fixture
def installed(tmp_path):
    """This checkout, laid out as in an ament prefix."""
    stay_on_loopback()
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


@pytest.fixture
def launch(installed, tmp_path):
    """Run `ros2 launch` to its end; return the process and each depth node's changed settings."""
    (tmp_path / "lib/adaptive_depth_ros/depth_node").write_text(REPORTER)

    def run(*arguments, parent=None, suffix="py"):
        target = ["adaptive_depth_ros", "depth.launch.py"]
        if parent:
            target = [tmp_path / f"robot.launch.{suffix}"]
            target[0].write_text(PARENT % parent if suffix == "py" else parent)
        result = subprocess.run(
            ["ros2", "launch", *target, *arguments],
            env=installed | {"ROS_LOG_DIR": str(tmp_path / "log")},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        print(result.stdout)
        reports = map(json.loads, re.findall(r"reported (.*)", result.stdout))
        return result, {space: values for one in reports for space, values in one.items()}

    return run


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


def test_alone_it_takes_the_command_line_and_ends_with_the_depth_node(launch, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/**:\n  ros__parameters:\n    threads: 3\n/**/depth:\n  ros__parameters:\n    hfov: 50\n"
    )
    result, nodes = launch(
        *("config:=mine.yaml", "hfov:=60", "adapt_rate:=1e-4", "frame_id:=y", "domain:=1e3"),
        *("cameras:=front,rear", "rear.quality:=fast", "image:=/a", "preset:=paper"),
        "sigterm_timeout:=9",
    )
    assert result.returncode == 0
    assert "trainer_node" in result.stdout
    assert nodes == {
        "/": {"threads": 3, "hfov": 60, "adapt_rate": 1e-4, "frame_id": "y", "domain": "1e3"}
        | {"cameras": "front,rear", "rear.quality": "fast", "image_topic": "/a"}
    }


def test_alone_a_misspelt_argument_fails_with_the_nearest_name(launch):
    result, nodes = launch("metod:=dorn")
    assert (result.returncode, nodes) == (1, {})
    assert "unknown argument 'metod'; did you mean 'method'?" in result.stdout


def test_only_its_own_listing_shows_its_arguments(launch):
    assert re.search(r"'quality':\s+Size of the network", launch("--show-args")[0].stdout)
    assert launch("--print")[0].returncode == 0
    assert "No arguments" in launch("--show-args", parent="ours()")[0].stdout


def test_each_include_takes_only_what_it_was_passed_and_leaves_nothing(launch):
    result, nodes = launch(
        *("frame_id:=laser", "model:=burger", "device:=/dev/ttyUSB0", "quality:=fast"),
        parent="""
        ours(namespace="a", quality=LaunchConfiguration("quality"), frame_id="cam", hfov="60"),
        ours(namespace="b", autostart="false", use_sim_time="true", model=""),
        GroupAction([PushRosNamespace("c"), ours(namespace="d")]),
        GroupAction([ours(namespace="e", hfov="70")], forwarding=False),
        TimerAction(period=0.1, actions=[ours(method="dorn")]),
        DeclareLaunchArgument("autostart", default_value="true"),
        OpaqueFunction(function=show),
        """,
    )
    assert nodes == {
        "/a": {"quality": "fast", "frame_id": "cam", "hfov": 60},
        "/b": {"autostart": False, "use_sim_time": True},
        "/c/d": {},
        "/e": {"hfov": 70},
        "/": {"method": "dorn"},
    }
    kept = {"autostart": "true", "device": "/dev/ttyUSB0", "frame_id": "laser", "model": "burger"}
    assert f"the parent has {[*kept.items(), ('quality', 'fast')]}" in result.stdout
    assert "not used: device, frame_id, model, quality" in result.stdout
    assert "ended because idle" in result.stdout


@pytest.mark.parametrize(
    ("suffix", "parent"),
    [
        (
            "xml",
            f"""<launch><arg name="frame_id" default="laser"/><arg name="hfov" default="60"/>
            <include file="{OURS}">
              <arg name="trainer" value="false"/><arg name="hfov" value="$(var hfov)"/>
            </include>
            <arg name="trainer" default="mine"/><log message="trainer is $(var trainer)"/>
            </launch>""",
        ),
        (
            "yaml",
            f"""launch:
            - arg: {{name: frame_id, default: laser}}
            - include:
                file: {OURS}
                arg: [{{name: trainer, value: "false"}}, {{name: hfov, value: "60"}}]
            - arg: {{name: trainer, default: mine}}
            - log: {{message: trainer is $(var trainer)}}""",
        ),
    ],
    ids=["xml", "yaml"],
)
def test_parents_in_other_languages(launch, suffix, parent):
    if not pytest.importorskip("ament_index_python").has_resource("packages", "launch"):
        pytest.skip("launch's grammar is not in the ament index")
    result, nodes = launch(parent=parent, suffix=suffix)
    assert nodes == {"/": {"hfov": 60}}
    assert "trainer is mine" in result.stdout


def test_no_fault_of_ours_ends_a_parent(launch):
    result, nodes = launch(
        parent="""
        ours(**{"rear.qualty": "fast"}), ours(config="absent.yaml"), ours(namespace="no good"),
        ours(rviz="maybe"), ours(hfov="[1"), OpaqueFunction(function=show),
        """
    )
    assert (result.returncode, nodes) == (0, {})
    for text in (
        "did you mean 'rear.quality'?",
        "config absent.yaml does not exist",
        "not started: Invalid namespace",
        "rviz is 'maybe'; give true or false",
        "hfov is '[1'; it must be of type float",
        "the parent has []",
        "ended because idle",
    ):
        assert text in result.stdout


def test_arguments_beat_the_config_which_beats_set_parameter(launch, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/a/depth:\n  ros__parameters:\n    hfov: 40\n"
        "/**/depth:\n  ros__parameters:\n    hfov: 50\n    threads: 2\n"
    )
    _, nodes = launch(
        parent="""
        SetParameter("use_sim_time", True), SetParameter("threads", 1),
        SetParameter("scan_topic", "scan"), SetParameter("wheel_radius", 0.1),
        ours(config="mine.yaml", hfov="60"), ours(config="mine.yaml", hfov="60", namespace="a"),
        """
    )
    expected = {"use_sim_time": True, "threads": 2, "hfov": 60}
    assert nodes == {"/": expected, "/a": expected}
