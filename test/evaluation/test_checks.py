"""Pictures and truth that would give wrong figures in silence."""

import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import skimage.data
from builders import SECOND, apart, encoded, image, info, place_frames, write_bag

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.evaluation.picture_check import PictureCheck
from adaptive_depth_ros.geometry.pictures import turned
from adaptive_depth_ros.geometry.poses import roll
from adaptive_depth_ros.learning.examples import reduced


def mounted_turned(frame, turns):
    """What a camera would record whose pictures need `turns` to be upright."""
    return replace(replace(frame, turns=-turns).upright(), turns=turns)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_gets_the_upright_result_in_its_own_pixels(estimator, drive, turns):
    frames = [replace(frame, range_m=frame.truth_m) for frame in drive[:5]]
    results = []
    for stream in (frames, [mounted_turned(frame, turns) for frame in frames]):
        fresh = DepthEstimator(sharing=estimator)
        results.append([fresh.of(frame, stream=True, floor=True) for frame in stream][-1])
    upright, sent = results[0], mounted_turned(frames[-1], turns)
    assert results[1].camera == sent.camera
    np.testing.assert_array_equal(results[1].image, sent.image)
    assert apart(replace(upright, metres=turned(upright.metres, -turns)), results[1]) < 1e-3
    np.testing.assert_allclose(
        results[1].uncertainty, turned(upright.uncertainty, -turns), atol=0.01
    )
    np.testing.assert_allclose(
        results[1].floor.down, roll(-turns)[:3, :3] @ upright.floor.down, atol=0.01
    )
    for places in (results[1].anchors, results[1].corners):
        columns, rows = (places[:, :2] * sent.truth_m.shape[::-1]).astype(int).T
        assert np.isfinite(sent.truth_m[rows, columns]).mean() > 0.9
    assert np.nanmedian(places[:, 2] / sent.truth_m[rows, columns]) == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(reduced(sent).truth_m, frames[-1].truth_m)


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_where_tf_is_silent_a_turned_picture_is_named(estimator, drive, turns):
    silent, told = PictureCheck(estimator), PictureCheck(estimator)
    for frame in drive:
        silent.see(replace(mounted_turned(frame, turns), turns=None))
        told.see(mounted_turned(frame, turns))
    assert (f"--rotate {90 * turns}," in silent.problem) if turns else not silent.problem
    assert not told.problem


def test_a_live_frame_waits_for_one_pass_at_most_and_the_verdict_is_the_same(estimator, drive):
    mine, passes = DepthEstimator(sharing=estimator), []
    mine.network = Mock(wraps=estimator.network)
    live, recorded = PictureCheck(mine), PictureCheck(estimator)
    frame = replace(mounted_turned(drive[0], 1), turns=None)
    recorded.see(frame)
    for _ in range(6):
        live.glance(frame)
        passes.append(mine.network.call_count)
    assert passes == [1, 2, 3, 4, 4, 4]
    assert live.problem == recorded.problem != ""


def test_a_side_by_side_picture_is_named_and_one_half_can_be_chosen(cli, tmp_path, caplog):
    left, right, _ = skimage.data.stereo_motorcycle()
    for name, picture in (("pair", np.hstack([left, right])), ("one", right)):
        (tmp_path / f"{name}.png").write_bytes(encoded(picture[..., ::-1]))

    def run(name, out, *flags):
        cli("run", tmp_path / f"{name}.png", "--hfov", 40, "--out", tmp_path / out, *flags)
        return np.load(tmp_path / out / f"{name}.npy")

    np.testing.assert_array_equal(run("pair", "a", "--half", "right"), run("one", "b"))
    assert "halves" not in caplog.text
    run("pair", "c")
    assert "two halves look alike" in caplog.text


def records(frame, count=4, truth=None):
    for at_ns in range(SECOND, (count + 1) * SECOND, SECOND):
        yield "/camera/image", at_ns, image(frame.image, "rgb8", at_ns=at_ns)
        yield "/camera/camera_info", at_ns, info(frame.camera, at_ns=at_ns)
        for topic, depth_m in (truth or {}).items():
            yield topic, at_ns, image(depth_m, "32FC1", at_ns=at_ns)


@pytest.mark.parametrize("command", ["evaluate", "learn"])
@pytest.mark.parametrize("topic", ["/depth/image", "/renamed/depth"])
def test_our_own_output_is_refused_as_truth(cli, tmp_path, estimator, pan, command, topic):
    recorded = []
    for number, frame in enumerate(place_frames(count=20) if command == "learn" else pan):
        own = {topic: estimator(frame.image, frame.camera).metres}
        recorded += [(t, (number + 1) * SECOND, m) for t, _, m in records(frame, 1, own)]
    for _, at_ns, message in recorded:
        message.header.stamp.sec = at_ns // SECOND
    flags = ("--out", tmp_path / "out") if command == "evaluate" else ("--name", "echo")
    named = ("--truth-topic", topic) * (command == "learn")
    bag = write_bag(tmp_path / "bag", recorded)
    assert "own output" in cli(command, bag, "--cropped", *flags, *named, fails=True)


def test_the_truth_is_named_and_is_found_beside_our_own_output(cli, tmp_path, photo):
    dense_m = np.ones_like(photo.truth_m)
    truth = {"/depth/image": dense_m, "/a/depth/image": dense_m, "/a/depth/uncertainty": dense_m}
    bag = write_bag(tmp_path / "bag", records(photo, 1, truth | {"/rgbd/depth": photo.truth_m}))
    assert "The truth is /rgbd/depth" in cli("evaluate", bag, "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/metrics.json").read_text())["truth_topic"] == "/rgbd/depth"


@pytest.mark.parametrize("factor", [10, 1000])
def test_evaluate_hints_at_a_wrong_unit(cli, tmp_path, photo, caplog, factor):
    bag = write_bag(tmp_path / "bag", records(photo, 1, {"/rgbd/depth": photo.truth_m * factor}))
    cli("evaluate", bag, "--out", tmp_path / "out")
    assert "unit is probably wrong; correct it with --truth-scale" in caplog.text


def test_a_gate_fails_when_most_frames_were_not_scored(cli, tmp_path, photo):
    once = list(records(photo, 1, {"/rgbd/depth": photo.truth_m}))[-1]
    bag = write_bag(tmp_path / "bag", [*records(photo, 3), once])
    gate = ("--fail-above", 9, "--out", tmp_path / "out")
    assert "only 1 of 3 frames were scored" in cli("evaluate", bag, *gate, fails=True)
