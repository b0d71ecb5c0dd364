"""An evaluation as one self-contained page."""

import base64
import io
import json
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_depth_ros.evaluation.evaluate import Findings
from adaptive_depth_ros.evaluation.examples import draw_example, draw_scan
from adaptive_depth_ros.evaluation.scoring import BANDS
from adaptive_depth_ros.evaluation.tally import EVENTS, Tally

ROWS = {
    "abs_rel": ("AbsRel", "{:.4f}"),
    "sq_rel": ("SqRel", "{:.3f}"),
    "rmse": ("RMSE (m)", "{:.3f}"),
    "rmse_log": ("RMSE log", "{:.3f}"),
    "si_log": ("SILog", "{:.2f}"),
    "delta1": ("Within 1.25", "{:.1%}"),
    "delta2": ("Within 1.25²", "{:.1%}"),
    "delta3": ("Within 1.25³", "{:.1%}"),
    "near_too_far": ("Near points reported too far", "{:.1%}"),
    "scan_missed": ("Scan: obstacles missed", "{:.1%}"),
    "scan_unknown": ("Scan: obstacles unknown", "{:.1%}"),
    "scan_false": ("Scan: false marks", "{:.1%}"),
    "scale_jitter": ("Scale jitter", "{:.1%}"),
    "depth_change": ("Change of median depth", "{:.1%}"),
    "motion_anchored": ("Frames anchored by motion", "{:.0%}"),
    "motion_points": ("Triangulated points a frame", "{:.0f}"),
    "motion_scale": ("Scale that they imply", "{:.2f}"),
    "latency_p50_ms": ("Latency p50 (ms)", "{:.1f}"),
    "latency_p95_ms": ("Latency p95 (ms)", "{:.1f}"),
    "novel": ("Novel frames", "{:.0%}"),
    "covered": ("Frames with a covered lens", "{:.0%}"),
    "domain_switches": ("Domain switches", "{}"),
    "updates": ("Updates", "{}"),
    "rollbacks": ("Rollbacks", "{}"),
    "frames": ("Frames", "{}"),
    "frames_scored": ("Frames scored", "{}"),
}


def summary_rows(summaries: dict[str, Any]) -> list[list[str]]:
    """A row for each figure that any of the summaries has, with its label first."""
    columns = summaries.values()
    return [
        [label, *("" if one.get(key) is None else form.format(one[key]) for one in columns)]
        for key, (label, form) in ROWS.items()
        if any(one.get(key) is not None for one in columns)
    ]


def _drawn(figure: Figure, kind: str = "svg") -> str:
    figure.savefig(data := io.BytesIO(), format=kind)
    media = "svg+xml" if kind == "svg" else kind
    return f"data:image/{media};base64,{base64.b64encode(data.getvalue()).decode()}"


def _legend(axes: Axes, tallies: list[Tally]) -> None:
    axes.legend(axes.lines, [tally.name for tally in tallies], frameon=False)
    axes.set_ylim(bottom=0)


def _timeline(tallies: list[Tally], *, scored: bool) -> str:
    lanes: dict[str, tuple[int, list[float]]] = {}
    for colour, tally in enumerate(tallies):
        for moment in tally.moments:
            for what in (moment.domain, *(key for key in EVENTS if key in moment.events)):
                lanes.setdefault(f"{tally.name}: {what}", (colour, []))[1].append(moment.at)
    moved = any(np.isfinite(m.motion_scale) for tally in tallies for m in tally.moments)
    curves = [("abs_rel", "AbsRel")] * scored + [("motion_scale", "scale from motion")] * moved
    heights = [2.2] * len(curves) + [0.22 * len(lanes) + 0.2]
    figure = Figure((10, sum(heights) + 0.7), layout="constrained")
    plots = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for lane, (colour, numbers) in enumerate(lanes.values()):
        plots[-1].plot(numbers, [lane] * len(numbers), "|", color=f"C{colour}", markeredgewidth=2)
    plots[-1].set_yticks(range(len(lanes)), list(lanes))
    plots[-1].set(
        xlabel="seconds" if tallies[0].has_clock else "frame", ylim=(len(lanes) - 0.5, -0.5)
    )
    for axes, (key, label) in zip(plots, curves, strict=False):
        for tally in tallies:
            points = [(m.at, getattr(m, key)) for m in tally.moments]
            axes.plot(*np.reshape(points, (-1, 2)).T, ".-", linewidth=1, markersize=2)
        axes.set_ylabel(label)
        _legend(axes, tallies)
    return _drawn(figure)


def _by_distance(findings: Findings) -> str:
    axes = (figure := Figure((5, 3), layout="constrained")).subplots()
    for one in findings.metrics["configurations"].values():
        axes.plot(BANDS, [one.get(f"abs_rel_{band}m", np.nan) for band in BANDS], "o-")
    axes.set(xlabel="true distance (m)", ylabel="AbsRel")
    _legend(axes, findings.tallies)
    return _drawn(figure)


def _latency(tallies: list[Tally]) -> str:
    axes = (figure := Figure((5, 3), layout="constrained")).subplots()
    for tally in (timed := [tally for tally in tallies if tally.latencies_ms]):
        axes.ecdf(list(tally.latencies_ms), list(tally.latencies_ms.values()))
    axes.set(xlabel="milliseconds", ylabel="share of frames")
    _legend(axes, timed)
    return _drawn(figure)


def render_report(findings: Findings) -> str:
    """The page. Names are escaped in the text, and drawn as outlines in the plots."""
    metrics, tallies = findings.metrics, findings.tallies
    scored = metrics["abs_rel"] is not None
    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with mpl.rc_context(style):  # type: ignore[arg-type]
        plots = {
            "timeline": _timeline(tallies, scored=scored),
            "by_distance": _by_distance(findings) if scored else None,
            "latency": _latency(tallies),
        }
        examples = {
            one.name: [(example, _drawn(draw_example(example), "jpeg")) for example in one.examples]
            for one in tallies
        }
        scans = {
            one.name: (worst[1], _drawn(draw_scan(worst[2])))
            for one in tallies
            if (worst := one.worst_scan)
        }
    summaries = metrics["configurations"]
    cameras = {
        f"{label}, {name}": summary
        for label, one in summaries.items()
        for name, summary in one.get("cameras", {}).items()
    }
    tables = {"Summary": summaries, "By camera": cameras}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html").render(
        metrics=metrics,
        tables={title: (list(one), summary_rows(one)) for title, one in tables.items() if one},
        examples=examples,
        scans=scans,
        everything=json.dumps(metrics, indent=2, ensure_ascii=False),
        **plots,
    )
