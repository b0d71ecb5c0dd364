"""Learn a list of domains in turn, and score every domain after every stage."""

import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import yaml
from matplotlib.figure import Figure

from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.evaluation.metrics import Scores, average, score
from adaptive_depth_ros.evaluation.replay import replay
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings
from benchmarks.data import DataFolder
from benchmarks.learners import Learner, Place, Prompted

LISTS = Path(__file__).with_name("sequences")
_MOST_TEST_FRAMES = 1000


def read_list(path: Path, data: Path) -> list[Place]:
    """A YAML list of `name`, `learn` and `test`, whose paths start at `data`."""
    try:
        return [
            Place(str(entry["name"]), data / str(entry["learn"]), data / str(entry["test"]))
            for entry in yaml.safe_load(path.read_bytes())
        ]
    except (yaml.YAMLError, TypeError, KeyError) as error:
        raise typer.BadParameter(f"{path} must list name, learn and test ({error!r})") from error


@dataclass
class History:
    """`stages[i][name]` holds the errors on a domain after stage i, once it has been learned."""

    stages: list[dict[str, Scores]] = field(default_factory=list)
    selected: dict[str, Counter[str]] = field(default_factory=dict)
    """The domains that each test set got after the last stage."""
    seconds: float = 0.0

    def average(self, measure: str) -> float:
        """The DSSP paper's Average: the mean over the domains after the last stage."""
        return float(np.mean([scores[measure] for scores in self.stages[-1].values()]))

    def forgetting(self, measure: str) -> tuple[float, float]:
        """Its Forgetting: what the first domain has lost since; and that as a share."""
        first, last = (next(iter(self.stages[n].values()))[measure] for n in (0, -1))
        return last - first, last / first - 1


def score_place(learner: Learner, place: Place) -> tuple[Scores, Counter[str]]:
    """The errors on its test frames, and the domains that they got."""
    estimator, scores, domains = learner.estimator_for(place), [], Counter[str]()
    with open_recording(place.test, CameraSettings(), TruthSettings()) as recording:
        frames, _ = recording.spread(RangeSettings(max_frames=_MOST_TEST_FRAMES), Counter())
        for frame, depth in replay(estimator, frames, Counter(), stream=recording.is_stream):
            domains[depth.domain] += 1
            scores += [] if frame.truth_m is None else [score(depth.metres, frame.truth_m)]
    return average(scores), domains


def run_sequence(learner: Learner, places: list[Place]) -> History:
    """Each stage learns one place. A learner that waits for the last is scored only then."""
    history = History()
    for count, place in enumerate(places, start=1):
        if (seconds := learner.learn(place)) is not None:
            results = {seen.name: score_place(learner, seen) for seen in places[:count]}
            history.stages.append({name: scores for name, (scores, _) in results.items()})
            history.selected = {name: domains for name, (_, domains) in results.items()}
            history.seconds += seconds
    return history


def print_history(history: History) -> None:
    """The stage-by-domain table, the paper's two figures, and the confusion matrix."""
    names = list(history.stages[-1])
    rows = (
        (name, *(f"{s[n]['rmse']:.3f}, {s[n]['abs_rel']:.3f}" if n in s else "" for n in names))
        for name, s in zip(names, history.stages, strict=True)
    )
    print_table(("RMSE, AbsRel after", *names), rows)
    for measure in ("rmse", "abs_rel"):
        lost, share = history.forgetting(measure)
        console.print(
            f"{measure}: Average {history.average(measure):.4f}, "
            f"Forgetting {lost:.4f} ({share:.1%})"
        )
    chosen = list(dict.fromkeys([*names, *sum(history.selected.values(), Counter[str]())]))
    counts = ((name, *(row[c] for c in chosen)) for name, row in history.selected.items())
    print_table(("frames of \\ selected", *chosen), counts)


def plot_history(history: History, path: Path) -> None:
    """Each domain's AbsRel over the stages."""
    figure, names = Figure(figsize=(6, 3.5), layout="constrained"), list(history.stages[-1])
    axes = figure.subplots()
    for name in names:
        errors = [stage.get(name, {}).get("abs_rel", np.nan) for stage in history.stages]
        axes.plot(names, errors, marker="o", label=name)
    axes.set(xlabel="after learning", ylabel="AbsRel", ylim=(0, None))
    axes.legend()
    figure.savefig(path)


@with_settings
def main(
    listing: Annotated[Path, typer.Argument(help="A list like those in benchmarks/sequences.")],
    data: DataFolder,
    plot: Path = Path("sequence.png"),
    preset: str = "quick",
    model: str = "",
) -> None:
    """Print the tables and draw the plot. Nothing is left in any bank."""
    with tempfile.TemporaryDirectory() as bank:
        learner = Prompted(Path(bank), PRESETS[preset], model)
        history = run_sequence(learner, read_list(listing, data))
    print_history(history)
    plot_history(history, plot)


if __name__ == "__main__":
    typer.run(main)
