import subprocess
import sys

import pytest
import rclpy

from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.nodes.loopback import stay_on_loopback
from adaptive_depth_ros.nodes.parameters import declare_settings
from adaptive_depth_ros.settings import NODE_SETTINGS


@pytest.fixture
def declared(tmp_path):
    """The settings of /robot/depth, given these parameters under this heading."""
    stay_on_loopback()
    context = rclpy.Context()

    def declare(heading, parameters):
        (file := tmp_path / "robot.yaml").write_text(f"{heading}:\n  ros__parameters: {parameters}")
        arguments = ["--ros-args", "-r", "__node:=depth", "--params-file", str(file)]
        rclpy.init(args=arguments, context=context)
        node = rclpy.create_node("unnamed", namespace="robot", context=context)
        try:
            return declare_settings(node, NODE_SETTINGS["depth"])
        finally:
            node.destroy_node()

    yield declare
    context.try_shutdown()


@pytest.mark.parametrize("heading", ["/**", "/robot/**", "/robot/*"])
def test_robot_wide_parameters_count_only_if_they_are_ours(declared, heading, capfd):
    values = declared(
        heading,
        "{wheels: [1, 2], metod: dorn, lidar: {frame_id: laser, hfov: 360}, "
        "hfov: 60, cameras: rear, rear.quality: fast}",
    )
    assert (values["hfov"], values["frame_id"], values["method"]) == (60, "", "dssp")
    assert {name: value for name, value in values.items() if "." in name} == {
        "rear.quality": "fast"
    }
    log = capfd.readouterr().err
    assert "'metod', which resembles 'method'" in log
    assert "wheels" not in log


@pytest.mark.parametrize("heading", ["/**/depth", "/robot/depth"])
def test_a_misspelt_parameter_addressed_to_the_node_is_refused(declared, heading):
    with pytest.raises(SettingsError, match="'metod'; did you mean 'method'"):
        declared(heading, "{metod: dorn}")


@pytest.mark.parametrize("line", ["\trate: 2", "    rate:"])
def test_a_tab_or_an_empty_value_in_a_parameter_file_gets_a_message(tmp_path, line):
    stay_on_loopback()
    (file := tmp_path / "mine.yaml").write_text(f"/**:\n  ros__parameters:\n{line}\n")
    node = [sys.executable, "-m", "adaptive_depth_ros.nodes.player"]
    command = [*node, "--ros-args", "--params-file", file]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "mine.yaml" in result.stderr
    assert "Indent with spaces, and give every name a value" in result.stderr


def test_control_characters_in_a_name_do_not_reach_the_terminal(tmp_path):
    stay_on_loopback()
    (file := tmp_path / "mine.yaml").write_text('/**:\n  ros__parameters:\n    bag: "a\\e[2Jb"\n')
    command = [
        sys.executable,
        "-m",
        "adaptive_depth_ros.nodes.player",
        "--ros-args",
        "--params-file",
        file,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert "a\\x1b[2Jb does not exist" in result.stderr
