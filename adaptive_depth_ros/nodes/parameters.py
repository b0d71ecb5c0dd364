"""Settings as ROS parameters."""

import difflib
import sys
from collections.abc import Callable, Collection
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from adaptive_depth_ros.cameras import camera_names
from adaptive_depth_ros.declarations import Checked, Spec, spec_of, specs
from adaptive_depth_ros.errors import DepthError

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def _descriptor(spec: Spec) -> ParameterDescriptor:
    # Dynamic typing lets 4 stand for 4.0; `Spec.check` holds the type instead.
    descriptor = ParameterDescriptor(
        description=spec.description, additional_constraints=spec.allowed, dynamic_typing=True
    )
    if spec.limits and isinstance(spec.default, int):
        descriptor.integer_range = [
            IntegerRange(from_value=int(spec.limits[0]), to_value=int(spec.limits[1]))
        ]
    elif spec.limits:
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=float(spec.limits[0]), to_value=float(spec.limits[1]))
        ]
    return descriptor


def _given(node: Node) -> dict[str, Any]:
    overrides = node._parameter_overrides  # noqa: SLF001 - rclpy has no public list of them
    return {name: p.value for name, p in overrides.items() if not name.startswith(_ROS_OWN)}


def _robot_wide(node: Node) -> set[str]:
    # ROS does not say whom a parameter was addressed to, but a wildcard reaches a stranger too.
    stranger = Node(
        "_stranger",
        namespace=node.get_namespace(),
        context=node.context,
        cli_args=["--ros-args", "-r", "__node:=_stranger"],
        enable_rosout=False,
        start_parameter_services=False,
    )
    names = set(_given(stranger))
    stranger.destroy_node()
    return names


def _typed_by_hand(name: str) -> bool:
    # `-p` is also how a launch file's SetParameter arrives, but a launch file names its nodes.
    assigned = {word.partition(":=")[0] for word in sys.argv}
    return name in assigned and "__node" not in assigned


def _meant_for(node: Node, settings: Collection[str]) -> dict[str, Any]:
    """The parameters given at the start, without the robot-wide ones of other programs."""
    given = _given(node)
    cameras = camera_names(str(given.get("cameras", ""))) if "cameras" in settings else []
    known = {*settings, *(f"{camera}.{name}" for camera in cameras for name in settings)}
    unknown = given.keys() - known
    for name in sorted(unknown and unknown & _robot_wide(node)):
        similar = difflib.get_close_matches(name.rpartition(".")[2], settings, 1, 0.8)
        if similar and _typed_by_hand(name):
            continue
        del given[name]
        if similar:
            node.get_logger().warning(
                f"ignoring the robot-wide parameter {name!r}, which resembles {similar[0]!r}"
            )
    return given


def declare_settings(
    node: Node,
    groups: tuple[type[Checked], ...],
    on_change: Callable[[dict[str, Any]], None] = lambda _: None,
) -> dict[str, Any]:
    """Declare `groups`, and return their values in a dict that stays current.

    A PREFIX.SETTING joins it when it is given: at the start, or later if the node allows undeclared
    parameters. `on_change` sees each checked change first, and may refuse it by a `DepthError`.
    """
    declared = {spec.name: spec for spec in specs(*groups)}

    given = _meant_for(node, declared)
    own = {name: spec_of(name, *groups) for name in given}
    values = {}
    for name, spec in (declared | own).items():
        values[name] = spec.check(given[name]) if name in given else spec.default
        node.declare_parameter(name, values[name], _descriptor(spec), ignore_override=True)

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        try:
            ours = (p for p in parameters if not p.name.startswith(_ROS_OWN))
            changes = {p.name: spec_of(p.name, *groups).check(p.value) for p in ours}
            on_change({name: value for name, value in changes.items() if value != values.get(name)})
        except DepthError as error:
            return SetParametersResult(successful=False, reason=str(error))
        values.update(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return values
