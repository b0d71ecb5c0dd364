"""A bag's camera as frames, each with its CameraInfo, its pose and, if asked for, its truth."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from adaptive_depth_ros.errors import CalibrationError, FrameError, RecordingError
from adaptive_depth_ros.frame import Frame, counting_faults
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT
from adaptive_depth_ros.geometry.poses import Odometry
from adaptive_depth_ros.messages.camera_info import info_for, info_topic_beside
from adaptive_depth_ros.messages.fields import frame_of
from adaptive_depth_ros.messages.images import frame_from_messages
from adaptive_depth_ros.recordings.bag import (
    CAMERA_INFO,
    CLOUD,
    SCAN,
    TF_TYPES,
    Bag,
    Record,
)
from adaptive_depth_ros.recordings.range_sensor import MOST_CARRIED_NS, MOST_GAP_NS, RangeSensor
from adaptive_depth_ros.recordings.topics import (
    choose_camera,
    choose_info,
    choose_truth,
    motion_topics,
    moving_tf_topics,
)
from adaptive_depth_ros.recordings.transforms import Transforms, is_static
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

_INFO_REACH_NS, _POSE_REACH_NS = 100_000_000, 500_000_000
_SEEK_BEYOND_NS = 2 * 10**9


def static_transforms(bag: Bag) -> Transforms:
    """A tree with everything on /tf_static."""
    tree = Transforms()
    for record in bag.records(list(filter(is_static, bag.topics(*TF_TYPES)))):
        tree.add_tf(bag.decode(record), static=True)
    return tree


def _sensor_in(
    bag: Bag, settings: TruthSettings, transforms: Transforms, carried_ns: int
) -> tuple[RangeSensor, list[str]]:
    """A sensor that has heard what is latched, and the topics to feed it around each image."""
    sensor = RangeSensor(choose_truth(bag, settings.truth_topic), settings, transforms, carried_ns)
    info = None if bag.types[sensor.topic] in (CLOUD, SCAN) else choose_info(bag, sensor.topic)
    if info:
        sensor.receive(info, bag.first(info), 0)
    return sensor, [sensor.topic, *filter(None, [info])]


class BagFrames:
    """Holds about a second of the bag in memory, however long it is."""

    def __init__(
        self,
        bag: Bag,
        camera: CameraSettings,
        truth: TruthSettings | None = None,
        ranges: TruthSettings | None = None,
    ) -> None:
        self.bag = bag
        self.topic = choose_camera(bag, camera.image_topic)
        self._lens = LensSource.of(camera, self.topic)
        given = camera.calibration or camera.hfov
        self._info_topic = None if given else choose_info(bag, self.topic, camera.info_topic)
        if not (given or self._info_topic):
            others = ", ".join(bag.topics(CAMERA_INFO))
            choice = f"choose one of {others} with --info-topic, or " if others else ""
            raise CalibrationError(
                f"no {info_topic_beside(self.topic)} in {bag.path}, so depth has no metric scale; "
                f"{choice}{INTRINSICS_HINT}"
            )
        self._infos = deque([bag.first(self._info_topic)] if self._info_topic else [], maxlen=256)
        self._transforms, self._unchosen = static_transforms(bag), ""
        try:
            self._motion_topics = motion_topics(bag, camera.odom_topic)
        except RecordingError as error:
            # Depth can do without odometry. Truth would be misplaced.
            if truth or camera.odom_topic:
                raise
            self._motion_topics = moving_tf_topics(bag)
            self._unchosen = f"odometry is unused: {error}"
        wanted = {"truth_m": (truth, MOST_GAP_NS), "range_m": (ranges, MOST_CARRIED_NS)}
        self._sensors = {
            name: _sensor_in(bag, settings, self._transforms, carried_ns)
            for name, (settings, carried_ns) in wanted.items()
            if settings
        }
        """By the field of `Frame` that each fills."""
        self._period_ns = max((bag.end_ns - bag.start_ns) / max(bag.counts[self.topic] - 1, 1), 1)
        self.rate_hz = 1e9 / self._period_ns

    def _span_ns(self, chosen: RangeSettings) -> tuple[int, int]:
        stop_ns = self.bag.start_ns + round(chosen.end * 1e9) if chosen.end else self.bag.end_ns + 1
        return self.bag.start_ns + round(chosen.start * 1e9), min(stop_ns, self.bag.end_ns + 1)

    def count(self, chosen: RangeSettings) -> int:
        """About how many frames `read` gives; exact for a whole bag."""
        start_ns, stop_ns = self._span_ns(chosen)
        images = min(max(stop_ns - start_ns, 0) // self._period_ns + 1, self.bag.counts[self.topic])
        return math.ceil(images / chosen.every)

    def read(self, chosen: RangeSettings, faults: Counter[str]) -> Iterator[Frame]:
        """The chosen frames. What goes wrong with single frames is counted in `faults`."""
        start_ns, stop_ns = self._span_ns(chosen)
        leap_ns = round(self._period_ns * chosen.every)
        if chosen.every == 1 or leap_ns < _SEEK_BEYOND_NS:
            yield from self._read_span(start_ns, stop_ns, chosen.every, faults)
            return
        for at_ns in range(start_ns, stop_ns, leap_ns):
            yield from islice(
                self._read_span(at_ns, min(at_ns + leap_ns, stop_ns), chosen.every, faults), 1
            )

    def _read_span(
        self, start_ns: int, stop_ns: int, every: int, faults: Counter[str]
    ) -> Iterator[Frame]:
        sensors = self._sensors.values()
        least_ns = _POSE_REACH_NS if self._motion_topics else _INFO_REACH_NS
        reach_ns = max((sensor.reach_ns for sensor, _ in sensors), default=least_ns)
        topics = [
            self.topic,
            self._info_topic or self.topic,
            *self._motion_topics,
            *(topic for _, heard in sensors for topic in heard),
        ]
        waiting: deque[Record] = deque()
        number = count()
        for record in self.bag.records(topics, start_ns - reach_ns, stop_ns + reach_ns):
            while waiting and waiting[0].logged_ns + reach_ns < record.logged_ns:
                yield from self._frame(waiting.popleft(), faults)
            with counting_faults(faults):
                if record.topic == self._info_topic:
                    self._infos.append(self.bag.decode(record))
                if record.topic in self._motion_topics:
                    self._transforms.receive(record.topic, self.bag.decode(record))
                for sensor in (sensor for sensor, heard in sensors if record.topic in heard):
                    sensor.receive(record.topic, self.bag.decode(record), record.logged_ns)
            in_span = record.topic == self.topic and start_ns <= record.logged_ns < stop_ns
            if in_span and next(number) % every == 0:
                waiting.append(record)
        for record in waiting:
            yield from self._frame(record, faults)

    def _frame(self, record: Record, faults: Counter[str]) -> list[Frame]:
        frames = []
        with counting_faults(faults):
            message = self.bag.decode(record)
            info = info_for(message, self._infos)
            frames = [
                replace(frame_from_messages(message, info, self._lens), logged_ns=record.logged_ns)
            ]
        with counting_faults(faults):
            frames = [replace(f, odometry=self._odometry_for(f)) for f in frames]
        for name, (sensor, _) in self._sensors.items():
            with counting_faults(faults):
                frames = [replace(f, **{name: sensor.depth_for(f)}) for f in frames]  # type: ignore[arg-type]
        return frames

    def _odometry_for(self, frame: Frame) -> Odometry | None:
        odometry = self._transforms.odometry(frame_of(frame.frame_id), frame.stamp_ns)
        if odometry is None and self._unchosen:
            raise FrameError(self._unchosen)
        return odometry
