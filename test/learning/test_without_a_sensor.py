import json
from dataclasses import replace

import pytest
from builders import BRIEF, SCANNER_IN_CAMERA, scan, scan_of

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.learning.learn import learn_domain
from adaptive_depth_ros.learning.training_set import Request
from adaptive_depth_ros.recordings.bag_writer import create_bag, write_recording
from adaptive_depth_ros.settings import ModelSettings, RangeSettings, TruthSettings


def blind(path, frames):
    return write_recording(path, [replace(frame, truth_m=None) for frame in frames])


def learn(bag, bank, **more):
    request = Request([bag], "street", model=ModelSettings(bank=bank, device="cpu"), **more)
    return learn_domain(request, lambda _: None, BRIEF)


@pytest.mark.parametrize("most", [0, 20])
def test_a_camera_and_odometry_teach_a_place(drive, estimator, tmp_path, cli, most):
    bag, bank = blind(tmp_path / "bag", drive), tmp_path / "bank"
    outcome = learn(bag, bank, chosen=RangeSettings(max_frames=most))
    assert "against corners triangulated from motion" in outcome.summary
    assert outcome.after["selected"] == 1
    before, after = (judge(one, drive)["abs_rel"] for one in (estimator, DepthEstimator(bank=bank)))
    assert after < 0.4 * before
    assert outcome.before["abs_rel"] == pytest.approx(before, rel=0.3)
    assert "set aside" in cli("domains", "rollback", "street")
    assert "street" not in DepthEstimator(bank=bank).catalogue.domains


def test_a_scanner_alone_teaches_more_than_its_line_and_claims_no_more(drive, estimator, tmp_path):
    with create_bag(tmp_path / "bag") as bag:
        for frame in drive:
            bag.write_image("/camera/image_raw", frame, frame.image, frame.camera)
            bag.write("/scan", frame.logged_ns, scan(frame.stamp_ns, **scan_of(frame)))
    outcome = learn(tmp_path / "bag", tmp_path, truth=TruthSettings(extrinsic=SCANNER_IN_CAMERA))
    assert "the line of /scan alone, which says nothing" in outcome.summary
    assert (
        judge(DepthEstimator(bank=tmp_path), drive)["abs_rel"]
        < 0.6 * judge(estimator, drive)["abs_rel"]
    )


def test_inspect_and_learn_say_whether_the_robot_moved(drive, tmp_path, cli):
    assert "learn: ready, from the camera's motion" in cli("inspect", blind(tmp_path / "a", drive))
    parked = blind(tmp_path / "b", [replace(frame, odometry=drive[0].odometry) for frame in drive])
    assert "moved too little" in " ".join(cli("inspect", parked).split())
    assert "hardly moved" in cli("learn", parked, "--name", "a", fails=True)
    assert "or odometry" in cli(
        "learn", tmp_path / "a", "--name", "a", "--motion", "off", fails=True
    )


def test_evaluate_takes_odometry_by_default_and_reports_it(drive, tmp_path, cli):
    bag = write_recording(tmp_path / "bag", drive[:10])
    cli("evaluate", bag, "--out", tmp_path / "out", "--compare", "dssp", "--compare", "motion=off")
    anchored, alone = json.loads((tmp_path / "out/metrics.json").read_text())[
        "configurations"
    ].values()
    assert anchored["abs_rel"] < 0.4 * alone["abs_rel"]
    assert anchored["motion_scale"] == pytest.approx(0.6, rel=0.2)
    assert "motion_points" not in alone
    assert "Triangulated points a frame" in (tmp_path / "out/report.html").read_text()
