"""Real messages, bags and frame folders for tests."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import torch
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from adaptive_depth_ros import Camera
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.evaluation.metrics import score, without_anchors
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.pictures import resize_nearest
from adaptive_depth_ros.learning.domain_fit import PRESETS
from adaptive_depth_ros.learning.stages import Plan
from adaptive_depth_ros.messages.camera_info import info_fields
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.model import DESCRIPTOR_SIZE, DomainWeights
from adaptive_depth_ros.networks.dinov2.sizes import SMALL
from adaptive_depth_ros.pretraining.rendering.drives import Drive, render_drive, with_cheap_odometry
from adaptive_depth_ros.recordings import bag as bags
from adaptive_depth_ros.recordings.bag_writer import (
    build,
    build_header,
    build_odometry,
    build_vector,
    create_bag,
    write_recording,
)
from adaptive_depth_ros.recordings.folder import write_frame, write_index
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.recordings.motorcycle import motorcycle
from adaptive_depth_ros.settings import CameraSettings, RangeSettings

CAMERA = Camera(64, 48, 50.0, 50.0, 31.5, 23.5)
SCANNER_IN_CAMERA = "0 0 0 0.5 -0.5 0.5 0.5"
BRIEF = replace(
    PRESETS["quick"],
    anchored_stretch=1.0,
    plan=Plan(
        2,
        cached_steps=40,
        encoded=8,
        pool=8,
        whole_every=4,
        prompt_steps=2,
        decoder_rate=3e-4,
        adapter_rate=1e-4,
    ),
)
SECOND = 10**9
LEVEL, OPTICAL = (0, 0, 0, 1), (-0.5, 0.5, -0.5, 0.5)
POINT_TYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}


def noise(seed=0, camera=CAMERA):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (camera.width, camera.height))


def image(array, encoding, *, padding=0, big_endian=False, height=None, at_ns=0, frame="camera"):
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(
        ordered.reshape(len(array), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=7
    )
    return build(
        bags.IMAGE,
        header=build_header(at_ns, frame),
        height=height or len(array),
        width=array.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def compressed(data, form, at_ns=0, frame="camera"):
    return build(
        bags.COMPRESSED_IMAGE,
        header=build_header(at_ns, frame),
        format=form,
        data=np.frombuffer(data, np.uint8),
    )


def encoded(array, ending=".png"):
    return cv2.imencode(ending, array)[1].tobytes()


def info(camera=CAMERA, roi=(0, 0, 0, 0), at_ns=0, frame="camera", **changes):
    window = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    region = build("sensor_msgs/msg/RegionOfInterest", do_rectify=False, **window)
    return build(
        bags.CAMERA_INFO,
        header=build_header(at_ns, frame),
        roi=region,
        **info_fields(camera) | changes,
    )


def cloud(points, at_ns=0, frame="lidar", **extra):
    """From a structured array, or from (N, 3) points and further named columns."""
    if not points.dtype.names:
        points = np.rec.fromarrays(
            [*points.astype("f4").T, *extra.values()], names=[*"xyz", *extra]
        )
    fields = [
        build(
            "sensor_msgs/msg/PointField",
            name=name,
            offset=offset,
            datatype=POINT_TYPES[dtype.str[1:]],
            count=1,
        )
        for name, (dtype, offset) in points.dtype.fields.items()
    ]
    return build(
        bags.CLOUD,
        header=build_header(at_ns, frame),
        height=1,
        width=len(points),
        fields=fields,
        is_bigendian=any(points.dtype[name].byteorder == ">" for name in points.dtype.names),
        point_step=points.itemsize,
        row_step=points.nbytes,
        is_dense=False,
        data=np.frombuffer(points.tobytes(), np.uint8),
    )


def tf(*links, at_ns=0):
    """From (parent, child, translation, quaternion) tuples."""
    transforms = [
        build(
            "geometry_msgs/msg/TransformStamped",
            header=build_header(at_ns, parent),
            child_frame_id=child,
            transform=build(
                "geometry_msgs/msg/Transform",
                translation=build_vector("Vector3", shift),
                rotation=build_vector("Quaternion", turn),
            ),
        )
        for parent, child, shift, turn in links
    ]
    return build(bags.TF_TYPES[0], transforms=transforms)


def odometry(at_ns, position, turn=(0, 0, 0, 1)):
    return build_odometry(at_ns, [*position, *turn], "base_link")


def write_bag(path, records):
    """From (topic, logged_ns, message) tuples."""
    with create_bag(path) as bag:
        for record in sorted(records, key=lambda record: record[1]):
            bag.write(*record)
    return path


def camera_records(count=5, period_ns=SECOND // 10, topic="/camera/image_raw"):
    for number in range(count):
        at_ns = 10 * SECOND + number * period_ns
        yield topic, at_ns, image(noise(number), "rgb8", at_ns=at_ns)
        yield topic.rpartition("/")[0] + "/camera_info", at_ns, info(at_ns=at_ns)


def place_frames(count=24, scale=3.0):
    """A pan across the motorcycle photo, as if everything were `scale` times as large.

    By default, then, even a perfect model has something to learn.
    """
    photo = motorcycle()
    for number in range(count):
        left, top = round(330 * number / count), 90 + 40 * (number % 3)
        window = np.s_[top : top + 300, left : left + 400]
        truth_m = resize_nearest(photo.truth_m[window] * scale, 200, 150)
        yield Frame(
            f"{number:03d}",
            photo.image[window],
            photo.camera.cropped(left, top, 400, 300),
            truth_m=truth_m,
        )


def write_place(folder, **options):
    write_index([write_frame(frame, folder) for frame in place_frames(**options)], folder)
    return folder


def small_domain(name, seed=0, centre=None, size=SMALL):
    torch.manual_seed(seed)
    centre = torch.zeros(DESCRIPTOR_SIZE) if centre is None else centre
    routing = {
        "descriptors": centre + 0.001 * torch.randn(8, DESCRIPTOR_SIZE),
        "handicap": torch.ones(1),
    }
    weights = DomainWeights(DecoderShape(32, 1, 4, 8, encoder=size.name), 2)
    return Domain.from_weights(
        name, weights, routing, about={"seed": seed}, encoder_sha256=size.sha256
    )


def scaled_domain(estimator, name, factor, frame):
    """The base model with its depth multiplied by `factor`, routed to frames like `frame`."""
    base = estimator.catalogue.base
    seen = estimator.network(frame.image, frame.camera, base, "balanced").descriptor
    shift = {"adapter.shift_out.bias": torch.tensor([np.log(factor)]).half()}
    routing = {"descriptors": torch.from_numpy(seen)[None].half(), "handicap": torch.ones(1).half()}
    return replace(base, name=name, tensors=base.tensors | shift, routing=routing, about={})


def misjudged(estimator, frames, factor):
    """The frames in a world so scaled that the estimator puts it `factor` times too far."""
    ratio = np.median(
        [
            np.nanmedian(estimator(f.image, f.camera).metres) / np.nanmedian(f.truth_m)
            for f in frames
        ]
    )
    return [replace(f, truth_m=f.truth_m * np.float32(ratio / factor)) for f in frames]


def streamed(estimator, frames, **options):
    return [estimator(f.image, f.camera, stream=True, range_m=f.range_m, **options) for f in frames]


def apart(first, second):
    """The mean difference of two results in log depth, where neither has sky."""
    both = np.isfinite(first.metres + second.metres)
    return float(np.mean(abs(np.log(first.metres[both] / second.metres[both]))))


def abs_rel(estimator, frames):
    """Over a stream, without the points that it was given."""
    pairs = zip(frames, streamed(estimator, frames), strict=True)
    return np.mean(
        [score(d.metres, without_anchors(f.truth_m, d.anchors))["abs_rel"] for f, d in pairs]
    )


def write_motorcycle_bag(path, frames):
    """The photo as a still camera's recording, with a depth camera for truth."""
    stamps = (SECOND + n * SECOND // 10 for n in range(frames))
    write_recording(path, (replace(motorcycle(), stamp_ns=at, logged_ns=at) for at in stamps))


def driven(seed=9_000_010, camera=Camera.from_hfov(400, 300, 70), **changes):  # noqa: B008
    """A rendered drive with cheap odometry."""
    rendered = render_drive(Drive(seed, camera=camera, **{"frames": 12} | changes))
    return list(with_cheap_odometry(frame for frame, _ in rendered))


def scan_of(frame, beams=100):
    """The fields of what a scanner at the camera would measure along the picture's horizon."""
    camera, angles = frame.camera, np.linspace(-0.25, 0.25, beams)
    columns = np.rint(camera.cx - np.tan(angles) * camera.fx).astype(int)
    ranges_m = (frame.truth_m[round(camera.cy), columns] / np.cos(angles)).astype("f4")
    return {
        "angle_min": -0.25,
        "angle_increment": 0.5 / (beams - 1),
        "range_max": 90.0,
        "ranges": ranges_m,
    }


def scan(at_ns, frame="laser", **fields):
    unset = dict.fromkeys(("angle_max", "time_increment", "scan_time", "range_min"), 0.0)
    return build(
        bags.SCAN,
        header=build_header(at_ns, frame),
        intensities=np.zeros(0, "f4"),
        **unset | fields,
    )


def video_packets(pictures, encoder="libx264", **options):
    """Each packet with the number of its picture, in the order sent. Every eighth is a keyframe."""
    import av

    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = pictures[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 10)
    quiet = {"x265-params": "log-level=none:scenecut=0"} if "265" in encoder else {}
    context.options = (
        {"g": "8", "sc_threshold": "0", "crf": "12", "tune": "zerolatency"} | quiet | options
    )
    packets = []
    for number, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
        frame.pts = number
        packets += context.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in packets + context.encode(None)]


def read_bag(path, records, truth=None, chosen=None, **camera):
    """The frames of a new bag, its faults, and its notes."""
    faults = Counter()
    with open_recording(write_bag(path, records), CameraSettings(**camera), truth) as recording:
        frames = list(recording.read(chosen or RangeSettings(), faults))
    return frames, faults, " ".join(recording.notes.said)


def write_foreign_bag(path, records, definitions):
    """From (topic, logged_ns, message or a function of the store's types), with more types."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    with Writer(path, version=8) as writer:
        connections = {}
        for topic, at_ns, given in sorted(records, key=lambda record: record[1]):
            message = given(store.types) if callable(given) else given
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], at_ns, store.serialize_cdr(message, kind))
    return path
