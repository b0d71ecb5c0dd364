"""The configurations that one evaluation compares."""

import shlex
from dataclasses import asdict

from adaptive_depth_ros.declarations import check_names, pick, spec_of
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.settings import Settings

NAMED = {
    "base": {"method": "dssp", "domain": "base", "range_topic": ""},
    "dssp": {"method": "dssp", "range_topic": ""},
    "dorn": {"method": "dorn"},
}


def _changes(word: str) -> dict[str, object]:
    name, equals, text = word.partition("=")
    if not equals:
        if word not in NAMED:
            raise SettingsError(f"cannot compare {word!r}; give {', '.join(NAMED)} or NAME=VALUE")
        return dict(NAMED[word])
    check_names([name := name.replace("-", "_")], Settings)
    return {name: spec_of(name, Settings).read(text)}


def parse_configurations(texts: list[str], settings: Settings) -> dict[str, Settings]:
    """Each text is a configuration such as "dorn adapt=offline", or a list such as "base,dssp"."""
    labels = [
        label.strip() for text in texts for label in ([text] if "=" in text else text.split(","))
    ]
    configurations = {}
    for label in filter(None, labels):
        try:
            changes = {k: v for word in shlex.split(label) for k, v in _changes(word).items()}
        except ValueError as error:
            raise SettingsError(f"cannot compare {label!r}: {error}") from error
        configurations[label] = pick(Settings, asdict(settings) | changes)
    return configurations or {settings.method: settings}
