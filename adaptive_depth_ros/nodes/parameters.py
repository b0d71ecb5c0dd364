"""Settings as ROS parameters."""

from collections.abc import Callable, Iterable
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


class Parameters:
    """Declares `groups`, and any PREFIX.SETTING that is given at the start. `values` stays current.

    `on_change` sees each checked change first, and refuses it by raising a `DepthError`.
    """

    def __init__(
        self,
        node: Node,
        groups: tuple[type[Checked], ...],
        on_change: Callable[[dict[str, Any]], None] = lambda _: None,
    ) -> None:
        self._node, self._on_change, self.values = node, on_change, dict[str, Any]()
        given = node._parameter_overrides  # noqa: SLF001 - rclpy has no public list of them
        own = {name: name.rpartition(".")[2] for name in given if not name.startswith(_ROS_OWN)}
        check_names(own.values(), *groups)
        self._specs = {spec.name: spec for spec in specs(*groups)}
        self._specs |= {name: replace(self._specs[key], name=name) for name, key in own.items()}
        for name, spec in self._specs.items():
            self.values[name] = spec.check(given[name].value) if name in given else spec.default
            node.declare_parameter(name, self.values[name], _descriptor(spec), ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def offer(self, prefix: str, settings: Iterable[str]) -> None:
        """Declare each PREFIX.SETTING without a value. It joins `values` once it is set."""
        for setting in settings:
            if (name := f"{prefix}.{setting}") not in self._specs:
                self._node.declare_parameter(name, None, _descriptor(self._specs[setting]))
                self._specs[name] = replace(self._specs[setting], name=name)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            own = (p for p in parameters if p.name in self._specs)
            changes = {p.name: self._specs[p.name].check(p.value) for p in own}
            self._on_change({k: v for k, v in changes.items() if v != self.values.get(k)})
        except DepthError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.values.update(changes)
        return SetParametersResult(successful=True)
