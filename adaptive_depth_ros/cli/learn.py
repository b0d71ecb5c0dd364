"""`adaptive-depth learn`."""

from pathlib import Path
from typing import Annotated

import typer

from adaptive_depth_ros.cameras import Cameras
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_faults, print_table, progress_bars
from adaptive_depth_ros.settings import (
    CameraSettings,
    LearnSettings,
    ModelSettings,
    RangeSettings,
    TruthSettings,
)


@with_settings
def learn(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Bags with odometry or a depth sensor, frame folders or datasets.",
        ),
    ],
    name: Annotated[
        str,
        typer.Option(
            help="The domain's name. An existing one is replaced, and its old version kept."
        ),
    ],
    *,
    cameras: Cameras,
    settings: LearnSettings,
    model: ModelSettings,
    camera: CameraSettings,
    chosen: RangeSettings,
    truth: TruthSettings,
) -> None:
    """Learn a new place, and add it to the bank if it beats what is in use."""
    from adaptive_depth_ros.learning.learn import learn_domain
    from adaptive_depth_ros.learning.training_set import Request

    with progress_bars() as report:
        outcome = learn_domain(
            Request(inputs, name, settings, model, camera, chosen, truth, cameras), report
        )
    print_faults(outcome.faults)
    rows = (
        (measure, outcome.before[measure], outcome.after[measure])
        for measure in ("abs_rel", "rmse", "delta1")
    )
    print_table(("on frames not trained on", "before", "after"), rows)
    console.print(outcome.summary)
