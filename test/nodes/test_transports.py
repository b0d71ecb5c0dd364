"""Our Fast DDS profile adds room in shared memory, and changes nothing else."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rclpy.utilities import get_rmw_implementation_identifier

from adaptive_depth_ros.nodes.loopback import stay_on_loopback
from adaptive_depth_ros.nodes.process import DDS_PROFILE

pytestmark = pytest.mark.skipif(
    "fastrtps" not in get_rmw_implementation_identifier(), reason="another middleware"
)
LOOK = """
import json, os, psutil, rclpy
from adaptive_depth_ros.nodes.process import ros_context
with ros_context([]):
    node, me = rclpy.create_node("look"), psutil.Process()
    shared = [one.path for one in me.memory_maps() if one.path.startswith("/dev/shm/fast")]
    print(json.dumps({
        "sockets": sorted(one.laddr.ip for one in me.net_connections()),
        "large": any(os.path.getsize(p) >= 64 * 2**20 for p in shared if os.path.exists(p)),
    }))
    node.destroy_node()
"""


@pytest.fixture
def look(ros, tmp_path):  # noqa: ARG001 - it keeps us on loopback
    """A new node's bound addresses, and whether it has a large segment."""
    plain = {name: text for name, text in os.environ.items() if not name.startswith("FAST")}

    def run(**variables):
        command = [sys.executable, "-c", LOOK]
        return json.loads(subprocess.check_output(command, env=plain | variables, cwd=tmp_path))

    return run


def test_the_profile_names_no_network_transport():
    """Humble's ROS_LOCALHOST_ONLY would keep it, open to every interface."""
    profile = ElementTree.parse(DDS_PROFILE)  # noqa: S314 - our own file
    assert [kind.text for kind in profile.iterfind(".//{*}type")] == ["SHM"]
    assert profile.findtext(".//{*}useBuiltinTransports") == "true"


def test_we_bind_what_any_node_binds_and_yield_to_the_users_own_setup(look, tmp_path):
    ours, stock = look(), look(FASTDDS_BUILTIN_TRANSPORTS="DEFAULT")
    assert ours == stock | {"large": True}
    assert not stock["large"]
    mine = '<profiles><participant profile_name="mine"><rtps/></participant></profiles>'
    for name in ("FASTRTPS", "FASTDDS"):
        (tmp_path / f"DEFAULT_{name}_PROFILES.xml").write_text(mine)
    assert look() == stock


def test_the_demo_drops_whatever_could_reach_the_network(monkeypatch):
    mine = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "ROS_STATIC_PEERS")
    monkeypatch.setattr(os, "environ", dict.fromkeys(mine, "mine") | {"ROS_DISTRO": "humble"})
    stay_on_loopback()
    assert "mine" not in os.environ.values()
    assert os.environ["ROS_LOCALHOST_ONLY"] == "1"
