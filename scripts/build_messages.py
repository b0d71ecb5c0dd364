"""Add tf2_msgs, bond and FFMPEGPacket to an environment of ROS wheels, which lack them.

It needs gcc and Python's headers. A sourced ROS 2 has the real packages, and never runs this.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from rosidl_adapter.msg import convert_msg_to_idl

from adaptive_depth_ros.recordings.definitions import EXTRA_TYPES, FFMPEG_PACKET

MESSAGES = {
    ("tf2_msgs", "TFMessage"): ["geometry_msgs/TransformStamped[] transforms"],
    tuple(FFMPEG_PACKET.split("/")[::2]): EXTRA_TYPES[FFMPEG_PACKET].splitlines(),
    ("bond", "Status"): [
        "std_msgs/Header header",
        "string id",
        "string instance_id",
        "bool active",
        "float32 heartbeat_timeout",
        "float32 heartbeat_period",
    ],
}
USES = ("geometry_msgs", "std_msgs", "builtin_interfaces")
PREFIX = Path(sys.prefix)
STRUCTS, DISPATCH = "rosidl_generator_c", "rosidl_typesupport_c"
SUPPORTS = ("rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c")
RUNTIME = ("rosidl_runtime_c", "rcutils", "rosidl_typesupport_fastrtps_cpp", "fastcdr")


def generate(work: Path, name: str, kind: str, generator: str, out: Path, *options: str) -> None:
    """Run one of rosidl's generators, with the arguments that CMake would give it."""
    templates = PREFIX / "share" / generator / "resource"
    arguments = {
        "package_name": name,
        "output_dir": str(out),
        "template_dir": str(templates),
        "idl_tuples": [f"{work}/idl:msg/{kind}.idl"],
        "ros_interface_files": [str(work / f"msg/{kind}.msg")],
        "type_description_tuples": [f"msg/{kind}.idl:{work}/types/msg/{kind}.json"],
        "include_paths": [f"{used}:{PREFIX / 'share' / used}" for used in USES],
        "ros_interface_dependencies": [
            f"{used}:{idl}" for used in USES for idl in (PREFIX / "share" / used).glob("msg/*.idl")
        ],
        "target_dependencies": [],
    }
    (file := work / "arguments.json").write_text(json.dumps(arguments))
    program = PREFIX / "lib" / generator / generator
    subprocess.run(
        [sys.executable, program, "--generator-arguments-file", file, *options], check=True
    )
    for template in templates.glob("*visibility_control.h.in"):
        text = template.read_text().replace("@PROJECT_NAME_UPPER@", name.upper())
        (out / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME@", name))


def link(work: Path, target: Path, sources: list[Path], libraries: list[str]) -> None:
    """Compile a shared library."""
    headers = [*work.iterdir(), PREFIX / "include", *(PREFIX / "include").iterdir()]
    headers += [Path(sysconfig.get_path("include")), Path(np.get_include())]
    compiler = "g++" if sources[0].suffix == ".cpp" else "gcc"
    search = [*(f"-I{folder}" for folder in headers), f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib"]
    linked = [f"-l{library}" for library in libraries]
    subprocess.run(
        [compiler, "-w", "-shared", "-fPIC", *search, *sources, "-o", target, *linked], check=True
    )


def build(work: Path, name: str, kind: str) -> None:
    """Generate in `work`, and install into this environment."""
    definition, package = Path(f"msg/{kind}.msg"), work / "python" / name
    (work / "msg").mkdir()
    (work / definition).write_text("\n".join(MESSAGES[name, kind]))
    convert_msg_to_idl(work, name, definition, work / "idl/msg")
    generate(work, name, kind, "rosidl_generator_type_description", work / "types")
    libraries = [*RUNTIME, *SUPPORTS, DISPATCH]
    for generator in (STRUCTS, *SUPPORTS, DISPATCH):
        options = ("--typesupports", *SUPPORTS) if generator == DISPATCH else ()
        generate(work, name, kind, generator, work / generator / name, *options)
        sources = sorted((work / generator).rglob("*.c*"))
        libraries += [f"{used}__{generator}" for used in USES]
        link(work, PREFIX / f"lib/lib{name}__{generator}.so", sources, libraries)
        libraries.append(f"{name}__{generator}")
    generate(work, name, kind, "rosidl_generator_py", package, "--typesupport-impls", DISPATCH)
    libraries += [f"{used}__rosidl_generator_py" for used in USES]
    link(work, package / f"{name}_s__{DISPATCH}.so", sorted(package.rglob("*.c")), libraries)
    (package / "__init__.py").touch()
    shutil.copytree(package, Path(sysconfig.get_path("platlib")) / name, dirs_exist_ok=True)


if __name__ == "__main__":
    for message in MESSAGES:
        with tempfile.TemporaryDirectory() as scratch:
            build(Path(scratch), *message)
