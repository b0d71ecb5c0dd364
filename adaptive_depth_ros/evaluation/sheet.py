"""Depth from several sources beside the truth, with colour scales and errors, as one picture."""

import io
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, SubFigure

from adaptive_depth_ros.evaluation.previews import (
    WORST_SHOWN_ERROR,
    as_dots,
    colour_depth,
    colour_error,
    own_range_m,
)
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.camera import Floats, Pixels
from adaptive_depth_ros.geometry.pictures import resize_nearest

_PANEL_INCHES = 4.0


class Scene(NamedTuple):
    """One frame, and its depth under each caption."""

    title: str
    frame: Frame
    depths_m: dict[str, Floats]
    abs_rels: dict[str, float]
    """Over the whole recording; empty if it has no truth."""


def _draw(figure: SubFigure, scene: Scene) -> None:
    frame, truth_m = scene.frame, scene.frame.truth_m
    rows: list[dict[str, Pixels]] = [{"camera": frame.rectified().image}]
    shown = [*scene.depths_m.values(), *([] if truth_m is None else [truth_m])]
    ranges_m = np.array([own_range_m(depth_m) for depth_m in shown])
    range_m = (ranges_m[:, 0].min(), ranges_m[:, 1].max())
    rows[0] |= {name: colour_depth(one, range_m) for name, one in scene.depths_m.items()}
    scales = [ScalarMappable(colors.LogNorm(*range_m), colormaps["turbo_r"])]
    if truth_m is not None and scene.abs_rels:
        dots_m = as_dots(resize_nearest(truth_m, frame.camera.width, frame.camera.height))
        errors = {
            f"{name}: mean error {scene.abs_rels[name]:.1%}": colour_error(one, truth_m)
            for name, one in scene.depths_m.items()
        }
        rows.append({"truth": colour_depth(dots_m, range_m), **errors})
        scales.append(ScalarMappable(colors.Normalize(0, 100 * WORST_SHOWN_ERROR), "viridis"))
    figure.suptitle(scene.title, fontweight="bold", parse_math=False)
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for line, row, scale, unit in zip(grid, rows, scales, ("m", "%"), strict=False):
        for axes, (caption, picture) in zip(line, row.items(), strict=True):
            axes.imshow(picture)
            axes.set_title(caption, fontsize=11)
            axes.set_axis_off()
        ticks = ticker.LogLocator(subs=(1, 2, 3, 5)) if unit == "m" else None
        bar = figure.colorbar(scale, ax=list(line), pad=0.01, ticks=ticks, format=f"{{x:g}} {unit}")
        bar.minorticks_off()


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
