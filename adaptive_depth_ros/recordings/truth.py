"""True depth for an image, from a bag's depth camera or LiDAR."""

import math

import cv2
import numpy as np

from adaptive_depth_ros.geometry.camera import Floats
from adaptive_depth_ros.recordings.bag import CLOUD, SCAN, TF_TYPES, Bag, Record
from adaptive_depth_ros.recordings.range_sensor import RangeSensor
from adaptive_depth_ros.recordings.topics import choose_info, choose_odometry, choose_truth
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import TruthSettings

_HIDDEN_RATIO = 1.25


def remove_hidden(truth_m: Floats) -> Floats:
    """Drop points that the sensor saw past an object that hides them from the camera.

    Such a point has much nearer ones on all sides. On a slanted plane they lie on one side only.
    """
    inverse = np.nan_to_num(1 / truth_m)
    rows, columns = np.nonzero(inverse)
    if not len(rows):
        return truth_m
    spacing = math.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1) / len(rows))
    side = 2 * round(1.5 * spacing) + 1
    padded = np.pad(inverse, side)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))[
        side:-side, side:-side
    ]
    return np.where(closed > inverse * _HIDDEN_RATIO, np.float32(np.nan), truth_m)


def read_static_transforms(bag: Bag) -> Transforms:
    """A tree with everything on /tf_static."""
    transforms = Transforms()
    for record in bag.records(
        [topic for topic in bag.topics(*TF_TYPES) if topic.endswith("tf_static")]
    ):
        transforms.add_tf(bag.decode(record), static=True)
    return transforms


class BagSensor(RangeSensor):
    """A range sensor that is fed the records of `topics` around each image."""

    def __init__(self, bag: Bag, settings: TruthSettings) -> None:
        topic = choose_truth(bag, settings.truth_topic)
        super().__init__(topic, settings, read_static_transforms(bag))
        self._bag, self._odometry_topic = bag, choose_odometry(bag, settings.odom_topic)
        self._info_topic = None if bag.types[topic] in (CLOUD, SCAN) else choose_info(bag, topic)
        if self._info_topic:
            self.infos.append(bag.first(self._info_topic))
        moving = [topic for topic in bag.topics(*TF_TYPES) if not topic.endswith("tf_static")]
        self.topics = [topic, *moving, *filter(None, [self._odometry_topic, self._info_topic])]

    def add_record(self, record: Record) -> None:
        """Take in a record of one of `topics`."""
        message = self._bag.decode(record)
        if record.topic == self.topic:
            self.add(message, record.logged_ns)
        elif record.topic == self._info_topic:
            self.infos.append(message)
        elif record.topic == self._odometry_topic:
            self.transforms.add_odometry(message)
        else:
            self.transforms.add_tf(message, static=False)
