"""Each CUDA path against the CPU. These need no ROS and, given ENCODER_DIR, no network."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import place_frames, scaled_domain
from checkpoints import saved

from adaptive_depth_ros import DepthEstimator
from references.covers import covered
from references.scenes import motorcycle_at

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    common = {"encoder": os.environ.get("ENCODER_DIR", ""), "bank": tmp_path_factory.mktemp("bank")}
    return DepthEstimator(**common), DepthEstimator(device="cpu", runtime="torch", **common)


def gap(first, second):
    return float(np.mean(abs(1 / first.metres - 1 / second.metres)) / np.mean(1 / second.metres))


def test_auto_chooses_the_gpu(pair):
    assert pair[0].network.name == "cuda float16"


@pytest.mark.parametrize("size", [(640, 480), (375, 1242), (160, 120), (3840, 2160)])
def test_depth_and_uncertainty_equal_the_cpus(pair, size):
    frame = motorcycle_at(*size)
    gpu, cpu = (estimator(frame.image, frame.camera) for estimator in pair)
    assert gpu.domain == cpu.domain
    assert gap(gpu, cpu) < 0.003
    assert np.nanmean(abs(gpu.uncertainty / cpu.uncertainty - 1)) < 0.02


def test_covers_equal_the_cpus(pair):
    for third in ("left", "bottom", "right"):
        image = covered(motorcycle_at(640, 480).image, "white", third)[0]
        gpu, cpu = (estimator.covers(image) for estimator in pair)
        assert (gpu != cpu).mean() < 0.01


def test_a_change_of_domain_reaches_the_recorded_graph(pair):
    frame = motorcycle_at(640, 480)
    for name in [*pair[0].catalogue.domains, "base", ""]:
        for estimator in pair:
            estimator.change(domain=name)
        assert gap(*(estimator(frame.image, frame.camera) for estimator in pair)) < 0.003


def test_a_later_frame_leaves_an_earlier_result_alone(pair):
    frame = motorcycle_at(640, 480)
    first = pair[0](frame.image, frame.camera)
    kept = first.metres.copy()
    for _ in range(3):
        second = pair[0](frame.image[:, ::-1], frame.camera)
    assert gap(first, second) > 0.02
    np.testing.assert_array_equal(first.metres, kept)


def test_adaptation_and_anchors_equal_the_cpus(pair):
    terms = {"method": "dorn", "adapt_losses": "smoothness,geometry"}
    adapting = [DepthEstimator(one.settings, **terms, camera_height=1.0) for one in pair]
    for number, frame in enumerate(place_frames(count=6, scale=1.0)):
        range_m = frame.truth_m if number in (2, 3) else None
        gpu, cpu = (
            one(frame.image, frame.camera, stream=True, range_m=range_m) for one in adapting
        )
        assert gap(gpu, cpu) < 0.02
    assert gpu.state["updates"] == cpu.state["updates"] == 9


@pytest.mark.parametrize(
    "changes",
    [
        {"adapt_losses": "smoothness,entropy,order", "adapt_rate": 3e-3},
        {"adapt_preset": "unguarded", "adapt_losses": "smoothness", "adapt_rate": 1e-4},
        {"adapt": "offline", "adapt_steps": 3, "adapt_rate": 1e-4},
    ],
)
def test_a_replayed_update_equals_the_cpus(pair, changes):
    adapting = [
        DepthEstimator(sharing=one, method="dorn", domain="base", **changes) for one in pair
    ]
    for number, frame in enumerate(place_frames(count=12)):
        for one in adapting:
            one.frozen = number in (5, 6, 7)
        gpu, cpu = (one(frame.image, frame.camera, stream=True) for one in adapting)
        assert gap(gpu, cpu) < 0.01
        assert gpu.state["updates"] == cpu.state["updates"]
    assert gpu.state["drift"] == pytest.approx(cpu.state["drift"], rel=0.2)
    assert gpu.state["smoothness"] == pytest.approx(cpu.state["smoothness"], rel=0.02)


def test_resets_free_their_graphs(pair):
    mine, held = DepthEstimator(sharing=pair[0], method="dorn", adapt_losses="smoothness"), []
    for _ in range(6):
        mine.reset()
        for frame in place_frames(count=3):
            depth = mine(frame.image, frame.camera, stream=True)
        held.append(torch.cuda.memory_allocated())
    assert depth.state["updates"] == 3
    assert held[-1] <= held[1]


def test_cameras_that_start_together_equal_the_cpus(pair):
    frame, rig = motorcycle_at(640, 480), [DepthEstimator(sharing=pair[0]) for _ in range(4)]
    garage, alone = scaled_domain(pair[1], "garage", 2.0, frame), DepthEstimator(sharing=pair[1])
    alone.try_out(garage)
    for one in rig[2:]:
        one.try_out(garage)
    # The first round is eager, the second is recorded, and the third is replayed.
    for step in range(3):
        frames = [replace(frame, image=np.roll(frame.image, 90 * (n + step), 1)) for n in range(4)]
        jobs = [one.admit(own, stream=False) for one, own in zip(rig, frames, strict=True)]
        for n, depth in enumerate(DepthEstimator.start(jobs)):
            assert gap(depth(), (pair[1] if n < 2 else alone).of(frames[n], stream=False)) < 0.005


def test_a_checkpoint_in_half_precision_equals_the_cpus(pair, tmp_path):
    saved("metric", tmp_path / "model")
    frame = motorcycle_at(640, 480)
    both = [DepthEstimator(one.settings, model=tmp_path / "model") for one in pair]
    assert both[0].network.name == "cuda float16, Depth Anything"
    assert gap(*(one(frame.image, frame.camera) for one in both)) < 0.01
