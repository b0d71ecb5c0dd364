"""Work that is batched, reduced or done ahead gives what plain work gives."""

from collections import Counter
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from builders import apart, scaled_domain
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros import DepthError, DepthEstimator
from adaptive_depth_ros.geometry.pictures import shrink
from adaptive_depth_ros.messages.clouds import cloud_points
from adaptive_depth_ros.networks.resampling import Shrink
from adaptive_depth_ros.overlap import one_ahead
from adaptive_depth_ros.recordings.bag import COMPRESSED_IMAGE
from adaptive_depth_ros.recordings.bag_writer import build, build_header, create_bag
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.recordings.rig import in_rounds
from adaptive_depth_ros.settings import CameraSettings, RangeSettings
from references.scenes import motorcycle_at


def test_cameras_that_start_together_get_their_own_depth(estimator):
    first = DepthEstimator(estimator.settings, runtime="torch", quality="fast")
    rig, frame = (
        [first, *(DepthEstimator(sharing=first) for _ in range(3))],
        motorcycle_at(320, 240),
    )
    rig[1].try_out(scaled_domain(estimator, "garage", 2.0, frame))
    longer = replace(frame.camera, fx=2 * frame.camera.fx, fy=2 * frame.camera.fy)
    other = replace(frame, image=frame.image[:, ::-1], camera=longer)
    frames = [frame, frame, other, motorcycle_at(400, 150)]
    jobs = [one.admit(frame, stream=False) for one, frame in zip(rig, frames, strict=True)]
    together = [depth() for depth in DepthEstimator.start(jobs)]
    for one, frame, depth in zip(rig, frames, together, strict=True):
        assert apart(depth, one.of(frame, stream=False)) < 1e-4
    assert min(apart(together[0], other) for other in together[1:3]) > 0.1
    with pytest.raises(DepthError, match="sharing"):
        DepthEstimator.start([jobs[0], estimator.admit(frames[0], stream=False)])


@pytest.mark.parametrize("distortion", [(), (-0.1, 0.0, 0.0, 0.0)])
def test_a_reduced_jpeg_gives_the_same_depth_and_cloud(estimator, tmp_path, distortion):
    data = cv2.imencode(".jpg", motorcycle_at(1920, 1080).image[..., ::-1])[1]
    with create_bag(tmp_path / "bag") as bag:
        message = build(COMPRESSED_IMAGE, header=build_header(1, "eye"), format="jpeg", data=data)
        bag.write("/camera/compressed", 1, message)
    depths = []
    with open_recording(tmp_path / "bag", CameraSettings(hfov=60, rotate="180")) as recording:
        for recording.bag.builder.reduces in (False, True):
            (frame,) = recording.read(RangeSettings(), Counter())
            frame = replace(frame, camera=replace(frame.camera, distortion=distortion))
            depths.append(estimator.of(frame, stream=False))
    whole, reduced = depths
    assert (reduced.image.shape, reduced.camera) == ((540, 960, 3), whole.camera)
    assert apart(whole, reduced) < 0.03
    clouds = [cloud_points(whole.metres, one.image, whole.camera) for one in depths]
    colours = [cloud[:, 3].copy().view(np.uint8).astype(int) for cloud in clouds]
    assert abs(colours[0] - colours[1]).mean() < 3


@given(st.tuples(*[st.integers(1, 90)] * 2), st.tuples(*[st.integers(1, 20)] * 2))
def test_a_device_shrinks_as_opencv_does(before, after):
    image = np.random.default_rng(0).integers(0, 256, (*before[::-1], 3), np.uint8)
    theirs = Shrink(before, after)(torch.from_numpy(image)[None])[0].numpy()
    assert abs(theirs - shrink(image, *after)).max() <= 2


@given(st.lists(st.sampled_from("abc")))
def test_rounds_keep_every_frame_in_order(names):
    named = list(zip(names, range(len(names)), strict=True))
    assert [item for one in in_rounds(named, 3) for item in one.items()] == named


def test_reading_ahead_raises_an_error_in_its_place():
    with closing(one_ahead(1 / n for n in (1, 2, 0))) as items:
        assert (next(items), next(items)) == (1, 0.5)
        with pytest.raises(ZeroDivisionError):
            next(items)
