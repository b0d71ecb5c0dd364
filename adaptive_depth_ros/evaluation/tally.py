"""Sum up one configuration's frames, in memory that does not grow with the recording."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adaptive_depth_ros.evaluation.metrics import Scores
from adaptive_depth_ros.evaluation.scan_scores import Judged, shares
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.camera import Floats

EVENTS = ("skips", "rollbacks", "range_rejections")
_MOTION = ("motion_points", "motion_scale")
_MOST_MOMENTS = 2000
_EXAMPLES = 2
_LATENCY_STEP = 1.005


@dataclass
class Moment:
    """One point of the timeline, which stands for more frames as the recording grows."""

    at: float
    """Seconds into the recording, or the frame's number if that has no clock."""
    domain: str
    abs_rel: float
    """The worst of its frames."""
    events: set[str]
    motion_scale: float


class Entry(NamedTuple):
    """One frame's result under one configuration."""

    name: str
    depth: Depth
    truth_m: Floats | None
    scores: Scores
    """Its `frame_scores`, and any `latency_ms`."""
    seconds: float | None = None
    camera: str = ""
    judged: Judged | None = None
    merged: Judged | None = None
    """The rig's scan, if one was due."""


class Example(NamedTuple):
    """A frame to show."""

    abs_rel: float
    name: str
    depth: Depth
    truth_m: Floats
    judged: Judged | None


class _Past(NamedTuple):
    """Of a camera's last frame."""

    levels: dict[str, float]
    domain: str
    state: dict[str, float]


class Tally:
    """The mean of per-frame figures, a timeline, and the best and worst frames."""

    def __init__(self, name: str, *, is_stream: bool) -> None:
        self.name, self._is_stream, self.has_clock = name, is_stream, False
        self.domains, self.latencies_ms = Counter[str](), Counter[float]()
        self.moments: list[Moment] = []
        self.examples: list[Example] = []
        self.worst_scan: tuple[int, str, Judged] | None = None
        """The one that missed the most beams, with their number and its frame's name."""
        self._sums: dict[str, float] = {}
        self._counts, self._beams = Counter[str](), Counter[str]()
        self._stride, self._switches = 1, 0
        self._pasts: dict[str, _Past] = {}
        self._cameras: dict[str, Tally] = {}

    def add(self, entry: Entry) -> None:
        """Take in a frame. For a rig, the scan that counts is the merged one."""
        depth, scores, judged = entry.depth, entry.scores, entry.judged
        name = entry.name if entry.seconds is None else f"{entry.seconds:.2f} s"
        if entry.camera:
            own = self._cameras.setdefault(entry.camera, Tally("", is_stream=self._is_stream))
            own.add(entry._replace(camera="", truth_m=None))
            name, judged = f"{entry.camera} at {name}", entry.merged
        past = self._pasts.get(entry.camera, _Past({}, depth.domain, {}))
        sample_m = depth.metres[::8, ::8]
        finite_m = sample_m[np.isfinite(sample_m) & (sample_m > 0)]
        levels = {"log_median": math.log(np.median(finite_m))} if len(finite_m) else {}
        levels |= {key: scores[key] for key in scores.keys() & {"log_scale"}}
        steps = {
            f"{key}_step": (value - past.levels[key]) ** 2
            for key, value in levels.items()
            if self._is_stream and key in past.levels
        }
        motion = {key: depth.state[key] for key in depth.state.keys() & _MOTION}
        motion |= {"motion_anchored": depth.corners is not None} if motion else {}
        flags = {"novel": float(depth.novel), "covered": float(depth.covered is not None)}
        for key, value in (scores | steps | motion | flags).items():
            self._sums[key] = self._sums.get(key, 0) + value
            self._counts[key] += 1
        if latency_ms := scores.get("latency_ms"):
            self.latencies_ms[_LATENCY_STEP ** round(math.log(latency_ms, _LATENCY_STEP))] += 1
        self._add_moment(entry, past)
        self._switches += past.domain != depth.domain
        self._pasts[entry.camera] = _Past(levels, depth.domain, depth.state or past.state)
        self.domains[depth.domain] += 1
        if judged:
            self._beams += (counts := judged.counts)
            if not self.worst_scan or counts["missed"] > self.worst_scan[0]:
                self.worst_scan = (counts["missed"], name, judged)
        if entry.truth_m is not None and "abs_rel" in scores:
            self.examples.append(
                Example(scores["abs_rel"], name, depth, entry.truth_m, entry.judged)
            )
            self.examples.sort(key=lambda example: example.abs_rel)
            del self.examples[_EXAMPLES:-_EXAMPLES]

    def _add_moment(self, entry: Entry, past: _Past) -> None:
        state, number = entry.depth.state, self.domains.total()
        self.has_clock = entry.seconds is not None
        moment = Moment(
            number if entry.seconds is None else entry.seconds,
            entry.depth.domain,
            entry.scores.get("abs_rel", math.nan),
            {key for key in EVENTS if state.get(key, 0) > past.state.get(key, 0)},
            state.get("motion_scale", math.nan),
        )
        if number % self._stride:
            _merge(self.moments[-1], moment)
            return
        if len(self.moments) == _MOST_MOMENTS:
            self.moments = list(map(_merge, self.moments[::2], self.moments[1::2]))
            self._stride *= 2
        self.moments.append(moment)

    def summary(self) -> dict[str, Any]:
        """Every figure. `abs_rel` is None if nothing was scored."""
        means = {key: total / self._counts[key] for key, total in self._sums.items()}
        for key, step in (("scale_jitter", "log_scale_step"), ("depth_change", "log_median_step")):
            if step in means:
                means[key] = math.sqrt(means.pop(step))
        if self.latencies_ms:
            values, counts = zip(*sorted(self.latencies_ms.items()), strict=True)
            for share in (50, 95):
                rank = np.searchsorted(np.cumsum(counts), sum(counts) * share / 100)
                means[f"latency_p{share}_ms"] = values[rank]
        totals = Counter[str]()
        for past in self._pasts.values():
            totals.update({k: int(past.state[k]) for k in ("updates", *EVENTS) if k in past.state})
        cameras = {name: one.summary() for name, one in self._cameras.items()}
        return {
            "abs_rel": None,
            **means,
            **shares(self._beams),
            "frames": self.domains.total(),
            "frames_scored": self._counts["abs_rel"],
            "domains": dict(self.domains.most_common()),
            "domain_switches": self._switches,
            **totals,
            **({"cameras": cameras} if cameras else {}),
        }


def _merge(first: Moment, second: Moment) -> Moment:
    first.abs_rel = float(np.fmax(first.abs_rel, second.abs_rel))
    first.events |= second.events
    return first
