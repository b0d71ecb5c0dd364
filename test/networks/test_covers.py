import numpy as np
import pytest
import torch

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.networks.covers import CoverFinder, CoverNet
from adaptive_depth_ros.pretraining.covers import stored, train_covers
from adaptive_depth_ros.pretraining.rendering.frames import render
from references.covers import KINDS, covered
from references.scenes import blocked


@pytest.fixture(scope="module")
def street():
    return render(9_000_000, mount_m=1.2)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_third_of_a_photo_is_found_covered(estimator, photo, kind, soft):
    found = estimator.covers(covered(photo.image, kind, "left", soft=soft)[0])
    third = found.shape[1] // 3
    assert (found[:, :third].mean() > 0.95, found[:, third + 4 :].mean() < 0.05) == (True, True)


@pytest.mark.parametrize("kind", ["white", "pale blue"])
def test_a_cover_is_unknown_and_never_sky(estimator, street, kind):
    image, where = covered(street.image, kind, "right")
    depth = estimator(image, street.camera)
    assert np.isnan(depth.metres[where]).all()
    assert np.isnan(depth.uncertainty[where]).all()
    assert depth.state["covered"] == pytest.approx(0.36, abs=0.05)
    unchecked = DepthEstimator(sharing=estimator, covers="off")(image, street.camera)
    assert not np.isnan(unchecked.metres).any()


def test_sky_plain_walls_and_a_masked_body_are_no_covers(estimator, street, photo):
    depth = estimator(street.image, street.camera)
    assert (depth.covered, np.isinf(depth.metres).any()) == (None, True)
    for frame in (photo, *(blocked(seed, 1.0) for seed in range(9_000_001, 9_000_011, 2))):
        assert estimator.covers(frame.image) is None
    image, body = covered(street.image, "black", "bottom")
    assert estimator(image, street.camera, hidden=body).covered is None


@pytest.mark.parametrize("level", [30, 230])
def test_vignetting_does_not_hide_a_blank_picture(estimator, street, level):
    x, y = street.camera.rays()
    shading = level / (1 + x**2 + y**2) ** 2 + np.random.default_rng(0).normal(0, 2, x.shape)
    with pytest.raises(FrameError, match="blank"):
        estimator(np.dstack([shading.clip(0, 255).astype(np.uint8)] * 3), street.camera)


def test_training_lowers_the_loss_and_its_file_loads(street, photo, tmp_path):
    torch.manual_seed(0)
    network, cpu, updates = CoverNet(), torch.device("cpu"), []
    train_covers(network, [[street.image], [photo.image]], cpu, updates.append, steps=12)
    assert np.mean([one.loss for one in updates[-3:]]) < 0.9 * updates[0].loss
    (path := tmp_path / "covers.safetensors").write_bytes(stored(network, "Apache-2.0"))
    assert CoverFinder(path, cpu)(street.image) is None
