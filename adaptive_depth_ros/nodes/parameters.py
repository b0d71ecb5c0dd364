"""Settings as ROS parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from adaptive_depth_ros.declarations import Checked, Spec, check_names, specs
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

    def spec_of(name: str) -> Spec:
        check_names([setting := name.rpartition(".")[2]], *groups)
        return replace(declared[setting], name=name)

    given = node._parameter_overrides  # noqa: SLF001 - rclpy has no public list of them
    own = {name: spec_of(name) for name in given if not name.startswith(_ROS_OWN)}
    values = {}
    for name, spec in (declared | own).items():
        values[name] = spec.check(given[name].value) if name in given else spec.default
        node.declare_parameter(name, values[name], _descriptor(spec), ignore_override=True)

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        try:
            ours = (p for p in parameters if not p.name.startswith(_ROS_OWN))
            changes = {p.name: spec_of(p.name).check(p.value) for p in ours}
            on_change({name: value for name, value in changes.items() if value != values.get(name)})
        except DepthError as error:
            return SetParametersResult(successful=False, reason=str(error))
        values.update(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return values
