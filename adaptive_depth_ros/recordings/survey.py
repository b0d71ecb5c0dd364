"""What a bag holds, and what it lacks for `run` and `learn`."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from adaptive_depth_ros.errors import DepthError, RecordingError
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.poses import Pose, angle_rad, length, relative
from adaptive_depth_ros.messages.fields import stamp_ns
from adaptive_depth_ros.messages.images import encoding_of
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.recordings.bag import ODOMETRY, SCAN, TF_TYPES, Bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames, usual_lead
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.recordings.topics import (
    CLOUDS,
    IMAGES,
    camera_topics,
    first_intact,
    labelling_topic,
    truth_topics,
)
from adaptive_depth_ros.recordings.transforms import is_static
from adaptive_depth_ros.settings import FEWEST_FRAMES, CameraSettings, RangeSettings, TruthSettings

_SAMPLES = 4
_CLIPS, _CLIP_FRAMES = 10, 30
_LEAST_STEP_M, _LEAST_RADIUS_M = 0.04, 0.5
"""Motion measures nothing over a shorter step, or in a tighter turn."""


@dataclass(frozen=True)
class Survey:
    """Lines of text under headings, and a few frames with their truth."""

    sections: dict[str, list[str]]
    samples: list[Frame]


def _sample(
    bag: Bag, camera: CameraSettings, truth: TruthSettings | None, notes: Notes
) -> list[Frame]:
    source, faults = BagFrames(bag, camera, truth, notes=notes), Counter[str]()
    every = math.ceil(source.count(RangeSettings()) / _SAMPLES)
    frames = [
        f for f in source.read(RangeSettings(every=every), faults) if not truth or f.has_truth
    ]
    if not frames:
        raise RecordingError(
            next(iter(faults), "none of the truth falls inside the image; check the transforms")
        )
    return frames


def _describe_camera(bag: Bag, topic: str, settings: CameraSettings, notes: Notes) -> str:
    try:
        frame = _sample(bag, replace(settings, image_topic=topic), None, notes)[0]
    except DepthError as error:
        return f"{topic}: unusable: {error}"
    camera = frame.camera
    hfov_deg = math.degrees(2 * math.atan(camera.width / 2 / camera.fx))
    lens = f"{camera.distortion_model} distortion" if camera.distorted else "no distortion"
    lens += f", turned upright by {90 * frame.turns} degrees" if frame.turns else ""
    return (
        f"{topic}: {camera.width}x{camera.height} {encoding_of(bag.first(topic))} in "
        f"{frame.frame_id}, {hfov_deg:.0f} degrees wide, {lens}"
    )


def _describe_truth(bag: Bag, topic: str) -> str:
    message = bag.first(topic)
    kind = "point cloud" if bag.types[topic] in CLOUDS else f"{encoding_of(message)} depth image"
    return f"{topic}: {kind} in {message.header.frame_id}"


def _describe_clock(bag: Bag, topic: str) -> str:
    message = first_intact(bag, topic)
    if hasattr(message, "header") and not stamp_ns(message):
        return f"{topic}: its stamps are zero"
    lead = usual_lead(bag, topic)
    return f"{topic}: {lead.most_ns / 1e9:+.3f} s" + ", so on another clock" * lead.is_foreign


def _static_links(bag: Bag) -> list[str]:
    topics = list(filter(is_static, bag.topics(*TF_TYPES)))
    links = (
        f"{one.header.frame_id} -> {one.child_frame_id}" + f" on {record.topic}" * (len(topics) > 1)
        for record in bag.records(topics)
        for one in bag.decode(record).transforms
    )
    return list(dict.fromkeys(links))


def _describe_samples(frames: list[Frame]) -> str:
    depths = np.concatenate(
        [f.truth_m[np.isfinite(f.truth_m)] for f in frames if f.truth_m is not None]
    )
    near, far = np.percentile(depths, (1, 99))
    points = len(depths) // len(frames)
    return f"ready, with {points} true points a frame from {near:.1f} to {far:.1f} m"


def _travel(path: Path, camera: CameraSettings, notes: Notes) -> tuple[str, bool]:
    """What odometry says of stretches from the bag's whole length, and whether that will do."""
    faults, steps, mounted, looked = Counter[str](), list[Pose](), True, 0
    with open_recording(path, camera, notes=notes) as recording:
        total = recording.count(RangeSettings()) or 1
        count = 1 if total <= _CLIPS * _CLIP_FRAMES else _CLIPS
        for clip in recording.clips(RangeSettings(), count, faults):
            last = None
            for frame in islice(clip, _CLIPS * _CLIP_FRAMES // count):
                looked += 1
                if not frame.odometry:
                    continue
                pose, mounted = frame.odometry
                if last is None or length(step := relative(last, pose)) > _LEAST_STEP_M:
                    steps += [] if last is None else [step]
                    last = pose
    useful = sum(length(step) > _LEAST_RADIUS_M * angle_rad(step) for step in steps)
    way = f"{sum(map(length, steps)):.1f} m in {looked} of {total} frames"
    if useful < FEWEST_FRAMES:
        reason = next(iter(faults), "it stands still, only turns, or has no odometry")
        return f"the camera moved too little to learn from ({way}): {reason}", False
    remark = "" if mounted else "; with no TF to the camera, only the distance is used"
    return f"the camera moved enough to learn from ({way}){remark}", True


def _learning(
    bag: Bag, camera: CameraSettings, truth: TruthSettings, travel: tuple[str, bool], notes: Notes
) -> tuple[str, list[Frame]]:
    topic = labelling_topic(bag, truth.truth_topic)
    if topic is None and not travel[1]:
        raise RecordingError(f"no truth topic, and {travel[0]}")
    if topic is None:
        return "ready, from the camera's motion", []
    frames = _sample(bag, camera, replace(truth, truth_topic=topic), notes)
    beside = ", and the camera's motion" * (travel[1] and bag.types[topic] == SCAN)
    return _describe_samples(frames) + beside, frames


def survey(bag: Bag, camera: CameraSettings, truth: TruthSettings) -> Survey:
    """Try the bag as `run` and `learn` would read it."""
    moving = [topic for topic in bag.topics(*TF_TYPES) if not is_static(topic)]
    sources, samples = [*bag.topics(ODOMETRY), *moving], list[Frame]()
    verdicts, travel, notes = {}, ("there is no odometry", False), Notes()
    try:
        _sample(bag, camera, None, notes)
        verdicts["run"] = "ready"
        travel = _travel(bag.path, camera, notes) if sources else travel
        verdicts["learn"], samples = _learning(bag, camera, truth, travel, notes)
    except DepthError as error:
        verdicts = dict.fromkeys(("run", "learn"), f"not ready: {error}") | verdicts
    stamped = [*bag.topics(*IMAGES, *CLOUDS, SCAN), *sources]
    sections = {
        "Cameras": [_describe_camera(bag, topic, camera, notes) for topic in camera_topics(bag)],
        "Truth": [_describe_truth(bag, topic) for topic in truth_topics(bag)],
        "Static transforms": _static_links(bag),
        "Stamp minus log time": [_describe_clock(bag, topic) for topic in stamped],
        "Motion": [*sources, travel[0]] if sources and verdicts["run"] == "ready" else sources,
        "Commands": [f"{command}: {verdict}" for command, verdict in verdicts.items()],
    }
    return Survey(sections, samples)
