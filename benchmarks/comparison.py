"""Our method beside the DSSP paper's and its baselines, on ten places in a row."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.learning.domain_fit import PRESETS, LearnRecipe
from benchmarks.baselines import FineTuning, Joint, Replay
from benchmarks.data import DataFolder
from benchmarks.learners import Learner, Place, Prompted, lengthened
from benchmarks.places import ten_places
from benchmarks.sequence import score_place

METHODS = ("ours", "joint", "replay", "fine-tuning", "prompts", "paper")
_MODEL = "rendered"
_VIEWS_THROUGH_ENCODER = 180
"""So many take a CPU about as long as all of `quick`."""
_Run = dict[str, Any]


def _learner(method: str, bank: Path, share: float, seed: int, count: int) -> Learner:
    recipe = replace(PRESETS["paper" if method == "paper" else "quick"], seed=seed)

    def planned(**changes: Any) -> LearnRecipe:
        return replace(recipe, plan=replace(recipe.plan, **changes))

    steps = round(share * _VIEWS_THROUGH_ENCODER / recipe.plan.batch)
    if method == "paper":
        return Prompted(bank, planned(prompt_steps=steps), _MODEL)
    if method == "prompts":
        return Prompted(bank, planned(prompt_steps=steps, cached_steps=0, decoder_rate=0), _MODEL)
    recipe = replace(recipe, plan=lengthened(recipe.plan, share))
    if method == "joint":
        return Joint(bank, recipe, _MODEL, count)
    if method == "ours":
        return Prompted(bank, recipe, _MODEL)
    return (Replay if method == "replay" else FineTuning)(bank, recipe, _MODEL)


def _run(learner: Learner, places: Sequence[Place]) -> _Run:
    """Each place's AbsRel when it was learned and after the last, and its frames' domains then."""
    run: _Run = {"seconds": 0.0, "first": {}, "last": {}, "selected": {}}
    for place in places:
        seconds = learner.learn(place)
        run["seconds"] += seconds or 0
        if seconds and place is not places[-1]:
            run["first"][place.name] = score_place(learner, place)[0]["abs_rel"]
    for place in places:
        scores, run["selected"][place.name] = score_place(learner, place)
        run["last"][place.name] = scores["abs_rel"]
    return run


def _spread(values: Sequence[float], form: str) -> str:
    """The mean and the standard deviation."""
    if len(values) < 2:
        return "".join(format(value, form) for value in values)
    return f"{statistics.fmean(values):{form}} ± {statistics.stdev(values):{form.lstrip('+')}}"


def _mean(run: _Run) -> float:
    return statistics.fmean(run["last"].values())


def _usual_gap(run: _Run, ours: _Run) -> float:
    """In the median place. One hard place can decide the mean."""
    return statistics.median(error / ours["last"][name] - 1 for name, error in run["last"].items())


def _row(runs: dict[int, _Run], ours: dict[int, _Run]) -> tuple[str, ...]:
    lost = [
        [r["last"][k] / v - 1 for k, v in r["first"].items()] for r in runs.values() if r["first"]
    ]
    counts = [
        r["selected"] for r in runs.values() if not any("own" in c for c in r["selected"].values())
    ]
    right = [
        sum(c.get(name, 0) for name, c in one.items()) / sum(sum(c.values()) for c in one.values())
        for one in counts
    ]
    return (
        f"{statistics.fmean(run['seconds'] for run in runs.values()):.0f}",
        _spread([*map(_mean, runs.values())], ".4f"),
        _spread([_mean(run) / _mean(ours[s]) - 1 for s, run in runs.items() if s in ours], "+.1%"),
        _spread([_usual_gap(run, ours[s]) for s, run in runs.items() if s in ours], "+.1%"),
        _spread([*map(statistics.fmean, lost)], "+.1%"),
        _spread([*map(max, lost)], "+.1%"),
        _spread(right, ".1%"),
    )


def _print(results: dict[str, dict[int, _Run]], places: Sequence[Place]) -> None:
    headings = (
        "seconds",
        "mean AbsRel",
        "against ours",
        "in the median place",
        "forgetting",
        "its worst place",
        "selected",
    )
    rows = ((k, len(runs), *_row(runs, results.get("ours", {}))) for k, runs in results.items())
    print_table(("", "seeds", *headings), rows)
    cells = (
        (
            name,
            *(
                _spread([r["last"][name] for r in runs.values()], ".3f")
                for runs in results.values()
            ),
        )
        for name, _, _ in places
    )
    print_table(("AbsRel", *results), cells)


def main(
    data: DataFolder,
    out: Annotated[Path, typer.Option(help="Keeps the places and each run. Repeat to resume.")],
    method: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(METHODS)}.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Default: 0, 1 and 2.")] = None,
    share: Annotated[float, typer.Option(help="Of the default preset's time.")] = 1.0,
) -> None:
    """Run what `out` lacks, and print all that it holds."""
    if unknown := set(method or ()) - set(METHODS):
        raise typer.BadParameter(f"no method {min(unknown)!r}")
    places = ten_places(data, out / "places")
    for number in seed or range(3):
        for name in method or METHODS:
            if not (path := out / f"{name} {share:g} {number}.json").exists():
                with tempfile.TemporaryDirectory() as bank:
                    run = _run(_learner(name, Path(bank), share, number, len(places)), places)
                write_atomically(path, json.dumps(run).encode())
    results = {
        name: {
            int(path.stem.rpartition(" ")[2]): json.loads(path.read_bytes())
            for path in sorted(out.glob(f"{name} {share:g} *.json"))
        }
        for name in METHODS
    }
    _print({name: runs for name, runs in results.items() if runs}, places)


if __name__ == "__main__":
    typer.run(main)
