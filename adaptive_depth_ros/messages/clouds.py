"""sensor_msgs PointCloud2, and Livox's own cloud."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.messages.fields import Fields, Message, rows_of, stamp_ns

MAX_POINTS = 20_000_000
FLOAT32 = 7
CLOUD_FIELDS = ("x", "y", "z", "rgb")
_SAMPLE_TYPES = dict(
    enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), start=1)
)
_TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time")
_LONGEST_SWEEP_S = 0.5
_USUAL_POINTS = 20_000
_SMEAR_REACH = 0.03
"""Radians to each side: more than the width of any smear."""
_EDGE_ON = math.tan(math.radians(84))


def _column(message: Message, points: NDArray[np.uint8], name: str) -> NDArray | None:
    field = next((field for field in message.fields if field.name == name), None)
    if field is None:
        return None
    dtype = np.dtype(
        ("<", ">")[bool(message.is_bigendian)] + _SAMPLE_TYPES.get(field.datatype, "V0")
    )
    if not 0 < dtype.itemsize <= message.point_step - field.offset:
        raise DecodeError(
            f"field {name} (type {field.datatype}, offset {field.offset}) fits no point"
        )
    return np.ascontiguousarray(points[:, field.offset : field.offset + dtype.itemsize]).view(
        dtype
    )[:, 0]


def _delays_s(times: NDArray, stamp_s: float) -> NDArray[np.float64] | None:
    """Each point's time after the stamp. Drivers differ in unit and origin, and say neither."""
    for unit_s in (1.0, 1e-9, 1e-3, 1e-6):
        for origin_s in (stamp_s, 0.0):
            delays = times.astype(np.float64) * unit_s - origin_s
            if abs(delays).max() < _LONGEST_SWEEP_S and np.ptp(delays) > _LONGEST_SWEEP_S / 1000:
                return delays
    return None


def _columns(message: Message) -> tuple[NDArray, NDArray | None]:
    """A PointCloud2's (N, 3) points, and their times if it has any."""
    row_bytes = message.width * message.point_step
    step = message.row_step if message.height > 1 and message.row_step else row_bytes
    points = rows_of(message, message.height, step, row_bytes)
    points = points.reshape(message.width * message.height, message.point_step)
    axes = [axis for name in "xyz" if (axis := _column(message, points, name)) is not None]
    if len(axes) < 3:
        raise DecodeError(
            f"the cloud has fields {[field.name for field in message.fields]}, not x, y and z"
        )
    times = (c for name in _TIME_FIELDS if (c := _column(message, points, name)) is not None)
    return np.stack(axes, axis=1), next(times, None)


def _livox_columns(message: Message) -> tuple[NDArray, NDArray]:
    if isinstance(points := message.points, np.ndarray) and points.dtype.names:
        return np.stack([points[axis] for axis in "xyz"], 1), points["offset_time"]
    try:
        rows = [(point.x, point.y, point.z, point.offset_time) for point in points]
    except AttributeError as error:
        raise DecodeError(
            "the Livox CustomMsg is not defined as its driver defines it: "
            "its points have no x, y, z and offset_time"
        ) from error
    table = np.reshape(rows, (-1, 4))
    return table[:, :3], table[:, 3]


def is_cloud(message: Message) -> bool:
    """Whether this is a PointCloud2 or a Livox CustomMsg."""
    return hasattr(message, "point_step") or hasattr(message, "points")


def decode_cloud(message: Message) -> tuple[Floats, NDArray[np.float64] | None]:
    """The measured points, (N, 3), and their seconds after the stamp if the cloud has times."""
    is_livox = hasattr(message, "points")
    count = len(message.points) if is_livox else message.width * message.height
    if count > MAX_POINTS:
        raise DecodeError(f"the cloud has {count} points; the limit is {MAX_POINTS}")
    xyz, times = _livox_columns(message) if is_livox else _columns(message)
    xyz = xyz.astype(np.float32)
    measured = np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)
    if times is None or not measured.any():
        return xyz[measured], None
    return xyz[measured], _delays_s(times[measured], stamp_ns(message) / 1e9)


def _smeared_down(inverse: Floats, pitch: float) -> NDArray[np.bool_]:
    """Samples that hang between a near and a far surface, along the first axis.

    Inverse depth is linear across any plane, even a road seen almost edge-on. So a steep slope is
    a smear only if it does not carry on to either side.
    """
    reach = max(round(_SMEAR_REACH / pitch), 3)
    padded = np.pad(inverse, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    before, after = (
        inverse - padded[reach - 1 : -reach - 1],
        padded[reach + 1 : 1 - reach] - inverse,
    )
    steep = (before * after > 0) & (abs(before + after) / 2 > inverse * pitch * _EDGE_ON)
    carried_on = abs(padded[2 * reach :] - padded[: -2 * reach]) / reach
    return steep & (abs(before + after) > 1.5 * carried_on)


def cloud_points(depth_m: Floats, image: Pixels, camera: Camera, stride: int = 0) -> Floats:
    """Every `stride`th pixel as x, y, z and packed colour, (N, 4), without sky or smears."""
    stride = stride or max(round(math.sqrt(depth_m.size / _USUAL_POINTS)), 1)
    z = depth_m[::stride, ::stride]
    # The image may be a reduced copy.
    down, across = (
        np.arange(0, n, stride) * image.shape[axis] // n for axis, n in enumerate(depth_m.shape)
    )
    colours = image.take(down, 0).take(across, 1)
    inverse, pitch = np.reciprocal(z), stride / camera.focal
    keep = np.isfinite(z) & ~_smeared_down(inverse, pitch) & ~_smeared_down(inverse.T, pitch).T
    rows, columns = np.nonzero(keep)
    points = np.empty((len(rows), 4), np.float32)
    points[:, 2] = z[keep]
    points[:, 0] = (columns * stride - camera.cx) / camera.fx * points[:, 2]
    points[:, 1] = (rows * stride - camera.cy) / camera.fy * points[:, 2]
    if any(camera.centre_m):
        points[:, :3] += camera.centre_m
    # Opaque colours could spell NaN as floats, which readers would drop; so alpha stays 0.
    points.view(np.uint32)[:, 3] = (
        cv2.cvtColor(colours, cv2.COLOR_RGB2BGRA).view(np.uint32)[keep, 0] & 0xFFFFFF
    )
    return points


def cloud_fields(points: Floats, point_field: Callable[..., Message]) -> Fields:
    """A PointCloud2 of `cloud_points` or (N, 3) points, laid out in `point_field` messages."""
    return {
        "fields": [
            point_field(name=name, offset=4 * index, datatype=FLOAT32, count=1)
            for index, name in enumerate(CLOUD_FIELDS[: points.shape[1]])
        ],
        "height": 1,
        "width": len(points),
        "is_bigendian": False,
        "point_step": 4 * points.shape[1],
        "row_step": points.nbytes,
        "is_dense": True,
        "data": points.reshape(-1).view(np.uint8),
    }
