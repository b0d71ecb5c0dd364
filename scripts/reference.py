"""Write config/depth.yaml and docs/settings.md from the settings' declarations."""

import json
from pathlib import Path

from adaptive_depth_ros import settings
from adaptive_depth_ros.declarations import Checked, Spec, specs
from adaptive_depth_ros.settings import NODE_SETTINGS

ROOT = Path(__file__).parents[1]
_CONFIG_HEAD = """\
# Every parameter at its default. Copy this file, keep what you change, and pass it as config:=FILE.
# Launch arguments of the same names override it.
"""
_PAGE_HEAD = """\
# Settings

A setting has one name everywhere: `max_frames` is `--max-frames` on the command line, a parameter
or `max_frames:=` in ROS, and a field of its group in Python. A value out of range is an
error, and so is an unknown name that is not [robot-wide](ros.md#in-a-robots-launch).
A running depth node accepts new values for the settings marked *live*.

`make reference` writes this page and [config/depth.yaml](../config/depth.yaml) from
[settings.py](../adaptive_depth_ros/settings.py).
"""
_USED_BY: dict[type[Checked], str] = {
    settings.EncoderSettings: "everything that runs the network",
    settings.ModelSettings: "both nodes, `run`, `evaluate`, `learn`, `domains`, `export`, "
    "`DepthEstimator`",
    settings.Settings: "the depth node, `run`, `evaluate`, `DepthEstimator`",
    settings.CameraSettings: "both nodes, `run`, `evaluate`, `learn`, `inspect`, `export`",
    settings.RangeSettings: "the trainer node, `run`, `evaluate`, `learn`",
    settings.TruthSettings: "the trainer node, `evaluate`, `learn`, `inspect`",
    settings.ScoringSettings: "`evaluate`",
    settings.LearnSettings: "the trainer node, `learn`",
    settings.PretrainSettings: "`pretrain`",
    settings.RigSettings: "both nodes, `run`, `evaluate`, `learn`",
    settings.NodeSettings: "the depth node",
    settings.OutputSettings: "the depth node, `run`, `evaluate`",
    settings.RequestSettings: "the trainer node",
    settings.PlayerSettings: "the player node",
}


def config_text() -> str:
    """The parameter file. The launch file reads its arguments' descriptions from the comments."""
    lines = []
    for node, groups in NODE_SETTINGS.items():
        lines += ["", f"/**/{node}:", "  ros__parameters:"]
        for spec in specs(*groups):
            allowed = f" Allowed: {spec.allowed}." if spec.allowed else ""
            lines += [
                f"    # {spec.description}{allowed}",
                f"    {spec.name}: {json.dumps(spec.default)}",
            ]
    return _CONFIG_HEAD + "\n".join(lines) + "\n"


def _row(spec: Spec) -> str:
    default = f"`{json.dumps(spec.default).strip(chr(34))}`" if spec.default != "" else ""
    name = f"`{spec.name}`" + " *live*" * spec.live
    return f"| {name} | {default} | {spec.allowed} | {spec.description} |"


def page_text() -> str:
    """The reference page."""
    lines = []
    for group, users in _USED_BY.items():
        own = [spec for spec in specs(group) if spec.name in group.__annotations__]
        lines += ["", f"## {str(group.__doc__).rstrip('.')}", "", f"For {users}.", ""]
        lines += ["| Setting | Default | Allowed | Meaning |", "|---|---|---|---|", *map(_row, own)]
    return _PAGE_HEAD + "\n".join(lines) + "\n"


if __name__ == "__main__":
    (ROOT / "config/depth.yaml").write_text(config_text())
    (ROOT / "docs/settings.md").write_text(page_text())
