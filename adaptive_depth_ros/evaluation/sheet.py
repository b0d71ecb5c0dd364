"""Depth from several sources beside the truth, with colour scales and errors, as one picture."""

import io
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, FigureBase, SubFigure

from adaptive_depth_ros.evaluation.previews import (
    WORST_SHOWN_ERROR,
    as_dots,
    colour_depth,
    colour_error,
    own_range_m,
)
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.geometry.pictures import resize_nearest

_PANEL_INCHES = 4.0


class Scene(NamedTuple):
    """One frame, and its depth under each caption."""

    title: str
    frame: Frame
    depths_m: dict[str, Floats]
    abs_rels: dict[str, float]
    """Over the whole recording; empty if it has no truth."""


def common_range_m(depths_m: list[Floats]) -> tuple[float, float]:
    """One colour scale for them all."""
    ranges_m = np.array([own_range_m(depth_m) for depth_m in depths_m])
    return float(ranges_m[:, 0].min()), float(ranges_m[:, 1].max())


def colour_truth(truth_m: Floats, camera: Camera, range_m: tuple[float, float]) -> Pixels:
    """At the camera's size, with sparse points widened."""
    return colour_depth(as_dots(resize_nearest(truth_m, camera.width, camera.height)), range_m)


def add_depth_scale(figure: FigureBase, beside: list[Axes], range_m: tuple[float, float]) -> None:
    """The colours of `colour_depth`."""
    scale = ScalarMappable(colors.LogNorm(*range_m), colormaps["turbo_r"])
    ticks = ticker.LogLocator(subs=(1, 2, 3, 5))
    figure.colorbar(scale, ax=beside, pad=0.01, ticks=ticks, format="{x:g} m").minorticks_off()


def add_error_scale(figure: FigureBase, beside: list[Axes]) -> None:
    """The colours of `colour_error`."""
    scale = ScalarMappable(colors.Normalize(0, 100 * WORST_SHOWN_ERROR), "viridis")
    figure.colorbar(scale, ax=beside, pad=0.01, format="{x:g} %")


def _draw(figure: SubFigure, scene: Scene) -> None:
    frame, truth_m = scene.frame, scene.frame.truth_m
    rows: list[dict[str, Pixels]] = [{"camera": frame.rectified().image}]
    range_m = common_range_m([*scene.depths_m.values(), *([] if truth_m is None else [truth_m])])
    rows[0] |= {name: colour_depth(one, range_m) for name, one in scene.depths_m.items()}
    if truth_m is not None and scene.abs_rels:
        errors = {
            f"{name}: mean error {scene.abs_rels[name]:.1%}": colour_error(one, truth_m)
            for name, one in scene.depths_m.items()
        }
        rows.append({"truth": colour_truth(truth_m, frame.camera, range_m), **errors})
    figure.suptitle(scene.title, fontweight="bold", parse_math=False)
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for line, row in zip(grid, rows, strict=True):
        for axes, (caption, picture) in zip(line, row.items(), strict=True):
            axes.imshow(picture)
            axes.set_title(caption, fontsize=11)
            axes.set_axis_off()
    add_depth_scale(figure, list(grid[0]), range_m)
    for line in grid[1:]:
        add_error_scale(figure, list(line))


def draw_sheet(scenes: list[Scene], kind: str) -> bytes:
    """A png or jpg file, with one scene under another."""
    heights = [
        (1 + bool(one.abs_rels)) * (_PANEL_INCHES / one.frame.camera.aspect + 0.35) + 0.3
        for one in scenes
    ]
    width = _PANEL_INCHES * (1 + max(len(one.depths_m) for one in scenes)) + 1
    figure = Figure((width, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(scenes), squeeze=False, height_ratios=heights)[:, 0]
    for part, scene in zip(parts, scenes, strict=True):
        _draw(part, scene)
    figure.savefig(data := io.BytesIO(), format=kind, dpi=100)
    return data.getvalue()
