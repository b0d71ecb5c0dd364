import csv
import json
import math
from dataclasses import replace

import builders
import numpy as np
import pytest
from builders import SECOND, place_frames, write_bag

from adaptive_depth_ros import Depth
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.evaluation.scoring import frame_scores
from adaptive_depth_ros.evaluation.tally import Entry, Tally
from adaptive_depth_ros.recordings.folder import write_frame, write_index
from adaptive_depth_ros.settings import ScoringSettings

FRAMES = list(place_frames(count=4, scale=1.0))


def records(*, truth=True, other=False):
    for number, frame in enumerate(FRAMES):
        at_ns = 10 * SECOND + number * SECOND // 4
        yield "/camera/image_raw", at_ns, builders.image(frame.image, "rgb8", at_ns=at_ns)
        yield "/camera/camera_info", at_ns, builders.info(frame.camera, at_ns=at_ns)
        if truth:
            yield "/rgbd/depth", at_ns, builders.image(frame.truth_m, "32FC1", at_ns=at_ns)
        if other and number != 1:
            late_ns = at_ns + SECOND
            yield (
                "/other/depth",
                late_ns,
                builders.image(frame.truth_m * np.float32(1.1), "32FC1", at_ns=at_ns),
            )


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_the_robots_figures_by_hand():
    truth_m = np.array([[0.5, 1.5, 3.0, 4.0, 40.0, 90.0]], np.float32)
    depth_m = np.array([[0.5, 1.2, 4.5, np.nan, np.inf, 1.0]], np.float32)
    scores = frame_scores(depth_m, truth_m, ScoringSettings())
    assert scores["abs_rel"] == pytest.approx((0 + 0.2 + 0.5 + 1 + 1) / 5)
    assert scores["near_too_far"] == 2 / 4
    bands = {key: value for key, value in scores.items() if key.endswith("m")}
    expected = {"0-1": 0, "1-2": 0.2, "2-4": 0.5, "4-8": 1, "32-64": 1}
    assert bands == pytest.approx({f"abs_rel_{band}m": v for band, v in expected.items()})
    capped = frame_scores(depth_m, truth_m, ScoringSettings(max_depth=3.6))
    assert capped["abs_rel"] == pytest.approx((0 + 0.2 + 0.2) / 3)
    assert frame_scores(truth_m / 3, truth_m, ScoringSettings(align="median"))["abs_rel"] < 1e-6


@pytest.mark.parametrize(
    ("crop", "size", "window"),
    [("garg", (375, 1242), np.s_[153:371, 44:1197]), ("eigen", (480, 640), np.s_[45:471, 41:601])],
)
def test_crops_are_the_published_windows(crop, size, window):
    truth_m, depth_m = np.ones(size, np.float32), np.full(size, 70, np.float32)
    depth_m[window] = 2
    depth_m[window][1:-1, 1:-1] = 1
    rim = (depth_m == 2).sum() / depth_m[window].size
    assert frame_scores(depth_m, truth_m, ScoringSettings(crop=crop))["abs_rel"] == pytest.approx(
        rim
    )


def test_a_long_tally_stays_small_and_keeps_its_worst_frame():
    tally, metres = Tally("", is_stream=True), np.ones((1, 1), np.float32)
    depth = Depth(metres, builders.CAMERA, metres, "base", False, 0.0, metres)
    for number in range(9000):
        scores = {"abs_rel": 9.0 if number == 1233 else 0.1, "log_scale": 0.03 * (number % 2)}
        tally.add(Entry(str(number), depth, metres, scores | {"latency_ms": 1.0 + number % 100}))
    summary = tally.summary()
    assert len(tally.moments) <= 2000
    assert max(moment.abs_rel for moment in tally.moments) == 9
    assert (len(tally.examples), tally.examples[-1].name) == (4, "1233")
    assert summary["scale_jitter"] == pytest.approx(0.03)
    assert summary["latency_p95_ms"] == pytest.approx(95, rel=0.005)


def test_configurations_and_a_recorded_topic_share_frames_and_pixels(cli, tmp_path):
    bag = write_bag(tmp_path / "bag", records(other=True))
    compare = ("--compare", "base,dorn", "--recorded", "/other/depth")
    assert "no depth under the image's stamp" in cli(
        "evaluate", bag, "--out", tmp_path / "out", *compare, "--adapt-losses", "entropy"
    )
    metrics = metrics_in(tmp_path / "out")
    base, dorn, other = metrics["configurations"].values()
    assert [one["frames_scored"] for one in (base, dorn, other)] == [3, 3, 3]
    assert other["abs_rel"] == pytest.approx(0.1, abs=1e-3)
    assert (metrics["abs_rel"], base["domains"]) == (base["abs_rel"], {"base": 4})
    assert (dorn["updates"], "updates" in base) == (4, False)
    assert (dorn["settings"]["method"], metrics["alignment"]) == ("dorn", "none")


def test_two_runs_agree_and_range_points_are_not_scored(cli, tmp_path):
    bag = write_bag(tmp_path / "bag", records())
    ranged = ("--method", "dorn", "--range-topic", "/rgbd/depth", "--range-points", 64)
    for out in ("first", "second"):
        cli("evaluate", bag, "--out", tmp_path / out, *ranged, "--fail-above", 0.12)
    assert metrics_in(tmp_path / "first")["abs_rel"] == metrics_in(tmp_path / "second")["abs_rel"]
    sparse = [(t, at, m) for t, at, m in records() if t != "/rgbd/depth"]
    few_m = np.full((150, 200), np.nan, np.float32)
    few_m[50:55, 50:55] = 6
    sparse += [
        ("/rgbd/depth", at, builders.image(few_m, "32FC1", at_ns=at)) for _, at, _ in sparse[::2]
    ]
    cli("evaluate", write_bag(tmp_path / "few", sparse), "--out", tmp_path / "third", *ranged)
    assert metrics_in(tmp_path / "third")["frames_scored"] == 0


def test_names_stay_text_and_the_gate_keeps_the_report(cli, estimator, tmp_path):
    frame, folder = replace(FRAMES[0], name="=1+<img src=x>"), tmp_path / "<b>place"
    write_index([write_frame(frame, folder)], folder)
    assert "--fail-above is 0.001" in cli(
        "evaluate", folder, "--out", tmp_path / "out", "--fail-above", 0.001, fails=True
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<b>" not in page
    assert "<img src=x" not in page
    (row,) = csv.DictReader((tmp_path / "out/per_frame.csv").read_text().splitlines())
    assert row["frame"] == "'" + frame.name
    expected = score(estimator(frame.image, frame.camera).metres, frame.truth_m)["abs_rel"]
    assert math.isclose(float(row["abs_rel"]), expected, rel_tol=0.1)


def test_a_bag_without_truth_gets_the_rest_and_fails_a_gate(cli, tmp_path):
    bag = write_bag(tmp_path / "bag", records(truth=False))
    assert "no accuracy: no truth topic" in cli("evaluate", bag, "--out", tmp_path / "out")
    metrics = metrics_in(tmp_path / "out")
    assert (metrics["abs_rel"], metrics["frames"]) == (None, 4)
    assert min(metrics["latency_p50_ms"], metrics["depth_change"]) > 0
    assert "there is no AbsRel" in cli(
        "evaluate", bag, "--out", tmp_path / "gate", "--fail-above", 1, fails=True
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dorm", "cannot compare 'dorm'"),
        ("dorn adapt_step=2", "did you mean 'adapt_steps'"),
        ("threads=two", "threads is 'two'"),
        ("mask='a", "cannot compare"),
    ],
)
def test_a_bad_comparison_is_named(cli, tmp_path, text, message):
    assert message in cli(
        "evaluate", tmp_path, "--out", tmp_path / "out", "--compare", text, fails=True
    )
