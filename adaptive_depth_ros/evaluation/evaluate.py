"""Score several configurations on the same frames and pixels of one recording."""

import csv
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.errors import NoTruthError, RecordingError, SettingsError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import MEASURES, without_anchors
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.evaluation.recorded import RecordedDepth
from adaptive_depth_ros.evaluation.replay import REFUSED, estimate
from adaptive_depth_ros.evaluation.scoring import frame_scores
from adaptive_depth_ros.evaluation.tally import EVENTS, Tally
from adaptive_depth_ros.evaluation.truth_check import TruthCheck
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.inputs import Recording, open_recording
from adaptive_depth_ros.recordings.topics import choose_truth
from adaptive_depth_ros.settings import (
    CameraSettings,
    RangeSettings,
    ScoringSettings,
    Settings,
    TruthSettings,
)

_COLUMNS = (
    "frame",
    "stamp_ns",
    "configuration",
    "domain",
    "novel",
    "latency_ms",
    *MEASURES,
    "log_scale",
    "near_too_far",
    "motion_points",
    "motion_scale",
    "updates",
    *EVENTS,
)
_Sources = dict[str, Callable[[Frame], Depth | None]]
_LIBRARIES = {"torch": "torch", "onnxruntime": "onnxruntime", "numpy": "numpy", "opencv": "cv2"}


@dataclass(frozen=True)
class Evaluation:
    """What to evaluate, and by which rules."""

    source: Path
    configurations: dict[str, Settings]
    scoring: ScoringSettings = field(default_factory=ScoringSettings)
    camera: CameraSettings = field(default_factory=CameraSettings)
    chosen: RangeSettings = field(default_factory=RangeSettings)
    truth: TruthSettings = field(default_factory=TruthSettings)


@dataclass(frozen=True)
class Findings:
    """`metrics` is the content of metrics.json. Its top level repeats the first configuration."""

    metrics: dict[str, Any]
    tallies: list[Tally]
    faults: Counter[str]


@contextmanager
def _open(job: Evaluation) -> Iterator[tuple[Recording, str]]:
    """The recording, and the reason if it has no truth."""
    sensors = {settings.range_sensor for settings in job.configurations.values()} - {None}
    if len(sensors) > 1:
        raise SettingsError("the configurations must share one range_topic, with its settings")
    ranges, truth = next(iter(sensors), None), job.truth
    with ExitStack() as stack:
        try:
            if job.scoring.recorded:
                with open_bag(job.source) as bag:
                    topic = choose_truth(bag, truth.truth_topic, unless=job.scoring.recorded)
                truth = replace(truth, truth_topic=topic)
            opened = stack.enter_context(open_recording(job.source, job.camera, truth, ranges)), ""
        except NoTruthError as error:
            opened = (
                stack.enter_context(open_recording(job.source, job.camera, None, ranges)),
                str(error),
            )
        yield opened


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _answers(frame: Frame, sources: _Sources) -> dict[str, tuple[Depth, float]]:
    """The depth and milliseconds of every source that has an answer."""
    answers = {}
    for name, source in sources.items():
        started_s = time.perf_counter()
        if (depth := source(frame)) is not None:
            answers[name] = (depth, (time.perf_counter() - started_s) * 1e3)
    return answers


def evaluate(job: Evaluation, table: Path, report: Report) -> Findings:
    """Run every frame, writing a line of `table` for each frame and configuration."""
    faults, unmatched = Counter[str](), "the recorded topic has no depth under the image's stamp"
    with _open(job) as (recording, no_truth), ExitStack() as stack:
        estimators = {name: DepthEstimator(one) for name, one in job.configurations.items()}
        sources: _Sources = {
            name: partial(estimate, one, faults=faults, stream=recording.is_stream)
            for name, one in estimators.items()
        }
        if job.scoring.recorded:
            bag = stack.enter_context(open_bag(as_path(job.scoring.recorded_bag) or job.source))
            recorded = RecordedDepth(bag, job.scoring.recorded)
            sources[recorded.topic] = recorded.depth_for
        tallies = {name: Tally(name, is_stream=recording.is_stream) for name in sources}
        file = stack.enter_context(
            table.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        )
        writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        writer.writeheader()
        frames, total = recording.first(job.chosen, faults)
        truth_topic = recording.bag.truth_topic if recording.bag else ""
        ours, estimator = next(iter(estimators.items()))
        pictures, truth = PictureCheck(estimator), TruthCheck(truth_topic or str(job.source))
        for number, frame in enumerate(frames, start=1):
            answers = _answers(frame, sources)
            pictures.see(frame)
            truth.see(frame, answers[ours][0])
            truth_m = frame.truth_m if frame.metric or job.scoring.align != "none" else None
            if len(answers) < len(sources):
                faults[unmatched] += 1
                truth_m = None
            for depth, _ in answers.values():
                truth_m = None if truth_m is None else without_anchors(truth_m, depth.anchors)
            for name, (depth, latency_ms) in answers.items():
                scores = {} if truth_m is None else frame_scores(depth.metres, truth_m, job.scoring)
                scores |= {"latency_ms": latency_ms} if name in estimators else {}
                tallies[name].add(frame.name, depth, truth_m, scores)
                row = {"frame": frame.name, "stamp_ns": frame.stamp_ns, "configuration": name}
                row |= {"domain": depth.domain, "novel": int(depth.novel), **scores, **depth.state}
                writer.writerow({key: _as_text(cell) for key, cell in row.items()})
            report(Progress("evaluating", number, total))
    first = next(iter(tallies.values()))
    if first.domains.total() == first.domains[REFUSED]:
        reason = next(iter(faults), "no frame is in the chosen range")
        raise RecordingError(f"no frame of {job.source} gave depth: {reason}")
    truth.refuse_own_output()
    for problem in filter(None, (pictures.problem, truth.unit_hint)):
        recording.notes(problem)
    metrics = _metrics(job, tallies, estimators) | {
        "truth_topic": truth_topic or None,
        "frames_chosen": max(total or 0, first.domains.total()),
        "faults": dict(faults),
        "notes": recording.notes.said,
    }
    if metrics["abs_rel"] is None:
        unscored = "no frame has metric truth in the scored range"
        metrics["no_accuracy"] = (
            no_truth or truth.unit_hint or next(iter(dict(faults.most_common())), unscored)
        )
    return Findings(metrics, list(tallies.values()), faults)


def _metrics(
    job: Evaluation, tallies: dict[str, Tally], estimators: dict[str, DepthEstimator]
) -> dict[str, Any]:
    configurations = {name: tally.summary() for name, tally in tallies.items()}
    headline = dict(next(iter(configurations.values())))
    for name, estimator in estimators.items():
        configurations[name] |= {
            "runtime": estimator.network.name,
            "settings": asdict(estimator.settings),
        }
        if estimator.selector:
            catalogue = estimator.catalogue
            configurations[name] |= {
                "model": catalogue.base.digest,
                "bank": catalogue.contents.digest,
            }
    groups = (job.scoring, job.camera, job.chosen, job.truth)
    return headline | {
        "input": job.source.resolve().name,
        "alignment": job.scoring.align,
        "configurations": configurations,
        "settings": {name: value for group in groups for name, value in asdict(group).items()},
        "versions": {"adaptive_depth_ros": version("adaptive_depth_ros")}
        | {k: str(sys.modules[m].__version__) for k, m in _LIBRARIES.items() if sys.modules.get(m)},
    }
