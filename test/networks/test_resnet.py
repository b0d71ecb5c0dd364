import numpy as np
import pytest

from adaptive_depth_ros import DepthError, DepthEstimator
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.pretraining.base import pretrain
from adaptive_depth_ros.recordings.folder import FrameFolder
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings
from references.dorn import LiteralDorn
from references.scenes import motorcycle_at


@pytest.fixture(scope="module")
def trained(place, tmp_path_factory):
    out, updates = tmp_path_factory.mktemp("resnet"), []
    settings = PretrainSettings(network="resnet50-indoor", steps=14, batch=1)
    recordings, cpu = {"place": FrameFolder(place)}, EncoderSettings(device="cpu")
    pretrain(recordings, out, settings, cpu, updates.append)
    return out, [update.loss for update in updates if update.stage == "training"]


def test_pretraining_lowers_the_loss(trained):
    _, losses = trained
    assert np.mean(losses[-4:]) < np.mean(losses[:4])


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_range_points_anchor_it(trained, method):
    mine, frame = DepthEstimator(model=trained[0], method=method), motorcycle_at(480, 320)
    truth_m = mine(frame.image, frame.camera).metres / 1.5
    assert score(mine(frame.image, frame.camera, range_m=truth_m).metres, truth_m)["abs_rel"] < 0.03


def test_the_paper_preset_matches_the_literal_form(trained):
    frame, scenario = motorcycle_at(480, 320), resnet.SCENARIOS["indoor"]
    ours = DepthEstimator(model=trained[0], method="dorn", adapt_preset="paper", device="cpu")
    depth = ours(frame.image, frame.camera)
    lens = frame.camera.focal / resnet.REFERENCE_FOCAL_PX
    bins, literal = (
        m / scenario.bin_m
        for m in (depth.metres / lens, LiteralDorn(trained[0] / resnet.FILE)(frame))
    )
    assert np.mean(abs(bins - literal.clip(0.5)) < 0.01) > 0.97
    assert depth.state["drift"] > 0
    assert np.isnan(depth.uncertainty).all()


def test_other_pairings_and_damage_are_refused(trained, tmp_path):
    with pytest.raises(DepthError, match="has no domains"):
        DepthEstimator(model=trained[0], domain="indoor")
    (tmp_path / resnet.FILE).write_bytes((trained[0] / resnet.FILE).read_bytes()[: 10**6])
    with pytest.raises(DepthError, match="is damaged"):
        DepthEstimator(model=tmp_path, method="dorn")
