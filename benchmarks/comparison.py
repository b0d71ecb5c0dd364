"""Our method beside the DSSP paper's baselines, and its ablations, on the three bags."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.learning.domain_fit import PRESETS, LearnRecipe
from benchmarks.baselines import Ewc, FineTuning, Joint, Replay
from benchmarks.data import DataFolder
from benchmarks.learners import Learner, Place, Prompted, lengthened
from benchmarks.sequence import LISTS, History, print_history, read_list, run_sequence

app = typer.Typer(help=__doc__)
_TRIAL_STEPS = (2, 8)


def _run(make: Callable[[Path], Learner], places: list[Place]) -> History:
    with tempfile.TemporaryDirectory() as bank:
        return run_sequence(make(Path(bank)), places)


def _print(histories: dict[str, History]) -> None:
    names, rows = list(next(iter(histories.values())).stages[-1]), []
    for label, history in histories.items():
        lost = "{:.3f} m, {:+.1%}".format(*history.forgetting("rmse"))
        rows.append(
            (
                label,
                f"{history.seconds:.0f}",
                *(history.stages[-1][name]["abs_rel"] for name in names),
                history.average("abs_rel"),
                history.average("rmse"),
                lost if len(history.stages) > 1 else "",
            )
        )
    print_table(("", "seconds", *names, "mean AbsRel", "Average (m)", "Forgetting"), rows)


def _with_plan(recipe: LearnRecipe, **changes: Any) -> LearnRecipe:
    return replace(recipe, plan=replace(recipe.plan, **changes))


def paper_within(seconds: float, places: list[Place]) -> History:
    """The paper preset with as many steps as fit. Two trials tell their cost from the start's."""

    def run(steps: int) -> History:
        recipe = _with_plan(PRESETS["paper"], prompt_steps=steps)
        return _run(partial(Prompted, recipe=recipe), places)

    line = statistics.linear_regression([run(n).seconds for n in _TRIAL_STEPS], _TRIAL_STEPS)
    return run(round(line.intercept + line.slope * seconds))


@app.command()
def methods(data: DataFolder) -> None:
    """Every method for the same time."""
    places, quick = read_list(LISTS / "bags.yaml", data), PRESETS["quick"]
    ours = _run(partial(Prompted, recipe=quick), places)
    print_history(ours)
    paper = paper_within(ours.seconds, places)
    others: dict[str, Callable[[Path], Learner]] = {
        "fine-tuning": partial(FineTuning, recipe=quick),
        "EWC": partial(Ewc, recipe=quick),
        "replay, a head per domain": partial(Replay, recipe=quick),
        "joint training": partial(Joint, recipe=quick, count=len(places)),
    }
    baselines = {label: _run(make, places) for label, make in others.items()}
    _print({"ours": ours, "paper preset": paper} | baselines)


@app.command()
def ablations(
    data: DataFolder,
    share: Annotated[float, typer.Option(help="Of the default preset's steps.")] = 1.0,
) -> None:
    """Table 4's rows, two more prompt lengths, and the places in the opposite order."""
    places, quick = read_list(LISTS / "bags.yaml", data), PRESETS["quick"]
    full = replace(quick, plan=lengthened(quick.plan, share))
    recipes = {
        "everything": full,
        "shared prompt held": replace(full, still_prompt="shared"),
        "specific prompt held": replace(full, still_prompt="specific"),
        "no adapter": _with_plan(full, adapter_rate=0),
        "no orthogonality": replace(full, beta=0),
        "no alignment": replace(full, gamma=0),
        "neither loss": replace(full, beta=0, gamma=0),
        "8 prompt tokens": replace(full, prompt_length=4),
        "100 prompt tokens": replace(full, prompt_length=50),
    }
    histories = {k: _run(partial(Prompted, recipe=one), places) for k, one in recipes.items()}
    _print(histories | {"opposite order": _run(partial(Prompted, recipe=full), places[::-1])})


if __name__ == "__main__":
    app()
