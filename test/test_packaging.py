import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_colcon_puts_no_command_on_the_path(tmp_path):
    """This is the command that colcon runs. It then adds the prefix's bin folder to the PATH."""
    for name in ("setup.py", "setup.cfg", "package.xml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("resource", "scripts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    prefix = tmp_path / "prefix"
    options = ["--prefix", prefix, "--record=files.txt", "--single-version-externally-managed"]
    subprocess.run([sys.executable, "setup.py", "install", *options], cwd=tmp_path, check=True)
    assert not (prefix / "bin").exists()
    nodes = sorted((prefix / "lib/adaptive_depth_ros").iterdir())
    assert [node.name for node in nodes] == ["depth_node", "player_node", "trainer_node"]
    assert all(node.read_text().startswith("#!/usr/bin/env python3\n") for node in nodes)


def test_package_xml_names_every_ros_package_that_is_imported_or_launched():
    paths = [*ROOT.glob("adaptive_depth_ros/**/*.py"), *ROOT.glob("launch/*.py")]
    source = "\n".join(path.read_text() for path in paths)
    ros_name = r"\w+_msgs|\w+_srvs|rcl\w+|launch\w*|ament\w+|bond\w*"
    used = set(re.findall(rf"^ *(?:from|import) ({ros_name})(?=\.| import|$)", source, re.M))
    used |= set(re.findall(r'package="(\w+)"', source))
    declared = re.findall(r"<exec_depend>(.+)</", (ROOT / "package.xml").read_text())
    assert {"rclpy", "nav_msgs", "rviz2"} <= used
    assert used - set(declared) == set()
