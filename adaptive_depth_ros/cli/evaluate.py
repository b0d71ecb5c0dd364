"""`adaptive-depth evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptive_depth_ros.cameras import Cameras
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_faults, print_table, progress_bars
from adaptive_depth_ros.declarations import pick
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.evaluation.configurations import parse_configurations
from adaptive_depth_ros.files import new_folder
from adaptive_depth_ros.settings import (
    CameraSettings,
    OutputSettings,
    RangeSettings,
    ScoringSettings,
    Settings,
    TruthSettings,
)


@with_settings
def evaluate(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A bag, frame folder or dataset.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the report.")],
    compare: Annotated[
        list[str] | None,
        typer.Option(help="base,dssp,dorn; or settings, as in 'dorn adapt=offline'. Repeatable."),
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(
            min=0,
            help="Fail if the first configuration's AbsRel is higher, or most frames have none.",
        ),
    ] = None,
    *,
    cameras: Cameras,
    _settings: Settings,
    scoring: ScoringSettings,
    camera: CameraSettings,
    chosen: RangeSettings,
    truth: TruthSettings,
    output: OutputSettings,
) -> None:
    """Score depth on every frame, and write report.html, metrics.json and per_frame.csv."""
    configurations = {
        name: parse_configurations(compare or [], pick(Settings, values))
        for name, values in cameras.items()
    }
    with new_folder(out) as draft:
        from adaptive_depth_ros.evaluation import evaluate as evaluation
        from adaptive_depth_ros.evaluation.report import render_report, summary_rows

        draft.mkdir()
        views = {
            name: evaluation.Camera(
                configurations[name],
                pick(CameraSettings, values),
                pick(TruthSettings, values),
                pick(OutputSettings, values),
            )
            for name, values in cameras.items()
        }
        job = evaluation.Evaluation(source, views, scoring, chosen, output, (camera, truth))
        with progress_bars() as report:
            findings = evaluation.evaluate(job, draft / "per_frame.csv", report)
        metrics = findings.metrics
        (draft / "metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n")
        (draft / "report.html").write_text(
            render_report(findings), encoding="utf-8", errors="replace"
        )
    print_faults(findings.faults)
    aligned = "" if scoring.align == "none" else "scale-aligned"
    print_table((aligned, *metrics["configurations"]), summary_rows(metrics["configurations"]))
    if reason := metrics.get("no_accuracy"):
        console.print(f"There is no accuracy: {reason}")
    if metrics["truth_topic"]:
        console.print(f"The truth is {metrics['truth_topic']}")
    console.print(f"Open {out / 'report.html'}")
    if fail_above is not None and (found := _failure(metrics, fail_above)):
        raise DepthError(f"{found}, and --fail-above is {fail_above:g}")


def _failure(metrics: dict[str, Any], most: float) -> str:
    scored, chosen = metrics["frames_scored"], metrics["frames_chosen"]
    if metrics["abs_rel"] is None:
        return "there is no AbsRel"
    if 2 * scored < chosen:
        return f"only {scored} of {chosen} frames were scored"
    return "" if metrics["abs_rel"] <= most else f"AbsRel is {metrics['abs_rel']:.4f}"
