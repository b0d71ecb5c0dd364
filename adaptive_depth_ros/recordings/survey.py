"""What a bag holds, and what it lacks for `run` and `learn`."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from adaptive_depth_ros.errors import DepthError, RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.messages.images import encoding_of
from adaptive_depth_ros.recordings.bag import CLOUD, ODOMETRY, TF_TYPES, Bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames, static_transforms
from adaptive_depth_ros.recordings.topics import camera_topics, truth_topics
from adaptive_depth_ros.recordings.transforms import is_static
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

_SAMPLES = 4


@dataclass(frozen=True)
class Survey:
    """Lines of text under headings, and a few frames with their truth."""

    sections: dict[str, list[str]]
    samples: list[Frame]


def _sample(bag: Bag, camera: CameraSettings, truth: TruthSettings | None) -> list[Frame]:
    source, faults = BagFrames(bag, camera, truth), Counter[str]()
    every = math.ceil(source.count(RangeSettings()) / _SAMPLES)
    frames = [
        f for f in source.read(RangeSettings(every=every), faults) if not truth or f.has_truth
    ]
    if not frames:
        raise RecordingError(
            next(iter(faults), "none of the truth falls inside the image; check the transforms")
        )
    return frames


def _describe_camera(bag: Bag, topic: str, settings: CameraSettings) -> str:
    try:
        frame = _sample(bag, replace(settings, image_topic=topic), None)[0]
    except DepthError as error:
        return f"{topic}: unusable: {error}"
    camera = frame.camera
    hfov_deg = math.degrees(2 * math.atan(camera.width / 2 / camera.fx))
    lens = f"{camera.distortion_model} distortion" if camera.distorted else "no distortion"
    return (
        f"{topic}: {camera.width}x{camera.height} {encoding_of(bag.first(topic))} in "
        f"{frame.frame_id}, {hfov_deg:.0f} degrees wide, {lens}"
    )


def _describe_truth(bag: Bag, topic: str) -> str:
    message = bag.first(topic)
    kind = "point cloud" if bag.types[topic] == CLOUD else f"{encoding_of(message)} depth image"
    return f"{topic}: {kind} in {message.header.frame_id}"


def _describe_samples(frames: list[Frame]) -> str:
    depths = np.concatenate(
        [f.truth_m[np.isfinite(f.truth_m)] for f in frames if f.truth_m is not None]
    )
    near, far = np.percentile(depths, (1, 99))
    points = len(depths) // len(frames)
    return f"ready, with {points} true points a frame from {near:.1f} to {far:.1f} m"


def survey(bag: Bag, camera: CameraSettings, truth: TruthSettings) -> Survey:
    """Try the bag as `run` and `learn` would read it."""
    verdicts, samples = [], []
    for command, wanted in (("run", None), ("learn", truth)):
        try:
            frames = _sample(bag, camera, wanted)
        except DepthError as error:
            verdicts.append(f"{command}: not ready: {error}")
        else:
            samples = frames if wanted else []
            verdicts.append(f"{command}: {_describe_samples(frames) if wanted else 'ready'}")
    static = [f"{parent} -> {child}" for child, parent in static_transforms(bag).parents.items()]
    sections = {
        "Cameras": [_describe_camera(bag, topic, camera) for topic in camera_topics(bag)],
        "Truth": [_describe_truth(bag, topic) for topic in truth_topics(bag)],
        "Static transforms": static,
        "Motion": [t for t in bag.topics(ODOMETRY, *TF_TYPES) if not is_static(t)],
        "Commands": verdicts,
    }
    return Survey(sections, samples)
