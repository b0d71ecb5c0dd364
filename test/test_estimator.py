import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from builders import scaled_domain

from adaptive_depth_ros import Camera, DepthError, DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.networks.dinov2 import onnx_runtime
from adaptive_depth_ros.networks.dinov2.encoder import load_encoder
from adaptive_depth_ros.networks.dinov2.int8 import CALIBRATION
from adaptive_depth_ros.networks.dinov2.torch_runtime import TorchNetwork
from adaptive_depth_ros.networks.protocol import Network
from adaptive_depth_ros.networks.tensor_files import reading
from adaptive_depth_ros.pretraining.calibration import layer_inputs
from adaptive_depth_ros.pretraining.rendering.frames import render

UNSEEN_SEED = 9_000_000


def test_a_real_photo_gets_its_shape(estimator, photo):
    depth = estimator(photo.image, photo.camera)
    assert (depth.metres.dtype, depth.metres.shape) == (np.float32, photo.image.shape[:2])
    assert score(depth.metres, photo.truth_m)["si_log"] < 16
    assert (depth.uncertainty > 0).all()


def test_unseen_scenes_get_their_metres_and_an_honest_error(estimator):
    scores = judge(estimator, [render(UNSEEN_SEED + n, mount_m=1.5) for n in range(10)])
    assert scores["abs_rel"] < 0.18
    assert 0.5 < scores["stated_error"] / scores["abs_rel"] < 2


def test_int8_stays_near_float32(estimator, photo):
    exact = DepthEstimator(estimator.settings, runtime="torch")(photo.image, photo.camera)
    assert score(estimator(photo.image, photo.camera).metres, exact.metres)["abs_rel"] < 0.025


def test_the_int8_calibration_is_that_of_the_encoder(encoder):
    measured = layer_inputs(encoder, map(render, range(4)))
    with reading(CALIBRATION, "") as (stored, _):
        assert stored.keys() == measured.keys()
        for name, values in stored.items():
            assert (measured[name] - values).norm() < 0.5 * values.norm(), name


def test_half_precision_stays_near_float32(estimator, photo):
    arguments = (photo.image, photo.camera, estimator.catalogue.base, "fast")
    half, full = (TorchNetwork(e)(*arguments) for e in (load_encoder().half(), load_encoder()))
    assert half.depth_m.dtype == half.error.dtype == half.descriptor.dtype == np.float32
    assert score(half.depth_m, full.depth_m)["abs_rel"] < 0.003


@pytest.mark.parametrize("factor", [0.5, 2])
def test_the_sensors_resolution_does_not_matter(estimator, photo, factor):
    shifts = []
    for frame in (photo, *(render(UNSEEN_SEED + n, mount_m=1.5) for n in range(3))):
        other = cv2.resize(frame.image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        sent_m, usual_m = (
            np.median(estimator(image, frame.camera).metres) for image in (other, frame.image)
        )
        shifts.append(abs(sent_m / usual_m - 1))
    assert np.mean(shifts) < 0.05


def test_depth_scales_with_the_focal_length(estimator, photo):
    longer = replace(photo.camera, fx=photo.camera.fx * 1.5, fy=photo.camera.fy * 1.5)
    near, far = (
        np.median(estimator(photo.image, camera).metres) for camera in (photo.camera, longer)
    )
    assert 1.25 < far / near < 1.6


@pytest.mark.parametrize("quality", ["fast", "balanced", "accurate"])
def test_portrait_frames_work_at_every_quality(estimator, quality):
    frame, other = (
        render(UNSEEN_SEED, mount_m=1.5),
        DepthEstimator(estimator.settings, quality=quality),
    )
    width, height = frame.camera.height * 3 // 4, frame.camera.height
    left = (frame.camera.width - width) // 2
    depth = other(frame.image[:, left : left + width], frame.camera.cropped(left, 0, width, height))
    assert score(depth.metres, frame.truth_m[:, left : left + width])["abs_rel"] < 0.35


@pytest.mark.parametrize("method", ["dssp", "dorn"])
def test_accurate_has_the_scale_of_balanced(estimator, photo, method):
    usual_m, fine_m = (
        DepthEstimator(sharing=estimator, quality=quality, method=method)(
            photo.image, photo.camera, stream=True
        ).metres
        for quality in ("balanced", "accurate")
    )
    assert np.median(fine_m / usual_m) == pytest.approx(1, abs=0.01)
    assert np.mean(abs(fine_m / usual_m - 1)) > 0.01


def test_a_novel_frame_states_more_doubt_than_the_same_frame_in_its_domain(
    estimator, photo, tmp_path
):
    Bank(tmp_path).add(scaled_domain(estimator, "garage", 1.0, photo))
    known, novel = (
        DepthEstimator(bank=tmp_path, domains=name)(photo.image, photo.camera)
        for name in ("garage", "driving")
    )
    assert novel.novelty > known.novelty
    assert novel.uncertainty.mean() > 1.03 * known.uncertainty.mean()


def test_sky_is_infinite_and_obstacles_are_not(estimator):
    frames = [render(UNSEEN_SEED + 2 * n, mount_m=1.5) for n in range(4)]
    called = np.concatenate(
        [np.isposinf(estimator(f.image, f.camera).metres).ravel() for f in frames]
    )
    assert called[np.concatenate([f.sky.ravel() == 1 for f in frames])].mean() > 0.75
    assert called[np.concatenate([f.truth_m.ravel() < 30 for f in frames])].mean() < 0.005


def test_finite_depth_ends_at_200_m(estimator, tmp_path):
    frame = render(UNSEEN_SEED, mount_m=1.5)
    Bank(tmp_path).add(scaled_domain(estimator, "vast", 50.0, frame))
    depth_m = DepthEstimator(bank=tmp_path, domain="vast")(frame.image, frame.camera).metres
    assert depth_m[np.isfinite(depth_m)].max() == 200
    assert np.isposinf(depth_m).any()


def test_a_distorted_image_is_rectified_and_what_it_lacks_is_nan(estimator, photo):
    depth = estimator(photo.image, replace(photo.camera, distortion=(0.8, 0, 0, 0, 0)))
    assert depth.camera == photo.camera
    assert np.isnan(depth.metres[0, 0])
    assert np.isfinite(depth.metres[150:350, 200:500]).all()


def test_bad_frames_get_no_depth(estimator, photo):
    dark = np.random.default_rng(0).integers(0, 12, photo.image.shape, np.uint8)
    for image, message in (
        (dark, "blank"),
        (photo.image / 255, "uint8 RGB"),
        (None, "NoneType"),
        (photo.image[:100], "another shape"),
    ):
        with pytest.raises(DepthError, match=message):
            estimator(image, photo.camera)


def test_domains_are_selected_pinned_restricted_and_reloaded(estimator, photo, tmp_path):
    mine, bank = DepthEstimator(bank=tmp_path, device="cpu", domain="base"), Bank(tmp_path)
    base_m = mine(photo.image, photo.camera).metres
    bank.add(scaled_domain(estimator, "garage", 2.0, photo))
    mine.reload()
    np.testing.assert_array_equal(mine(photo.image, photo.camera).metres, base_m)
    mine.change(domain="")
    depth = mine(photo.image, photo.camera)
    assert (depth.domain, depth.novel) == ("garage", False)
    np.testing.assert_allclose(depth.metres, 2 * base_m, rtol=2e-3)
    mine.change(domains="indoor, driving")
    assert mine(photo.image, photo.camera).domain != "garage"
    mine.change(domains="base")
    depth = mine(photo.image, photo.camera)
    assert (depth.domain, depth.novel) == ("base", True)
    with pytest.raises(
        DepthError, match="no domain 'garag'; there are: base, driving, indoor, garage"
    ):
        mine.change(domain="garag")
    assert mine.settings.domain == ""


@pytest.mark.parametrize("setting", ["domain", "domains"])
def test_removing_a_named_domain_does_not_stop_the_bank(estimator, photo, tmp_path, setting):
    bank = Bank(tmp_path)
    bank.add(scaled_domain(estimator, "garage", 2.0, photo))
    mine = DepthEstimator(bank=tmp_path, device="cpu", **{setting: "garage"})
    bank.remove("garage")
    bank.add(scaled_domain(estimator, "yard", 3.0, photo))
    mine.reload()
    mine.change(quality="fast")
    assert mine(photo.image, photo.camera).domain == "garage"
    assert "'garage' has left the bank" in mine.selector.problems[0]
    mine.change(**{setting: "yard"})
    assert (mine(photo.image, photo.camera).domain, mine.selector.problems) == ("yard", [])


def test_libraries_that_may_abort_are_imported_only_where_they_run(place, tmp_path):
    arguments = ["evaluate", place, "--out", tmp_path / "out", "--bank", tmp_path]
    script = """
import sys
sys.modules.update(dict.fromkeys(["onnxruntime", "h5py", "transformers"]))
import adaptive_depth_ros.nodes.depth, adaptive_depth_ros.learning.learn
from adaptive_depth_ros.cli.__main__ import main
assert not any("pretraining" in name for name in sys.modules)
main()
"""
    command = [sys.executable, "-c", script, *arguments, "--runtime=torch", "--max-frames=1"]
    assert "AbsRel" in subprocess.check_output(command, text=True)


def test_one_encoder_pass_a_frame_unless_the_domain_changes(estimator, photo, tmp_path):
    Bank(tmp_path).add(scaled_domain(estimator, "garage", 2.0, photo))
    mine, used = DepthEstimator(bank=tmp_path, device="cpu"), []
    network = mine.network

    class Counting(Network):
        def __call__(self, *query):
            used.append(query[2].name)
            return network(*query)

    mine.network = Counting()
    for _ in range(3):
        mine(photo.image, photo.camera, stream=True)
    assert used == ["base", "garage", "garage", "garage"]


def test_a_damaged_cache_is_rebuilt(estimator, photo, tmp_path, monkeypatch):
    shape = estimator.catalogue.base.shape
    good = onnx_runtime.cache_path(shape).read_bytes()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (path := onnx_runtime.cache_path(shape)).parent.mkdir()
    path.write_bytes(good[: 10**7] + bytes(10**6) + good[11 * 10**6 :])
    rebuilt = DepthEstimator(estimator.settings)(photo.image, photo.camera)
    np.testing.assert_array_equal(rebuilt.metres, estimator(photo.image, photo.camera).metres)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error(estimator):
    with pytest.raises(DepthError, match="device is cuda, but"):
        DepthEstimator(estimator.settings, device="cuda")


def test_extreme_shapes_get_depth(estimator, photo):
    for width, height in ((700, 30), (16, 12)):
        image = cv2.resize(photo.image, (width, height))
        assert (estimator(image, Camera.from_hfov(width, height, 70)).metres > 0).all()
