"""Score several configurations on the same frames and pixels of one recording."""

import csv
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from adaptive_depth_ros.declarations import Checked, as_path
from adaptive_depth_ros.errors import NoTruthError, RecordingError, SettingsError
from adaptive_depth_ros.estimator import DepthEstimator, rig_estimators
from adaptive_depth_ros.evaluation.metrics import MEASURES, without_anchors
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.evaluation.recorded import RecordedDepth
from adaptive_depth_ros.evaluation.replay import REFUSED, estimate
from adaptive_depth_ros.evaluation.scan_scores import ScanJudge, shares
from adaptive_depth_ros.evaluation.scoring import frame_scores
from adaptive_depth_ros.evaluation.tally import EVENTS, Entry, Tally
from adaptive_depth_ros.evaluation.truth_check import TruthCheck
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.inputs import Recording, open_recording
from adaptive_depth_ros.recordings.rig import check_rig, in_turn
from adaptive_depth_ros.recordings.topics import choose_truth
from adaptive_depth_ros.settings import (
    CameraSettings,
    OutputSettings,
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
    "seconds",
    "camera",
    "covered",
    "scan_missed",
    "scan_unknown",
    "scan_false",
)
_Sources = dict[str, Callable[[Frame], Depth | None]]
_LIBRARIES = {"torch": "torch", "onnxruntime": "onnxruntime", "numpy": "numpy", "opencv": "cv2"}


class Camera(NamedTuple):
    """One camera's part of an evaluation."""

    configurations: dict[str, Settings]
    source: CameraSettings
    truth: TruthSettings
    output: OutputSettings


@dataclass(frozen=True)
class Evaluation:
    """What to evaluate, and by which rules."""

    source: Path
    cameras: dict[str, Camera]
    """By name. An only camera's is empty."""
    scoring: ScoringSettings
    chosen: RangeSettings
    output: OutputSettings
    """The rig's."""
    common: tuple[Checked, ...]
    """What the cameras' own settings started from, for the record."""


@dataclass(frozen=True)
class Findings:
    """`metrics` is the content of metrics.json. Its top level repeats the first configuration."""

    metrics: dict[str, Any]
    tallies: list[Tally]
    faults: Counter[str]


@contextmanager
def _open(job: Evaluation, camera: Camera) -> Iterator[tuple[Recording, str]]:
    """The recording, and the reason if it has no truth."""
    sensors = {settings.range_sensor for settings in camera.configurations.values()} - {None}
    if len(sensors) > 1:
        raise SettingsError("the configurations must share one range_topic, with its settings")
    ranges, truth = next(iter(sensors), None), camera.truth
    with ExitStack() as stack:
        try:
            if job.scoring.recorded:
                with open_bag(job.source) as bag:
                    topic = choose_truth(bag, truth.truth_topic, unless=job.scoring.recorded)
                truth = replace(truth, truth_topic=topic)
            opened = (
                stack.enter_context(open_recording(job.source, camera.source, truth, ranges)),
                "",
            )
        except NoTruthError as error:
            opened = (
                stack.enter_context(open_recording(job.source, camera.source, None, ranges)),
                str(error),
            )
        yield opened


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


class _Trial:
    """One camera's frames, under every configuration."""

    def __init__(
        self,
        job: Evaluation,
        name: str,
        recording: Recording,
        estimators: dict[str, DepthEstimator],
        faults: Counter[str],
    ) -> None:
        self._job, self._name, self.recording, self._faults = job, name, recording, faults
        self.estimators, stream = estimators, recording.is_stream
        self.sources: _Sources = {
            label: partial(estimate, one, faults=faults, stream=stream, floor=True)
            for label, one in estimators.items()
        }
        self.truth_topic = recording.bag.truth_topic if recording.bag else ""
        self.pictures = PictureCheck(next(iter(estimators.values())))
        self.truth = TruthCheck(self.truth_topic or str(job.source))

    def _answers(self, frame: Frame) -> dict[str, tuple[Depth, float]]:
        """The depth and milliseconds of every source that has an answer."""
        answers = {}
        for label, source in self.sources.items():
            started_s = time.perf_counter()
            if (depth := source(frame)) is not None:
                answers[label] = (depth, (time.perf_counter() - started_s) * 1e3)
        return answers

    def __call__(self, frame: Frame, judges: dict[str, ScanJudge]) -> Iterator[tuple[str, Entry]]:
        """Each configuration's result."""
        answers, rules = self._answers(frame), self._job.scoring
        self.pictures.see(frame)
        self.truth.see(frame, next(iter(answers.values()))[0])
        truth_m = frame.truth_m if frame.metric or rules.align != "none" else None
        if len(answers) < len(self.sources):
            self._faults["the recorded topic has no depth under the image's stamp"] += 1
            truth_m = None
        for depth, _ in answers.values():
            truth_m = None if truth_m is None else without_anchors(truth_m, depth.anchors)
        output = self._job.cameras[self._name].output
        places, seconds = self.recording.places(frame, output), self.recording.seconds(frame)
        for label, (depth, latency_ms) in answers.items():
            scores = {} if truth_m is None else frame_scores(depth.metres, truth_m, rules)
            entry = Entry(frame.name, depth, truth_m, scores, seconds, self._name)
            if label in judges:
                scores["latency_ms"] = latency_ms
                own, merged = judges[label](self._name, frame, depth, places, output)
                entry = entry._replace(judged=own, merged=merged)
            yield label, entry


def _row(frame: Frame, label: str, entry: Entry) -> dict[str, object]:
    row = {"frame": frame.name, "stamp_ns": frame.stamp_ns, "configuration": label}
    row |= {"seconds": entry.seconds, "camera": entry.camera, "domain": entry.depth.domain}
    row |= {"novel": int(entry.depth.novel), **entry.scores, **entry.depth.state}
    row |= shares(entry.judged.counts) if entry.judged else {}
    return {key: _as_text(cell) for key, cell in row.items()}


def _open_trials(
    job: Evaluation, stack: ExitStack, faults: Counter[str]
) -> tuple[dict[str, _Trial], str]:
    """Each camera's, and the reason if one has no truth."""
    check_rig(job.source, job.cameras)
    if job.scoring.recorded and len(job.cameras) > 1:
        raise SettingsError("--recorded is one camera's depth; give it without several --cameras")
    opened = {name: stack.enter_context(_open(job, one)) for name, one in job.cameras.items()}
    rigs = {
        label: rig_estimators({n: one.configurations[label] for n, one in job.cameras.items()})
        for label in next(iter(job.cameras.values())).configurations
    }
    trials = {
        name: _Trial(job, name, recording, {k: rig[name] for k, rig in rigs.items()}, faults)
        for name, (recording, _) in opened.items()
    }
    if job.scoring.recorded:
        bag = stack.enter_context(open_bag(as_path(job.scoring.recorded_bag) or job.source))
        recorded = RecordedDepth(bag, job.scoring.recorded)
        next(iter(trials.values())).sources[recorded.topic] = recorded.depth_for
    return trials, max(reason for _, reason in opened.values())


def evaluate(job: Evaluation, table: Path, report: Report) -> Findings:
    """Run every frame, writing a line of `table` for each frame and configuration."""
    faults = Counter[str]()
    with ExitStack() as stack:
        trials, no_truth = _open_trials(job, stack, faults)
        lead = next(iter(trials.values()))
        judges = {label: ScanJudge(trials, job.output) for label in lead.estimators}
        tallies = {k: Tally(k, is_stream=lead.recording.is_stream) for k in lead.sources}
        file = stack.enter_context(
            table.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        )
        writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        writer.writeheader()
        frames, total = in_turn({n: one.recording for n, one in trials.items()}, job.chosen, faults)
        for number, (name, frame) in enumerate(frames, start=1):
            for label, entry in trials[name](frame, judges):
                tallies[label].add(entry)
                writer.writerow(_row(frame, label, entry))
            report(Progress("evaluating", number, total))
    first = next(iter(tallies.values()))
    if first.domains.total() == first.domains[REFUSED]:
        reason = next(iter(faults), "no frame is in the chosen range")
        raise RecordingError(f"no frame of {job.source} gave depth: {reason}")
    for one in trials.values():
        one.truth.refuse_own_output()
        for problem in filter(None, (one.pictures.problem, one.truth.unit_hint)):
            one.recording.notes(problem)
    topics = dict.fromkeys(one.truth_topic for one in trials.values() if one.truth_topic)
    metrics = _metrics(job, tallies, lead.estimators) | {
        "truth_topic": ", ".join(topics) or None,
        "frames_chosen": max(total or 0, first.domains.total()),
        "faults": dict(faults),
        "notes": [*dict.fromkeys(n for one in trials.values() for n in one.recording.notes.said)],
    }
    if metrics["abs_rel"] is None:
        unscored = "no frame has metric truth in the scored range"
        metrics["no_accuracy"] = (
            no_truth or lead.truth.unit_hint or next(iter(dict(faults.most_common())), unscored)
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
    groups = (job.scoring, job.chosen, job.output, *job.common)
    return headline | {
        "input": job.source.resolve().name,
        "alignment": job.scoring.align,
        "configurations": configurations,
        "settings": {name: value for group in groups for name, value in asdict(group).items()},
        "versions": {"adaptive_depth_ros": version("adaptive_depth_ros")}
        | {k: str(sys.modules[m].__version__) for k, m in _LIBRARIES.items() if sys.modules.get(m)},
    }
