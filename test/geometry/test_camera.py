import cv2
import numpy as np
import pytest
from builders import CAMERA
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros import Camera, read_calibration
from adaptive_depth_ros.errors import CalibrationError

cameras = st.builds(
    Camera,
    st.integers(8, 60),
    st.integers(8, 60),
    st.floats(20, 200),
    st.floats(20, 200),
    st.floats(0, 60),
    st.floats(0, 60),
)
CALIBRATION = """\
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 501, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 1e-2, 0, 0, 0]}
projection_matrix: {rows: 3, cols: 4, data: [450, 0, 321, 0, 0, 451, 241, 0, 0, 0, 1, 0]}
"""


@given(cameras, st.integers(0, 99))
def test_projection_undoes_unprojection(camera, seed):
    depth_m = (
        np.random.default_rng(seed).uniform(0.3, 90, (camera.height, camera.width)).astype("f4")
    )
    np.testing.assert_array_equal(camera.project(camera.unproject(depth_m).reshape(-1, 3)), depth_m)


@given(cameras, st.integers(2, 4))
def test_a_larger_image_of_the_same_view_has_the_same_rays(camera, factor):
    fine = camera.resized(camera.width * factor, camera.height * factor).rays()
    pooled = fine.reshape(2, camera.height, factor, camera.width, factor).mean((2, 4))
    np.testing.assert_allclose(pooled, camera.rays(), atol=1e-5)


def test_projection_keeps_the_nearest_point_in_front():
    points = np.float32([[0, 0, 9], [0, 0, 4], [0, 0, -1], [np.nan, 0, 1], [99, 0, 1]])
    depth_m = CAMERA.project(points)
    assert depth_m[np.isfinite(depth_m)].tolist() == [4]


def test_ninety_degrees_is_a_focal_length_of_half_the_width():
    assert Camera.from_hfov(640, 480, 90).fx == pytest.approx(320)


@pytest.mark.parametrize(
    ("fx", "message"), [(0, "fx is 0"), (np.nan, "fx is nan"), (1, "spans 179")]
)
def test_unusable_intrinsics_are_refused_by_name(fx, message):
    with pytest.raises(CalibrationError, match=f"{message}.*--calibration.*--hfov"):
        Camera(640, 480, fx, 500, 320, 240)


def test_a_calibration_for_another_shape_is_refused():
    with pytest.raises(CalibrationError, match="64x48 but the image is 64x36"):
        CAMERA.fitted(64, 36)


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.002, 0, 0)),
        ("rational_polynomial", (0.4, 0.1, 0, 0, 0, 0.7, 0.1, 0)),
        ("equidistant", (0.05, 0, 0, 0)),
    ],
)
def test_rectifying_puts_a_point_where_a_pinhole_sees_it(model, coefficients):
    camera = Camera(320, 240, 200, 200, 160, 120, coefficients, model)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    seen = project(
        np.array([[[0.6, 0.4, 1.0]]]),
        np.zeros(3),
        np.zeros(3),
        camera.matrix,
        np.array(coefficients),
    )[0]
    picture = np.zeros((240, 320), np.uint8)
    cv2.circle(picture, np.rint(seen).astype(int).ravel().tolist(), 2, 255, -1)
    np.testing.assert_allclose(
        np.argwhere(camera.rectify(picture) > 128).mean(0), (200, 280), atol=1
    )


@pytest.mark.parametrize("text", [CALIBRATION, "\ufeff" + CALIBRATION.replace("\n", "\r\n")])
def test_a_calibration_file_gives_k_for_raw_images_and_p_for_rectified(tmp_path, text):
    (path := tmp_path / "camera.yaml").write_bytes(text.encode())
    assert read_calibration(path) == Camera(640, 480, 500, 501, 320, 240, (-0.2, 0.01, 0, 0, 0))
    assert read_calibration(path, rectified=True) == Camera(640, 480, 450, 451, 321, 241)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "no 'camera_matrix'"),
        (CALIBRATION.replace("image_width", "w"), "no 'image_width'"),
        (CALIBRATION.replace("500, 0,", ""), "7 numbers, not 9"),
    ],
)
def test_a_bad_calibration_file_names_the_fault(tmp_path, text, message):
    (path := tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(CalibrationError, match=message):
        read_calibration(path)
