"""One camera's anchors, and the order in which a frame meets them."""

import copy
import math
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor

from adaptive_depth_ros.anchors.blocked import BLOCKED_M, is_blocked
from adaptive_depth_ros.anchors.correction import (
    Correction,
    Fit,
    choose_points,
    scale_update,
    without_wild,
)
from adaptive_depth_ros.anchors.floor import Floor
from adaptive_depth_ros.anchors.fusion import fuse, remaining_error
from adaptive_depth_ros.anchors.matching import View
from adaptive_depth_ros.anchors.motion import Motion, Triangulation
from adaptive_depth_ros.anchors.odometry_check import OdometryCheck
from adaptive_depth_ros.anchors.parallax import NetworkScale
from adaptive_depth_ros.anchors.steadiness import Steadier
from adaptive_depth_ros.errors import FrameError
from adaptive_depth_ros.frame import FARTHEST_M, Frame
from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.geometry.ground import Ground, Mount
from adaptive_depth_ros.geometry.pictures import hide, resize_nearest, resized, values_at
from adaptive_depth_ros.geometry.points import Points
from adaptive_depth_ros.networks.devices import one_thread
from adaptive_depth_ros.networks.dinov2.decoder import CELLS
from adaptive_depth_ros.networks.dinov2.inputs import PATCH_BUDGETS, patch_grid
from adaptive_depth_ros.networks.protocol import Prediction
from adaptive_depth_ros.settings import Settings

_NO_METRES = (
    "the model gives relative depth, without metres, and nothing has measured them yet: "
    "move with odometry, give range_topic or camera_height, or learn this place with the same model"
)


class Anchored(NamedTuple):
    """A frame's metres, and what anchors did to them. Most fields are those of `Depth`."""

    depth_m: Floats
    scale: float
    """What anchors have multiplied the network's metres by."""
    error: Floats | None
    places: Floats | None
    corners: Floats | None
    fault: str
    figures: dict[str, float]
    labels: Points | None
    """The points of a new view, for the last layers to learn from."""


class _Measured(NamedTuple):
    fit: Fit | None = None
    ranged: Points | None = None
    seen: Triangulation | None = None
    labels: Points | None = None


class Anchors:
    """What ties a camera's frames to each other and to its floor."""

    def __init__(self) -> None:
        self._floor, self._rejections = Floor(), 0
        self.jump(keep_floor=True)

    def jump(self, *, keep_floor: bool) -> None:
        """Forget the frames before."""
        self._motion, self._steadier = Motion(OdometryCheck()), Steadier()
        self._unaided: tuple[Motion, Correction] | None = None
        self._floor = self._floor if keep_floor else Floor()

    def rescale(self, log_ratio: float) -> None:
        """Follow a network that now puts everything farther by `log_ratio`."""
        self._unaided = None
        self._floor.rescale(math.exp(log_ratio))
        self._motion.check.rescale(log_ratio)

    def __call__(
        self,
        frame: Frame,
        prediction: Prediction,
        log_depth: Tensor,
        correction: Correction,
        settings: Settings,
        *,
        is_stream: bool,
        unaided: bool,
    ) -> Anchored:
        """Apply points, or what earlier ones taught; then the floor; then the frames before.

        `log_depth` is the prediction's after adaptation. A frame with neither odometry nor range
        points may take its shape from the pictures `unaided`.
        """
        # Every network is anchored on a grid of the size of the shipped one's cells.
        rows, columns = patch_grid(frame.camera.aspect, PATCH_BUDGETS[settings.quality])
        grid, measured, shape = (CELLS * rows, CELLS * columns), _Measured(), _Measured()
        measure = partial(self._measure, frame, prediction, log_depth, grid, settings.range_points)
        if frame.odometry or frame.range_m is not None:
            self._unaided, measured = None, measure(self._motion, correction)
        elif unaided:
            self._unaided = self._unaided or (Motion(NetworkScale()), Correction())
            shape = measure(*self._unaided)
        (fit, ranged, seen, _), figures = measured, self._figures(frame, measured, shape)
        change = fit.correction if fit else correction.lasting(prediction.features, grid)
        if shape.fit:
            change = shape.fit.correction + (0 if change is None else change.mean())
        scale, changes = (1.0, []) if change is None else (math.exp(change.mean()), [change])
        if log_depth is not prediction.log_depth:
            changes.append((log_depth - prediction.log_depth).cpu().numpy())
        depth_m, factor = hide(_in_metres(prediction, changes), frame.hidden), 1.0

        if frame.mount.height_m:
            is_measured = bool(ranged or (seen and seen.confirmed))
            figures["ground"] = int(self._observe(frame, depth_m, scale, is_measured))
            log_factor = scale_update(*self._floor.innovation(scale, is_measured=is_measured), fit)
            figures["height_factor"] = factor = math.exp(log_factor)
        if (
            prediction.is_relative
            and correction.log_scale is None
            and not (fit or self._floor.has_scale)
        ):
            raise FrameError(_NO_METRES)
        if is_stream and not (ranged or (seen and seen.own) or (shape.seen and shape.seen.own)):
            factor *= self._steadier(frame.image, depth_m, factor)
        if factor != 1:
            depth_m *= factor
        if blocked := not (fit or figures.get("ground")) and is_blocked(prediction):
            figures["blocked"] = 1
        _limit(depth_m, is_blocked=blocked)
        fault = self._motion.check.fault if frame.odometry else None
        return Anchored(
            depth_m,
            scale * factor,
            remaining_error(prediction, fit, ranged),
            ranged.places if ranged else None,
            np.c_[seen.points.places, np.exp(seen.points.log_depth, dtype=np.float32)]
            if seen
            else None,
            fault.value if fault else "",
            figures,
            measured.labels or shape.labels,
        )

    def _measure(
        self,
        frame: Frame,
        prediction: Prediction,
        log_depth: Tensor,
        grid: tuple[int, int],
        most: int,
        motion: Motion,
        correction: Correction,
    ) -> _Measured:
        """Motion sees the frozen depth, so that its points owe nothing to what they have taught."""
        ranged = seen = None
        fine = log_depth.cpu().numpy()
        cells = frozen = resized(fine, grid)
        if log_depth is not prediction.log_depth:
            frozen = resized(prediction.log_depth.cpu().numpy(), grid)
        with one_thread():
            if frame.range_m is not None and (points := choose_points(frame.range_m, most)):
                # Detail that the grid has lost is no error of the network's.
                lost = values_at(fine, points.places) - values_at(cells, points.places)
                ranged = without_wild(points._replace(log_depth=points.log_depth - lost), cells)
                self._rejections += ranged is None
            if frame.odometry or frame.range_m is None:
                small_m = hide(resize_nearest(prediction.depth_m, *grid[::-1]).copy(), frame.hidden)
                view = View.of(frame.image, frame.camera, grid)
                seen = motion(view, frozen, ~np.isfinite(small_m), frame.odometry, frame.stamp_ns)
            if not (ranged or seen):
                return _Measured()
            if seen and not (seen.confirmed or ranged):
                correction = copy.copy(correction)
            fit, labels = fuse(correction, prediction, frozen, cells, ranged, seen)
        return _Measured(fit, ranged, seen, labels)

    def _figures(self, frame: Frame, measured: _Measured, shape: _Measured) -> dict[str, float]:
        fit, ranged, seen, _ = measured
        figures: dict[str, float] = {"range_points": 0, "range_rejections": self._rejections}
        if fit and ranged:
            figures |= {"range_points": len(ranged.places), "range_loss": fit.innovation}
        if frame.odometry:
            figures["motion_points"] = len(seen.points.places) if seen else 0
        if seen:
            figures["motion_scale"] = math.exp(seen.log_scale)
        if shape.seen:
            figures["parallax_points"] = len(shape.seen.points.places)
        return figures

    def _observe(self, frame: Frame, depth_m: Floats, scale: float, is_measured: bool) -> bool:
        camera, mount = frame.camera, frame.mount
        return self._floor.observe(depth_m, camera, scale, mount, is_measured=is_measured)

    def ground(self, frame: Frame, anchored: Anchored) -> tuple[Ground | None, Mount]:
        """The floor in the anchored depth, and the mount as far as the pictures bear it out."""
        if not frame.mount.height_m:
            self._observe(frame, anchored.depth_m, anchored.scale, False)
        return self._floor.plane(anchored.scale, frame.mount), self._floor.confirmed(frame.mount)


def _limit(depth_m: Floats, *, is_blocked: bool) -> None:
    if is_blocked:
        np.minimum(depth_m, BLOCKED_M, out=depth_m)
    elif not depth_m.max() <= FARTHEST_M:
        np.copyto(depth_m, FARTHEST_M, where=(depth_m > FARTHEST_M) & (depth_m < np.inf))


def _in_metres(prediction: Prediction, changes: list[Floats]) -> Floats:
    """The network's full-size depth, with `changes` to its log depth. Sky stays sky."""
    depth_m = prediction.depth_m
    if changes:
        total = np.sum([resized(one, changes[-1].shape) for one in changes], 0)
        depth_m *= resized(np.exp(total), depth_m.shape)
    if not depth_m.min() > 0:
        raise FrameError("the network gave depth that is not a positive number")
    return depth_m
