"""Settings as command-line flags."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptive_depth_ros.cameras import camera_values
from adaptive_depth_ros.declarations import Checked, Spec, pick, spec_of, specs
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.settings import RigSettings

_CAMERA_FLAG = re.compile(r"--(\w+)\.([\w-]+)(=.*)?", re.DOTALL)
_OWN = "own"


def _expanded(value: Any) -> Any:
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return value.expanduser() if isinstance(value, Path) else value


def _flag(spec: Spec) -> inspect.Parameter:
    metavar = "|".join(spec.choices) or None
    option = typer.Option(help=spec.description, metavar=metavar, show_default=bool(spec.default))
    kind = Annotated[type(spec.default), option]  # type: ignore[valid-type]
    return inspect.Parameter(
        spec.name, inspect.Parameter.KEYWORD_ONLY, default=spec.default, annotation=kind
    )


def gather_camera_flags(words: list[str]) -> list[str]:
    """Rewrite each `--NAME.SETTING VALUE`, since flags with any name cannot be declared."""
    gathered, rest = list[str](), iter(words)
    for word in rest:
        if word == "--":
            return [*gathered, word, *rest]
        if match := _CAMERA_FLAG.fullmatch(word):
            value = match[3][1:] if match[3] else next(rest, None)
            if value is None:
                raise SettingsError(f"{word} needs a value")
            word = f"--{_OWN}={match[1]}.{match[2].replace('-', '_')}={value}"  # noqa: PLW2901
        gathered.append(word)
    return gathered


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter that is a settings group by that group's flags, and expand `~`.

    A parameter named `cameras` brings --cameras, and gets every flag's value for each camera.
    """
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if type(parameter.annotation) is type and issubclass(parameter.annotation, Checked)
    }
    own = [one for name, one in parameters.items() if name not in (*groups, "cameras")]
    flags = [*map(_flag, specs(*groups.values()))]
    if has_rig := "cameras" in parameters:
        hidden = Annotated[list[str] | None, typer.Option(hidden=True)]
        flags += map(_flag, specs(RigSettings))
        flags.append(flags[-1].replace(name=_OWN, default=None, annotation=hidden))

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        plain = {parameter.name: _expanded(values[parameter.name]) for parameter in own}
        if has_rig:
            for name, _, text in (one.partition("=") for one in values.pop(_OWN) or ()):
                values[name] = spec_of(name, *groups.values()).read(text)
            plain["cameras"] = camera_values(values)
        command(**plain, **{name: pick(group, values) for name, group in groups.items()})

    signature = inspect.Signature([*own, *flags])
    wrapper.__signature__ = signature  # type: ignore[attr-defined]
    wrapper.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return wrapper
