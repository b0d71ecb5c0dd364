"""How a setting is declared, checked and read."""

import difflib
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from adaptive_depth_ros.errors import SettingsError

Value = TypeVar("Value", str, float, int, bool)
_TRUTHS = {"true": True, "false": False}
Group = TypeVar("Group", bound="Checked")


@dataclass(frozen=True)
class Spec:
    """One setting's declaration."""

    name: str
    default: Any
    description: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    live: bool = False
    """Whether a running node accepts a new value."""

    @property
    def allowed(self) -> str:
        """The choices or the range, in words."""
        return "{:g} to {:g}".format(*self.limits) if self.limits else ", ".join(self.choices)

    def check(self, value: Any) -> Any:
        """The value in the setting's own type. A whole number serves as a real one."""
        kind = type(self.default)
        if value is False and "off" in self.choices:
            # YAML reads a bare off as false.
            value = "off"
        elif kind is str and (isinstance(value, Path) or type(value) is int):
            value = str(value)
        elif self.default == "auto" and type(value) is float:
            value = f"{value:g}"
        elif kind is float and type(value) is int:
            value = float(value)
        elif kind is int and isinstance(value, float) and math.isfinite(value) and value % 1 == 0:
            value = int(value)
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            raise SettingsError(f"{self.name} is {value!r}; it must be of type {kind.__name__}")
        outside = self.limits and not self.limits[0] <= value <= self.limits[1]
        if outside or (self.choices and value not in self.choices):
            raise SettingsError(f"{self.name} is {value!r}; allowed: {self.allowed}")
        return value

    def read(self, text: str) -> Any:
        """The checked value of what was typed."""
        if isinstance(self.default, str):
            return self.check(text)
        with suppress(ValueError):
            return self.check(_TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text))
        return self.check(text)


def setting(default: Value, description: str, **rules: Any) -> Value:
    """Declare a dataclass field as a setting; `rules` are those of `Spec`."""
    return field(default=default, metadata={"description": description, **rules})


def specs(*groups: type["Checked"]) -> list[Spec]:
    """The settings of `groups`, in order."""
    return [Spec(f.name, f.default, **f.metadata) for group in groups for f in fields(group)]


def check_names(names: Iterable[str], *groups: type["Checked"]) -> None:
    """Refuse a name that none of `groups` has, suggesting the nearest."""
    known = [spec.name for spec in specs(*groups)]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0)[0]
            raise SettingsError(f"unknown setting {name!r}; did you mean {nearest!r}?")


def spec_of(name: str, *groups: type["Checked"]) -> Spec:
    """The declaration of a SETTING or a PREFIX.SETTING, under that name."""
    check_names([own := name.rpartition(".")[2]], *groups)
    return next(replace(spec, name=name) for spec in specs(*groups) if spec.name == own)


def pick(group: type[Group], values: Mapping[str, Any]) -> Group:
    """Build `group` from those of `values` that belong to it."""
    return group(**{spec.name: values[spec.name] for spec in specs(group) if spec.name in values})


def as_path(text: str) -> Path | None:
    """A path setting; None if it is empty."""
    return Path(text).expanduser() if text else None


@dataclass(frozen=True)
class Checked:
    """A group of settings that cannot hold a bad value."""

    def __post_init__(self) -> None:
        for spec in specs(type(self)):
            object.__setattr__(self, spec.name, spec.check(getattr(self, spec.name)))
