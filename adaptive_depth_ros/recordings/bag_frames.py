"""A bag's camera as frames, each with its CameraInfo, its pose and, if asked for, its truth."""

import heapq
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptive_depth_ros.clocks import MOST_LATENCY_NS, Lead, shift_between
from adaptive_depth_ros.errors import CalibrationError, FrameError, RecordingError
from adaptive_depth_ros.frame import Frame, counting_faults
from adaptive_depth_ros.geometry.camera import INTRINSICS_HINT
from adaptive_depth_ros.geometry.poses import Odometry
from adaptive_depth_ros.messages.camera_info import info_for, info_topic_beside
from adaptive_depth_ros.messages.fields import Message
from adaptive_depth_ros.messages.images import ColourDecoder
from adaptive_depth_ros.messages.shots import Shot, Shots
from adaptive_depth_ros.messages.video import codec_of
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.recordings import realsense
from adaptive_depth_ros.recordings.bag import CAMERA_INFO, SCAN, Bag, Record
from adaptive_depth_ros.recordings.frame_builder import FrameBuilder
from adaptive_depth_ros.recordings.mounting import odometry_of
from adaptive_depth_ros.recordings.range_sensor import MOST_CARRIED_NS, MOST_GAP_NS, RangeSensor
from adaptive_depth_ros.recordings.topics import (
    CLOUDS,
    choose_camera,
    choose_info,
    choose_truth,
    first_intact,
    first_leads_ns,
    motion_topics,
    tf_topics,
)
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

_INFO_REACH_NS, _POSE_REACH_NS = 100_000_000, 500_000_000
_SEEK_BEYOND_NS = 2 * 10**9
_KEYFRAME_WITHIN = 300
_MOST_BAD_INFOS = 100
"""If a bag starts with this many, no good one is waited for."""
Numbers = NDArray[np.int64]
_Static = tuple[str, Message, int]
"""A static transform's topic, message and log time."""


def usual_lead(bag: Bag, topic: str) -> Lead:
    """Of a topic's first few messages."""
    leads_ns = first_leads_ns(bag, topic)
    return Lead(*[leads_ns[len(leads_ns) // 2]] * 2) if leads_ns else Lead()


class _Fed(NamedTuple):
    """A sensor, and what to feed it."""

    sensor: RangeSensor
    topics: list[str]
    lag_ns: int
    """How much later than an image the measurement of the same instant is logged."""


class BagFrames:
    """Holds a second or so of the bag in memory, however long it is.

    Frames are chosen by their numbers, so that a pause or a jump of the clock loses none.
    """

    def __init__(
        self,
        bag: Bag,
        camera: CameraSettings,
        truth: TruthSettings | None = None,
        ranges: TruthSettings | None = None,
        notes: Notes | None = None,
    ) -> None:
        self.bag, self.transforms = bag, Transforms(notes)
        self.topic = choose_camera(bag, camera.image_topic)
        self.builder = FrameBuilder(camera, self.topic, self.transforms.notes)
        self._colours, self._bad_infos, self._is_calibrated = ColourDecoder(), 0, False
        self._refusal: CalibrationError | None = None
        self._info_topic = self._choose_info(camera) if self.builder.needs_info else ""
        self._infos = deque(filter(None, [first_intact(bag, self._info_topic)]), maxlen=256)
        first = first_intact(bag, self.topic)
        self._first_packet = first if first and codec_of(first) else None
        """Of a video. An encoder may describe its stream only there."""
        self._static, self._unchosen = list(self._read_static()), ""
        for topic, message, logged_ns in self._static:
            self.transforms.receive(topic, message, logged_ns)
        try:
            self._motion_topics = motion_topics(bag, self.topic, camera.odom_topic)
        except RecordingError as error:
            # Depth can do without odometry. Truth would be misplaced.
            if truth or camera.odom_topic:
                raise
            self._motion_topics = tf_topics(bag, self.topic, static=False)
            self._unchosen = f"odometry is unused: {error}"
        self._lead = usual_lead(bag, self.topic)
        wanted = {"truth_m": (truth, MOST_GAP_NS), "range_m": (ranges, MOST_CARRIED_NS)}
        self._sensors = {
            name: self._sensor(settings, carried_ns)
            for name, (settings, carried_ns) in wanted.items()
            if settings
        }
        """By the field of `Frame` that each fills."""
        self.truth_topic = self._sensors["truth_m"].sensor.topic if truth else ""
        self._reach_ns = self._reach()
        for fed in self._sensors.values():
            fed.sensor.kept_ns = 3 * self._reach_ns

    def _choose_info(self, camera: CameraSettings) -> str:
        if topic := choose_info(self.bag, self.topic, camera.info_topic):
            return topic
        others = ", ".join(self.bag.topics(CAMERA_INFO))
        choice = f"choose one of {others} with --info-topic, or " if others else ""
        raise CalibrationError(
            f"no {info_topic_beside(self.topic)} in {self.bag.path}, so depth has no metric scale; "
            f"{choice}{INTRINSICS_HINT}"
        )

    def _read_static(self) -> Iterator[_Static]:
        for record in self.bag.records(tf_topics(self.bag, self.topic, static=True)):
            yield record.topic, self.bag.decode(record), record.logged_ns

    def _sensor(self, settings: TruthSettings, carried_ns: int) -> _Fed:
        bag, topic = self.bag, choose_truth(self.bag, settings.truth_topic)
        settings = realsense.completed(replace(settings, truth_topic=topic), bag, self.topic)
        sensor = RangeSensor(topic, settings, self.transforms, carried_ns)
        info = "" if bag.types[topic] in (*CLOUDS, SCAN) else choose_info(bag, topic) or ""
        if message := first_intact(bag, info):
            sensor.receive(info, message, 0)
        lead = usual_lead(bag, topic)
        lag_ns = self._lead.most_ns + sensor.shift(self._lead, lead).ns - lead.most_ns
        return _Fed(sensor, [topic, *filter(None, [info])], lag_ns)

    def _reach(self) -> int:
        """How long before or after an image the messages that it needs may be logged."""
        lags_ns = [fed.lag_ns for fed in self._sensors.values()]
        lags_ns += [
            self._lead.most_ns + shift_between(self._lead, lead).ns - lead.most_ns
            for lead in (usual_lead(self.bag, topic) for topic in self._motion_topics)
        ]
        near_ns = [abs(lag_ns) for lag_ns in lags_ns if abs(lag_ns) <= MOST_LATENCY_NS]
        return _POSE_REACH_NS + max(near_ns, default=0) if lags_ns else _INFO_REACH_NS

    @property
    def rate_hz(self) -> float:
        """The camera's, between any pauses."""
        steps_ns = np.diff(self.bag.times(self.topic))
        usual_ns = (
            steps_ns[steps_ns <= max(10 * np.median(steps_ns), 1e9)] if len(steps_ns) else [1e9]
        )
        return 1e9 / max(float(np.mean(usual_ns)), 1)

    def _numbers(self, chosen: RangeSettings) -> Numbers:
        span_ns = [self.bag.start_ns + round(second * 1e9) for second in (chosen.start, chosen.end)]
        start, stop = np.searchsorted(times := self.bag.times(self.topic), span_ns)
        return np.arange(start, stop if chosen.end else len(times), chosen.every)

    def count(self, chosen: RangeSettings) -> int:
        """How many frames `read` gives, if all are intact."""
        return len(self._numbers(chosen))

    def read(
        self, chosen: RangeSettings, faults: Counter[str], part: slice = slice(None)
    ) -> Iterator[Frame]:
        """A `part` of the chosen frames. What goes wrong with single frames is counted."""
        numbers, times = self._numbers(chosen)[part], self.bag.times(self.topic)
        lead_in = _KEYFRAME_WITHIN if self._first_packet else 0
        leaps = (np.diff(numbers) > 1 + lead_in) & (np.diff(times[numbers]) >= _SEEK_BEYOND_NS)
        static = deque(self._static)
        for run in np.split(numbers, np.flatnonzero(leaps) + 1) if len(numbers) else []:
            for shot in self._shots(run, max(run[0] - lead_in, 0), static, faults):
                yield from self._frame(shot, faults)
        if self._refusal and not self._is_calibrated:
            raise self._refusal

    def _records(self, start_ns: int, stop_ns: int) -> Iterator[tuple[int, Record]]:
        """What a span needs, in order. A sensor that is logged far away is read from there."""
        topics = {0: [self.topic, self._info_topic, *self._motion_topics]}
        for fed in self._sensors.values():
            lag_ns = fed.lag_ns if abs(fed.lag_ns) > MOST_LATENCY_NS else 0
            topics.setdefault(lag_ns, []).extend(fed.topics)

        def shifted(lag_ns: int) -> Iterator[tuple[int, Record]]:
            for record in self.bag.records(topics[lag_ns], start_ns + lag_ns, stop_ns + lag_ns):
                yield record.logged_ns - lag_ns, record

        return heapq.merge(*map(shifted, topics), key=lambda item: item[0])

    def _shots(
        self, run: Numbers, first: int, static: deque[_Static], faults: Counter[str]
    ) -> Iterator[Shot]:
        """The run's shots, each once all around it has been heard.

        Decoding starts at `first`. `static` is what has yet to be heard in its turn.
        """
        times, reach_ns = self.bag.times(self.topic), self._reach_ns
        start_ns, stop_ns = int(times[first]) - reach_ns, int(times[run[-1]]) + reach_ns + 1
        shots, wanted, waiting = Shots(self._colours), set(run.tolist()), deque[Shot]()
        numbers = count(int(np.searchsorted(times, start_ns)))
        if self._first_packet and first:
            shots.feed(self._first_packet, 0, -1)
        for at_ns, record in self._records(start_ns, stop_ns):
            while waiting and waiting[0][0].arrived_ns + reach_ns < at_ns:
                yield waiting.popleft()
            while static and static[0][2] <= at_ns:
                self.transforms.receive(*static.popleft())
            with counting_faults(faults):
                if record.topic != self.topic:
                    self._hear(record)
                elif (number := next(numbers)) in wanted or self._first_packet:
                    answers = shots.feed(self.bag.decode(record), at_ns, number)
                    waiting.extend(shot for shot in answers if shot[0].mark in wanted)
        yield from waiting
        yield from (shot for shot in shots.finish() if shot[0].mark in wanted)

    def _hear(self, record: Record) -> None:
        message = self.bag.decode(record)
        if record.topic == self._info_topic:
            self._infos.append(message)
        if record.topic in self._motion_topics:
            self.transforms.receive(record.topic, message, record.logged_ns)
        for fed in self._sensors.values():
            if record.topic in fed.topics:
                fed.sensor.receive(record.topic, message, record.logged_ns)

    def _frame(self, shot: Shot, faults: Counter[str]) -> list[Frame]:
        frames = []
        with counting_faults(faults):
            frames = [self.builder.mount(self._decode(shot), self.transforms)]
        with counting_faults(faults):
            frames = [replace(f, odometry=self._odometry_for(f)) for f in frames]
        for name, fed in self._sensors.items():
            with counting_faults(faults):
                frames = [replace(f, **{name: fed.sensor.depth_for(f)}) for f in frames]  # type: ignore[arg-type]
        return frames

    def _decode(self, shot: Shot) -> Frame:
        """A bad CameraInfo costs its own frame. Only if there is no good one is the bag refused."""
        try:
            frame = self.builder.decode(shot, info_for(shot[0], self._infos))
        except CalibrationError as error:
            self._bad_infos, self._refusal = self._bad_infos + 1, error
            if self._bad_infos >= _MOST_BAD_INFOS and not self._is_calibrated:
                raise
            raise FrameError(str(error)) from error
        self._is_calibrated = True
        return frame

    def _odometry_for(self, frame: Frame) -> Odometry | None:
        odometry = odometry_of(self.transforms, frame)
        if odometry is None and self._unchosen:
            raise FrameError(self._unchosen)
        return odometry
