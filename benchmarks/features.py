"""One frame's work with each feature switched on, through Python."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle

import torch

from adaptive_depth_ros import Camera, DepthEstimator
from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.dssp.selection import Selector
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.messages.clouds import cloud_points
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.sizes import LARGE
from adaptive_depth_ros.networks.opening import open_network
from adaptive_depth_ros.pretraining.rendering.drives import Drive, render_drive
from benchmarks.literal import LiteralDssp
from benchmarks.timing import SIZES
from references.scenes import motorcycle_at

_DOMAINS, _CAMERAS = 50, 6
_DRIVE = Drive(2_000_000, frames=12, camera=Camera.from_hfov(*SIZES[0], 70))
Work = Callable[[], object]


def _with_many_domains(estimator: DepthEstimator) -> DepthEstimator:
    with tempfile.TemporaryDirectory() as bank:
        crowded = DepthEstimator(estimator.settings, bank=bank)
        starters = cycle(crowded.catalogue.starters.values())
        for number in range(_DOMAINS - len(crowded.catalogue.domains)):
            crowded.catalogue.bank.add(replace(next(starters), name=f"copy{number}"))
        crowded.reload()
    return crowded


def _large(estimator: DepthEstimator) -> DepthEstimator:
    """With a random encoder, which takes the same time and needs no download."""
    settings, large = replace(estimator.settings, model="large"), DepthEstimator(sharing=estimator)
    torch.manual_seed(0)
    encoder = Encoder(LARGE).to(estimator.selector_for().encoder.device)
    large.selector = Selector(settings, Catalogue.load(settings), encoder)
    large.network = open_network(settings, encoder)
    return large


def _streaming(estimator: DepthEstimator, frames: list[Frame], **changes: str) -> Work:
    """There and back again, so that the pictures never jump."""
    mine, coming = (
        DepthEstimator(estimator.settings, sharing=estimator, **changes),
        cycle(frames + frames[-2:0:-1]),
    )
    return lambda: mine.of(replace(next(coming), stamp_ns=0), stream=True)


def _with_cloud(estimator: DepthEstimator, frame: Frame) -> object:
    depth = estimator.of(frame, stream=True)
    return cloud_points(depth.metres, depth.image, depth.camera)


def _together(rig: list[DepthEstimator], frame: Frame) -> object:
    jobs = [one.admit(frame, stream=True) for one in rig]
    return [depth() for depth in DepthEstimator.start(jobs)]


def feature_jobs(estimator: DepthEstimator, frame: Frame) -> dict[str, Work]:
    """By name. `frame` is the usual one."""
    drive, own = (
        [one for one, _ in render_drive(_DRIVE)],
        partial(DepthEstimator, sharing=estimator),
    )
    domains = [
        one
        for one in (estimator.catalogue.base, *estimator.catalogue.domains.values())
        if one.tensors
    ]
    device = estimator.selector_for().encoder.device
    literal = LiteralDssp(domains, as_path(estimator.settings.encoder), device)
    lens = replace(frame.camera, distortion=(-0.2, 0.05, 0.0, 0.0))
    return {
        "covers off": _streaming(estimator, [frame], covers="off"),
        "quality fast": _streaming(estimator, [frame], quality="fast"),
        "quality accurate": _streaming(estimator, [frame], quality="accurate"),
        f"{_DOMAINS} domains": _streaming(_with_many_domains(estimator), [frame]),
        "a distorting lens": _streaming(estimator, [replace(frame, camera=lens)]),
        "motion, driving": _streaming(estimator, drive),
        "dorn, driving": _streaming(estimator, drive, method="dorn", motion="off"),
        "dorn and motion": _streaming(estimator, drive, method="dorn"),
        **{
            "{}x{} with a cloud".format(*size): partial(_with_cloud, own(), motorcycle_at(*size))
            for size in SIZES[1:]
        },
        f"{_CAMERAS} cameras together": partial(_together, [own() for _ in range(_CAMERAS)], frame),
        "large": partial(_large(estimator).of, frame, stream=True),
        "literal DSSP": partial(literal, frame.image, frame.camera),
    }
