import json
from dataclasses import replace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from builders import scaled_domain

from adaptive_depth_ros import Camera, DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.cli.__main__ import app
from adaptive_depth_ros.geometry.masks import read_mask
from adaptive_depth_ros.geometry.pictures import turned
from adaptive_depth_ros.pretraining.rendering.frames import render
from references.covers import covered
from references.scenes import blocked

CAMERA = replace(Camera.from_hfov(240, 320, 55), distortion=(0.1, 0.0, 0.0, 0.0, 0.0))
MASK = "0,0 40,0 40,60 0,60"


def on_its_side(image):
    return turned(cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA), -1)


@pytest.fixture(scope="module")
def exported(estimator, photo, tmp_path_factory):
    """A learned domain, for a masked camera on its side whose lens distorts."""
    folder = tmp_path_factory.mktemp("export")
    Bank(folder / "bank").add(scaled_domain(estimator, "garage", 1.5, photo))
    calibration = {
        "image_width": CAMERA.width,
        "image_height": CAMERA.height,
        "camera_matrix": {"data": CAMERA.matrix.ravel().tolist()},
        "distortion_model": "plumb_bob",
        "distortion_coefficients": {"data": list(CAMERA.distortion)},
    }
    (folder / "camera.yaml").write_text(yaml.safe_dump(calibration))
    shared = {"bank": str(folder / "bank"), "domain": "garage", "quality": "fast"}
    own = {"out": folder / "out", "calibration": folder / "camera.yaml", "rotate": 90, "mask": MASK}
    app(["export", *(f"--{k}={v}" for k, v in (shared | own).items())], standalone_mode=False)
    return folder / "out", DepthEstimator(device="cpu", runtime="torch", **shared)


def opened(runtime, path):
    if runtime == "onnxruntime":
        session = onnxruntime.InferenceSession(path)
        return lambda picture: session.run(["metres", "sky", "uncertainty"], {"picture": picture})
    core = pytest.importorskip("openvino").Core()
    model = core.compile_model(path, "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})
    return lambda picture: model(picture).to_tuple()


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(("name", "most_gap"), [("depth", 0.002), ("depth_half", 0.01)])
def test_it_equals_the_estimator(exported, photo, runtime, name, most_gap):
    (folder, estimator), street = exported, render(9_000_000, mount_m=1.2).image
    run, hidden = opened(runtime, folder / f"{name}.onnx"), read_mask(MASK).hidden(CAMERA)
    pictures = {
        "street": street,
        "photo": photo.image,
        "cover": covered(street, "white", "left")[0],
        "wall": blocked(9_000_001, 0.3).image,
    }
    depths = {}
    for kind, image in zip(pictures, map(on_its_side, pictures.values()), strict=True):
        depths[kind] = depth = estimator(image, CAMERA, rotate=90, hidden=hidden)
        metres, sky, uncertainty = (one[0] for one in run(image[None]))
        both = np.isfinite(metres) & np.isfinite(depth.metres)
        assert abs(np.log(metres[both] / depth.metres[both])).mean() < most_gap, kind
        assert abs(uncertainty[both] / depth.uncertainty[both] - 1).mean() < 0.01, kind
        assert (sky != np.isinf(depth.metres)).mean() < 0.002, kind
        assert (np.isnan(metres) != np.isnan(depth.metres)).mean() < 0.01, kind
        np.testing.assert_array_equal(sky, np.isposinf(metres))
        np.testing.assert_array_equal(np.isnan(uncertainty), ~np.isfinite(metres))
    assert np.isinf(depths["street"].metres).mean() > 0.05
    assert depths["cover"].state["covered"] > 0.3
    assert depths["wall"].state["blocked"]


@pytest.mark.parametrize("name", ["depth.onnx", "depth_half.onnx"])
def test_it_is_standard_and_names_no_path(exported, name):
    model = onnx.load_from_string(data := (exported[0] / name).read_bytes())
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {""}
    assert (len(model.functions), b"adaptive_depth_ros/" in data) == (0, False)


def test_its_note_has_the_domain_the_terms_and_the_rectified_camera(exported):
    about = json.loads((exported[0] / "depth.json").read_text())
    assert (about["domain"], about["depth_camera"]["distortion"]) == ("garage", [])
    assert about["depth_camera"]["fx"] == pytest.approx(CAMERA.fx)
    assert "terms" in about


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "no intrinsics"),
        (["--hfov=60", "--size=large"], "such as 1280x720"),
        (["--hfov=60", "--size=99999x99999"], "the limit is"),
        (["--hfov=60"], "choose it with --domain: base, garage"),
        (["--hfov=60", "--domain=attic"], "no domain 'attic'"),
    ],
)
def test_refusals_leave_nothing(exported, cli, tmp_path, words, reason):
    bank = exported[1].settings.bank
    assert reason in cli("export", "--out", tmp_path / "out", "--bank", bank, *words, fails=True)
    assert not (tmp_path / "out").exists()
