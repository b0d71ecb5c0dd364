import csv
import json

import numpy as np
import pytest
from worlds import write_rig

from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.recordings.bag import open_bag

RIG = ("--cameras", "front,rear")
TRUTHS = ("--front.truth-topic", "/front/truth/depth", "--rear.truth_topic=/rear/truth/depth")


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return write_rig(tmp_path_factory.mktemp("rig") / "bag")


def test_run_writes_each_cameras_topics_and_the_rigs(cli, rig, tmp_path):
    outputs = ("--outputs", "depth,scan,obstacles", "--rear.scan-range", 3)
    assert "6 frames" in cli("run", rig, *RIG, *outputs, "--out", tmp_path / "out")
    with open_bag(tmp_path / "out") as bag:
        assert {len(bag.times(topic)) for topic in bag.types} == {3}
        assert {"/front/depth/image", "/rear/depth/obstacles"} < set(bag.types)
        scan, cloud = bag.first("/depth/scan"), bag.first("/depth/obstacles")
        assert [bag.first(f"/{n}/depth/scan").range_max for n in ("front", "rear")] == [5, 3]
    assert (scan.header.frame_id, cloud.header.frame_id) == ("base_footprint",) * 2
    assert np.isnan(scan.ranges[[90, 270]]).all()
    assert not np.isnan(scan.ranges[[0, 180]]).any()
    assert set(np.sign(decode_cloud(cloud)[0][:, 0])) == {-1, 1}


def test_evaluate_scores_each_camera_and_the_merged_scan(cli, rig, tmp_path):
    assert "Scan: obstacles missed" in cli("evaluate", rig, *RIG, *TRUTHS, "--out", tmp_path / "e")
    metrics = json.loads((tmp_path / "e/metrics.json").read_text())
    own = metrics["cameras"].values()
    assert metrics["abs_rel"] == pytest.approx(np.mean([one["abs_rel"] for one in own]))
    assert (metrics["scan_true_beams"] > 200, metrics["scan_missed"] < 0.15) == (True, True)
    assert metrics["scan_unknown"] < 0.05
    with (tmp_path / "e/per_frame.csv").open() as file:
        rows = [(row["camera"], row["seconds"]) for row in csv.DictReader(file)]
    assert rows[-2:] == [("front", "0.4"), ("rear", "0.4")]
    page = (tmp_path / "e/report.html").read_text()
    assert ("By camera" in page, "rear at 0.20 s" in page or "front at 0.00 s" in page) == (1, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--cameras", "front,side"), "no image topic /side/image_raw"),
        ((*RIG, "--side.quality", "fast"), "does not list 'side'"),
        ((*RIG, "--rear.qualty", "fast"), "did you mean 'quality'"),
        ((*RIG, "--rear.scan-range", "far"), "rear.scan_range is 'far'"),
        ((*RIG, "--rear.every", "2"), "all cameras share one every"),
        ((*RIG, "--rear.mask"), "needs a value"),
        (("--cameras", "front", "--base-frame", "boat", "--outputs", "scan"), "set base_frame"),
        (("--cameras", "front", "--ground-frame", "deck"), "above the ground_frame 'deck'"),
        (("--camera-pitch", "12"), "without camera_height"),
        (("--camera-pitch", "steep", "--camera-height", "1"), "-90 to 90"),
    ],
)
def test_mistakes_are_named_and_write_nothing(cli, rig, tmp_path, words, message):
    out = ("--out", tmp_path / "out", "--bank", tmp_path / "bank")
    assert message in cli("run", rig, *out, *words, fails=True)
    assert not (tmp_path / "out").exists()


def test_one_domain_is_learned_from_every_camera(estimator, tmp_path):
    from collections import Counter

    from builders import BRIEF

    from adaptive_depth_ros.cameras import camera_values
    from adaptive_depth_ros.learning.training_set import Request, read_split

    truths = {f"{name}.truth_topic": f"/{name}/truth/depth" for name in ("front", "rear")}
    cameras = camera_values({"cameras": "front,rear", "truth_topic": ""} | truths)
    request = Request([write_rig(tmp_path / "bag", 10)], "room", cameras=cameras)
    split = read_split(request, BRIEF, estimator, Counter(), lambda _: None)
    seen = [{frame.frame_id for frame in frames} for frames in (*split.recordings, split.held)]
    assert seen == [{"front_optical"}, {"rear_optical"}, {"front_optical", "rear_optical"}]
