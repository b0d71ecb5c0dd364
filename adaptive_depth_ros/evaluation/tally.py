"""Sum up one configuration's frames, in memory that does not grow with the recording."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adaptive_depth_ros.evaluation.metrics import Scores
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

    number: int
    domain: str
    abs_rel: float
    """The worst of its frames."""
    events: set[str]
    motion_scale: float


class Example(NamedTuple):
    """A frame to show."""

    abs_rel: float
    name: str
    depth: Depth
    truth_m: Floats


class Tally:
    """The mean of per-frame figures, a timeline, and the best and worst frames."""

    def __init__(self, name: str, *, is_stream: bool) -> None:
        self.name, self._is_stream = name, is_stream
        self.domains, self.latencies_ms = Counter[str](), Counter[float]()
        self.moments: list[Moment] = []
        self.examples: list[Example] = []
        self._sums: dict[str, float] = {}
        self._counts, self._stride, self._switches = Counter[str](), 1, 0
        self._last: dict[str, float] = {}
        self._state: dict[str, float] = {}
        self._domain = ""

    def add(self, name: str, depth: Depth, truth_m: Floats | None, scores: Scores) -> None:
        """Take in a frame, with its `frame_scores` and any `latency_ms`."""
        sample_m = depth.metres[::8, ::8]
        finite_m = sample_m[np.isfinite(sample_m) & (sample_m > 0)]
        levels = {"log_median": math.log(np.median(finite_m))} if len(finite_m) else {}
        levels |= {key: scores[key] for key in scores.keys() & {"log_scale"}}
        steps = {
            f"{key}_step": (value - self._last[key]) ** 2
            for key, value in levels.items()
            if self._is_stream and key in self._last
        }
        motion = {key: depth.state[key] for key in depth.state.keys() & _MOTION}
        motion |= {"motion_anchored": depth.corners is not None} if motion else {}
        for key, value in (scores | steps | motion | {"novel": float(depth.novel)}).items():
            self._sums[key] = self._sums.get(key, 0) + value
            self._counts[key] += 1
        if latency_ms := scores.get("latency_ms"):
            self.latencies_ms[_LATENCY_STEP ** round(math.log(latency_ms, _LATENCY_STEP))] += 1
        self._add_moment(depth, scores.get("abs_rel", math.nan))
        self._switches += self._domain not in ("", depth.domain)
        self._last, self._domain, self._state = levels, depth.domain, depth.state or self._state
        self.domains[depth.domain] += 1
        if truth_m is not None and "abs_rel" in scores:
            self.examples.append(Example(scores["abs_rel"], name, depth, truth_m))
            self.examples.sort(key=lambda example: example.abs_rel)
            del self.examples[_EXAMPLES:-_EXAMPLES]

    def _add_moment(self, depth: Depth, abs_rel: float) -> None:
        events = {key for key in EVENTS if depth.state.get(key, 0) > self._state.get(key, 0)}
        moment = Moment(
            self.domains.total(),
            depth.domain,
            abs_rel,
            events,
            depth.state.get("motion_scale", math.nan),
        )
        if moment.number % self._stride:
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
        return {
            "abs_rel": None,
            **means,
            "frames": self.domains.total(),
            "frames_scored": self._counts["abs_rel"],
            "domains": dict(self.domains.most_common()),
            "domain_switches": self._switches,
            **{key: self._state[key] for key in ("updates", *EVENTS) if key in self._state},
        }


def _merge(first: Moment, second: Moment) -> Moment:
    first.abs_rel = float(np.fmax(first.abs_rel, second.abs_rel))
    first.events |= second.events
    return first
