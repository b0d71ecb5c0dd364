"""The RealSense Viewer's bags, which keep beside each stream what ROS keeps in TF and headers."""

from dataclasses import replace

import numpy as np

from adaptive_depth_ros.geometry.poses import Pose, pose_matrix, pose_values
from adaptive_depth_ros.recordings.bag import Bag
from adaptive_depth_ros.recordings.topics import first_leads_ns
from adaptive_depth_ros.recordings.transforms import is_pose, values_of
from adaptive_depth_ros.settings import TruthSettings

_TRANSFORM = "geometry_msgs/msg/Transform"


def _stream_from_reference(bag: Bag, image_topic: str) -> Pose | None:
    """/device/sensor/stream/image/data has it on /device/sensor/stream/tf/N."""
    prefix = image_topic.removesuffix("image/data") + "tf/"
    for topic in (topic for topic in bag.topics(_TRANSFORM) if topic.startswith(prefix)):
        values = values_of((message := bag.first(topic)).translation, message.rotation)
        if is_pose(values):
            return pose_matrix(values)
    return None


def completed(settings: TruthSettings, bag: Bag, image_topic: str) -> TruthSettings:
    """A Viewer bag's word on its depth's pose, unit and clock, where the user is silent.

    Its streams are paired by log time, as the Viewer plays them.
    """
    topic = settings.truth_topic
    colour, depth = (_stream_from_reference(bag, one) for one in (image_topic, topic))
    if colour is None or depth is None:
        return settings
    unit = topic.rsplit("/", 3)[0] + "/option/Depth Units/value"
    scale = round(bag.first(unit).data * 1000, 6) if bag.counts[unit] else 1
    pose = " ".join(map(str, pose_values(colour @ np.linalg.inv(depth))))
    offset_s = (first_leads_ns(bag, image_topic)[-1] - first_leads_ns(bag, topic)[-1]) / 1e9
    return replace(
        settings,
        extrinsic=settings.extrinsic or pose,
        truth_scale=scale if settings.truth_scale == 1 else settings.truth_scale,
        time_offset=settings.time_offset or offset_s,
    )
