"""Accuracy without learning, and how it holds under other lenses, noise and mounts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
import typer

from adaptive_depth_ros import DepthEstimator, Settings
from adaptive_depth_ros.cli.options import with_settings
from adaptive_depth_ros.cli.terminal import print_table
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.pretraining.rendering.frames import render
from benchmarks.corruptions import with_noise
from benchmarks.data import DataFolder, MeasuringSet, load_all, measure

UNTRAINED_SEEDS = range(1_000_000, 1_000_100)


def _median_ratio(first: np.ndarray, second: np.ndarray) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    return float(np.median(first[both]) / np.median(second[both]))


def lens_shifts(estimator: DepthEstimator, frame: Frame) -> list[float]:
    """How far the same pixels' median depth moves under a 1.5x crop, half size and double size."""
    depth_m, (height, width) = estimator(frame.image, frame.camera).metres, frame.image.shape[:2]
    left, top = width // 6, height // 6
    window = np.s_[top : height - top, left : width - left]
    cropped = estimator(
        frame.image[window], frame.camera.cropped(left, top, width - 2 * left, height - 2 * top)
    )
    ratios = [_median_ratio(cropped.metres, depth_m[window])]
    for factor, method in ((0.5, cv2.INTER_AREA), (2, cv2.INTER_CUBIC)):
        image = cv2.resize(frame.image, None, fx=factor, fy=factor, interpolation=method)
        other_m = estimator(image.astype(np.uint8), frame.camera).metres
        ratios.append(
            _median_ratio(
                cv2.resize(other_m, (width, height), interpolation=cv2.INTER_NEAREST_EXACT), depth_m
            )
        )
    return [abs(ratio - 1) for ratio in ratios]


def jitter(estimator: DepthEstimator, frame: Frame) -> float:
    """The standard deviation of scale over a stream of noisy copies of one frame."""
    rng = np.random.default_rng(0)
    estimator.reset()
    noisy = (with_noise(frame.image, rng) for _ in range(12))
    depths = [estimator(image, frame.camera, stream=True).metres[::4, ::4] for image in noisy]
    return float(np.std(np.log([_median_ratio(depth_m, depths[0]) for depth_m in depths])))


def _percent(values: Iterable[float]) -> list[str]:
    return [f"{value:.2%}" for value in values]


def _default_table(estimator: DepthEstimator, sets: dict[str, MeasuringSet]) -> None:
    rows = []
    for name, data in sets.items():
        mean, domains = measure(estimator, data)
        ratios = (mean["surest_half"] / mean["abs_rel"], mean["stated"] / mean["abs_rel"])
        used = ", ".join(
            f"{domain} {n / domains.total():.0%}" for domain, n in domains.most_common()
        )
        rows.append((name, f"{mean['abs_rel']:.4f}", used, *ratios, f"{mean['false_sky']:.3%}"))
    print_table(
        ("set", "AbsRel", "domains", "surest half / all", "stated / observed", "false sky"), rows
    )


def _robustness_table(estimator: DepthEstimator, sets: dict[str, MeasuringSet]) -> None:
    rows = []
    for name, data in sets.items():
        frames = data.thinned().frames
        shifts = np.array([lens_shifts(estimator, frame) for frame in frames])
        noise = float(np.mean([jitter(estimator, frame) for frame in frames[::5]]))
        rows.append(
            (name, *_percent([*shifts.mean(0), shifts[:, 0].max(), shifts[:, 1:].max(), noise]))
        )
    print_table(
        ("set", "1.5x crop", "half size", "double size", "worst crop", "worst resize", "jitter"),
        rows,
    )


@with_settings
def main(
    data: DataFolder,
    brief: Annotated[bool, typer.Option(help="The first table alone.")] = False,
    frames: Annotated[int, typer.Option(help="About so many a set, not as a stream.")] = 0,
    *,
    settings: Settings,
) -> None:
    """Print every accuracy table. Give an empty --bank to measure the shipped weights alone."""
    sets, estimator = load_all(data), DepthEstimator(settings)
    if frames:
        sets = {name: one.thinned(frames) for name, one in sets.items()}
    _default_table(estimator, sets)
    if brief:
        return
    _robustness_table(estimator, sets)
    mounts = [
        (m, measure(estimator, MeasuringSet([render(s, m) for s in UNTRAINED_SEEDS]))[0]["abs_rel"])
        for m in (0.3, 1.5)
    ]
    print_table(("rendered mount (m)", "AbsRel"), mounts)
    variants = {
        "fast": replace(settings, quality="fast"),
        "accurate": replace(settings, quality="accurate"),
        "float32": replace(settings, runtime="torch", device="cpu"),
    }
    rows = [
        (name, *(f"{measure(other, one)[0]['abs_rel']:.4f}" for one in sets.values()))
        for name, other in zip(variants, map(DepthEstimator, variants.values()), strict=True)
    ]
    print_table(("AbsRel", *sets), rows)


if __name__ == "__main__":
    typer.run(main)
