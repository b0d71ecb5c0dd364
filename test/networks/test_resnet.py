import numpy as np
import pytest

from adaptive_depth_ros import DepthError, DepthEstimator
from adaptive_depth_ros.cli.pretrain import pretrain
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.recordings.folder import FrameFolder
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings
from benchmarks.resnet import LiteralDorn


@pytest.fixture(scope="module")
def trained(place, tmp_path_factory):
    out, losses = tmp_path_factory.mktemp("resnet"), []
    settings = PretrainSettings(network="resnet50-indoor", steps=14, batch=1)
    recordings, cpu = {"place": FrameFolder(place)}, EncoderSettings(device="cpu")
    errors = pretrain(recordings, out, settings, cpu, lambda update: losses.append(update.loss))
    return out, losses, errors


def test_pretraining_lowers_the_loss(trained):
    _, losses, errors = trained
    assert np.mean(losses[-4:]) < np.mean(losses[:4])
    assert 0 < errors["place"]["abs_rel"] < 1


def test_the_paper_preset_matches_the_literal_form(trained):
    from benchmarks.timing import scene

    frame, scenario = scene(480, 320), resnet.SCENARIOS["indoor"]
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
    with pytest.raises(DepthError, match="needs method dorn"):
        DepthEstimator(model=trained[0])
    (tmp_path / resnet.FILE).write_bytes((trained[0] / resnet.FILE).read_bytes()[: 10**6])
    with pytest.raises(DepthError, match="is damaged"):
        DepthEstimator(model=tmp_path, method="dorn")
