"""Start the depth node, the trainer and, given bag:=, a player.

Arguments come from config/depth.yaml, not from the package's modules: `ros2` may run under a
Python that lacks their libraries.
"""

import difflib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.logging import get_logger, launch_config
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node

PACKAGE = "adaptive_depth_ros"
SHARE = Path(get_package_share_directory(PACKAGE))
CONFIG = (SHARE / "config/depth.yaml").read_text()
DEFAULTS = {
    name.rpartition("/")[2]: section["ros__parameters"] | {"use_sim_time": False}
    # PyYAML takes 1e-05 for text unless it has a point.
    for name, section in yaml.safe_load(re.sub(r"(: \d+)e", r"\1.0e", CONFIG)).items()
}
OWN_ARGUMENTS = {
    "image": "The Image or CompressedImage topic. Default: /camera/image_raw, or the bag's camera.",
    "bag": "A bag to replay as the input.",
    "config": "A parameter file like config/depth.yaml.",
    "namespace": "The namespace of the nodes and their outputs.",
    "trainer": "false leaves the trainer node out.",
    "rviz": "true opens RViz on the depth, the cloud and the scan.",
    "fixed_frame": "RViz's fixed frame. Default: base_link.",
    "use_sim_time": "true goes by /clock, which a bag then publishes. Default: true with a bag.",
}
DESCRIBED = {name: text for text, name in reversed(re.findall(r"# (.*)\n +(\w+):", CONFIG))}
SHOWN = {
    name: (DESCRIBED | OWN_ARGUMENTS).get(name, "")
    for name in OWN_ARGUMENTS | DEFAULTS["depth"] | DEFAULTS["player"]
}
READ_BY_LAUNCH = (
    "emulate_tty",
    "launch-prefix",
    "launch-prefix-filter",
    "sigkill_timeout",
    "sigterm_timeout",
)


@contextmanager
def _sparing_a_parent(alone: bool) -> Iterator[None]:
    # Launch answers any exception by stopping every process of the robot.
    try:
        yield
    except Exception as error:
        if alone:
            raise
        get_logger(PACKAGE).error(f"not started: {error}")


class _Node(Node):
    def __init__(self, alone: bool, **options: Any) -> None:
        super().__init__(**options)
        self._alone = alone

    def execute(self, context: LaunchContext) -> list[Action] | None:
        with _sparing_a_parent(self._alone):
            return super().execute(context)
        return None


def _check_name(name: str) -> None:
    camera, dot, setting = name.rpartition(".")
    known = list((DEFAULTS["depth"] if camera else SHOWN) | DEFAULTS["trainer"])
    if setting not in known and name not in READ_BY_LAUNCH:
        nearest = camera + dot + difflib.get_close_matches(setting, known, 1, 0)[0]
        raise ValueError(f"unknown argument {name!r}; did you mean {nearest!r}?")


def _switch(name: str, given: dict[str, str], default: str) -> bool:
    text = given.get(name, default).lower()
    if text not in ("true", "1", "false", "0"):
        raise ValueError(f"{name} is {given[name]!r}; give true or false")
    return text in ("true", "1")


def _parameter_files(name: str, given: dict[str, str]) -> list[Path]:
    files = [Path(given["config"]).expanduser()] if "config" in given else []
    if files and not files[0].is_file():
        raise FileNotFoundError(f"config {given['config']} does not exist")
    lines, quoted = "", partial(json.dumps, ensure_ascii=False)
    for key, text in given.items():
        # The player takes no CAMERA.SETTING.
        default = DEFAULTS[name].get(key if name == "player" else key.rpartition(".")[2])
        # Text stays text. ROS reads a bare word as a number or truth value, and the node checks it.
        bare = not isinstance(default, str) and re.fullmatch(r"[+-]?[\w.][\w.+-]*", text)
        if default is not None:
            lines += f"    {quoted(key)}: {text if bare else quoted(text)}\n"
    if not lines:
        return files
    # ROS merges sections of one heading at the place of the first, so ours must be a new heading
    # to come last. Launch's own would merge with a SetParameter's, ahead of the config.
    with NamedTemporaryFile(suffix=".yaml", dir=launch_config.log_dir, delete=False) as file:
        file.write(f"/**/**/{name}:\n  ros__parameters:\n{lines}".encode())
    return [*files, Path(file.name)]


def _nodes(given: dict[str, str], alone: bool) -> list[Node]:
    def ours(name: str, values: dict[str, str], **options: Any) -> Node:
        return _Node(
            alone,
            package=PACKAGE,
            executable=f"{name}_node",
            name=name,
            namespace=given.get("namespace"),
            parameters=_parameter_files(name, values),
            output="screen",
            **options,
        )

    if "image" in given:
        given = given | {"image_topic": given["image"]}
    if "bag" in given:
        given = {"use_sim_time": "true"} | given
    nodes = [ours("depth", given, on_exit=Shutdown() if alone else None)]
    if _switch("trainer", given, "true"):
        # The trainer's bag and domain are what it learns, not what is replayed or pinned.
        shared = {k: v for k, v in given.items() if k.rpartition(".")[2] not in ("bag", "domain")}
        nodes.append(ours("trainer", shared))
    if "bag" in given:
        nodes.append(ours("player", given))
    if _switch("rviz", given, "false"):
        view = ["-d", str(SHARE / "config/depth.rviz"), "-f", given.get("fixed_frame", "base_link")]
        clock = {"use_sim_time": _switch("use_sim_time", given, "false")}
        nodes.append(
            _Node(
                alone,
                package="rviz2",
                executable="rviz2",
                namespace=given.get("namespace"),
                arguments=view,
                parameters=[clock] if "use_sim_time" in given else [],
            )
        )
    return nodes


class _Isolated(LaunchDescription):
    """Takes the arguments of its own include, and leaves the parent's as they were.

    Launch keeps the arguments of all files in one dict, which does not say who set what.
    """

    def __init__(self) -> None:
        super().__init__([OpaqueFunction(function=self._start)])
        self._include: IncludeLaunchDescription | None = None
        self._before: dict[str, str] = {}

    def get_launch_arguments_with_include_launch_description_actions(
        self, *_: object, **__: object
    ) -> list[tuple[DeclareLaunchArgument, None]]:
        # An include asks this just before it writes its arguments into the dict. Nothing else
        # shows which include is ours, or what it overwrites.
        caller = sys._getframe(1).f_locals  # noqa: SLF001
        if isinstance(caller.get("self"), IncludeLaunchDescription):
            self._include = caller["self"]
            self._before = dict(caller["context"].launch_configurations)
        # They are listed but never run: running one would set its default for the whole robot.
        return [
            (DeclareLaunchArgument(name, default_value="", description=text), None)
            for name, text in SHOWN.items()
        ]

    def _start(self, context: LaunchContext) -> list[Action]:
        top = getattr(context.locals.event, "launch_description", None)
        if top is self:
            # A program that runs this description by itself has no parent to take from.
            given = context.launch_configurations
            return _nodes({name: given[name] for name in given if given[name]}, alone=True)
        if self._include is None:
            get_logger(PACKAGE).error("not started: include this file by IncludeLaunchDescription")
            return []
        passed = {
            perform_substitutions(context, normalize_to_list_of_substitutions(name))
            for name, _ in self._include.launch_arguments
        }
        # `ros2 launch` wraps the file that it is given in an include of its own.
        alone = top is not None and top.entities == [self._include]
        if others := ", ".join(sorted(SHOWN.keys() & self._before.keys() - passed)):
            get_logger(PACKAGE).info(f"not passed to depth.launch.py, and so not used: {others}")
        nodes = []
        with _sparing_a_parent(alone):
            for name in sorted(passed):
                _check_name(name)
            values = context.launch_configurations
            nodes = _nodes({name: values[name] for name in passed if values[name]}, alone)
        return nodes if alone else [*nodes, OpaqueFunction(function=self._restore, args=[passed])]

    def _restore(self, context: LaunchContext, passed: set[str]) -> None:
        for name in passed:
            del context.launch_configurations[name]
            if name in self._before:
                context.launch_configurations[name] = self._before[name]


def generate_launch_description() -> LaunchDescription:
    """Take an argument for each parameter of the nodes."""
    return _Isolated()
