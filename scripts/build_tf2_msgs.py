"""Add tf2_msgs to an environment of ROS wheels, which lack it. It needs gcc and Python's headers.

A sourced ROS 2 has the real package, and never runs this.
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

NAME, USES = "tf2_msgs", ("geometry_msgs", "std_msgs", "builtin_interfaces")
PREFIX = Path(sys.prefix)
STRUCTS, DISPATCH = "rosidl_generator_c", "rosidl_typesupport_c"
SUPPORTS = ("rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c")
RUNTIME = ("rosidl_runtime_c", "rcutils", "rosidl_typesupport_fastrtps_cpp", "fastcdr")


def generate(work: Path, generator: str, out: Path, *options: str) -> None:
    """Run one of rosidl's generators, with the arguments that CMake would give it."""
    templates = PREFIX / "share" / generator / "resource"
    arguments = {
        "package_name": NAME,
        "output_dir": str(out),
        "template_dir": str(templates),
        "idl_tuples": [f"{work}/idl:msg/TFMessage.idl"],
        "ros_interface_files": [str(work / "msg/TFMessage.msg")],
        "type_description_tuples": [f"msg/TFMessage.idl:{work}/types/msg/TFMessage.json"],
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
        text = template.read_text().replace("@PROJECT_NAME_UPPER@", NAME.upper())
        (out / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME@", NAME))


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


def build(work: Path) -> None:
    """Generate in `work`, and install into this environment."""
    definition, package = Path("msg/TFMessage.msg"), work / "python" / NAME
    (work / "msg").mkdir()
    (work / definition).write_text("geometry_msgs/TransformStamped[] transforms\n")
    convert_msg_to_idl(work, NAME, definition, work / "idl/msg")
    generate(work, "rosidl_generator_type_description", work / "types")
    libraries = [*RUNTIME, *SUPPORTS, DISPATCH]
    for generator in (STRUCTS, *SUPPORTS, DISPATCH):
        options = ("--typesupports", *SUPPORTS) if generator == DISPATCH else ()
        generate(work, generator, work / generator / NAME, *options)
        sources = sorted((work / generator).rglob("*.c*"))
        libraries += [f"{used}__{generator}" for used in USES]
        link(work, PREFIX / f"lib/lib{NAME}__{generator}.so", sources, libraries)
        libraries.append(f"{NAME}__{generator}")
    generate(work, "rosidl_generator_py", package, "--typesupport-impls", DISPATCH)
    libraries += [f"{used}__rosidl_generator_py" for used in USES]
    link(work, package / f"{NAME}_s__{DISPATCH}.so", sorted(package.rglob("*.c")), libraries)
    (package / "__init__.py").touch()
    shutil.copytree(package, Path(sysconfig.get_path("platlib")) / NAME, dirs_exist_ok=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch))
