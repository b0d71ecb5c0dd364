"""One camera's test-time adaptation: the paper's losses under a guard, then geometry."""

import math
from collections import Counter

import numpy as np

from adaptive_depth_ros.anchors.correction import Correction, Points
from adaptive_depth_ros.anchors.tracking import ScaleTracker
from adaptive_depth_ros.dorn import guard
from adaptive_depth_ros.dorn.descent import Descent
from adaptive_depth_ros.dorn.losses import PAPER_TERMS
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels
from adaptive_depth_ros.geometry.pictures import is_unchanged, thumbnail
from adaptive_depth_ros.networks.protocol import Pass
from adaptive_depth_ros.settings import Settings


class Adaptation:
    """Everything that was learned from a stream. It starts again if the source weights change."""

    def __init__(self, settings: Settings, one: Pass) -> None:
        self._settings, self.source = settings, one.source
        self._guarded = settings.adapt_preset == "guarded"
        self._terms = settings.adapt_terms
        literal = settings.adapt_preset == "paper"
        self._descent = None
        if set(self._terms) & set(PAPER_TERMS):
            self._descent = Descent(one.source, self._terms, settings.adapt_rate, literal=literal)
        self._correction, self._tracker = Correction(), ScaleTracker()
        self._updated_on: Floats | None = None
        self._counts = Counter(updates=0, skips=0, rollbacks=0, range_rejections=0)
        self._figures: dict[str, float] = {}

    @property
    def state(self) -> dict[str, float]:
        """The last frame's losses and drift, and the counts so far."""
        return {**self._figures, **self._counts}

    def __call__(
        self,
        one: Pass,
        image: Pixels,
        camera: Camera,
        points: Points | None,
        *,
        stream: bool,
        frozen: bool,
    ) -> Floats:
        """Update unless `frozen`, and return the log depth of each cell after the update."""
        self._figures = {"range_points": 0}
        offline = self._settings.adapt == "offline"
        if offline and not frozen:
            self._correction = Correction()
        log_depth = self._descend(one, image, offline=offline, frozen=frozen)
        if points is not None and not frozen:
            if learned := self._correction.learn(one.features, log_depth, points):
                self._figures |= {"range_points": len(points.places), "range_loss": learned[1]}
                self._tracker = ScaleTracker()
                return log_depth + learned[0]
            self._counts["range_rejections"] += 1
        if self._correction.has_learned:
            log_depth = log_depth + self._correction.lasting(one.features, log_depth)
        if "temporal" in self._terms and stream and not (offline or frozen):
            self._figures["temporal"] = self._tracker(image, camera, log_depth)
            return log_depth + np.float32(self._figures["temporal"])
        self._tracker = ScaleTracker()
        return log_depth

    def _descend(self, one: Pass, image: Pixels, *, offline: bool, frozen: bool) -> Floats:
        descent = self._descent
        if descent is None:
            return one.decode()
        if not frozen:
            self._update(descent, one, image, offline=offline)
        log_depth = one.decode(descent.layers)
        if (
            self._guarded
            and not (apart := guard.parting(log_depth, one.decode())) <= guard.MOST_PARTING
        ):
            # Most of the way is kept: a full reset would give up what was gained, over and over.
            kept = 0.8 * guard.MOST_PARTING / apart if math.isfinite(apart) else 0.0
            descent.retreat(kept)
            self._counts["rollbacks"] += 1
            log_depth = one.decode() + kept * np.nan_to_num(
                log_depth - one.decode(), posinf=0, neginf=0
            )
        self._figures["drift"] = descent.drift
        return log_depth

    def _update(self, descent: Descent, one: Pass, image: Pixels, *, offline: bool) -> None:
        glance = thumbnail(image)
        if offline:
            descent.reset()
        repeated = not offline and is_unchanged(glance, self._updated_on)
        if self._guarded and (repeated or guard.is_dark(glance)):
            self._counts["skips"] += 1
            return
        self._updated_on = glance
        for _ in range(self._settings.adapt_steps if offline else 1):
            losses = descent.step(one, image)
            self._counts["updates" if losses else "skips"] += 1
            self._figures |= losses or {}
        if self._guarded and (drift := descent.drift) > guard.MOST_DRIFT:
            descent.retreat(guard.MOST_DRIFT / drift)


def choose_points(range_m: Floats, most: int) -> Points | None:
    """At most `most` of a sparse depth image's points, drawn at random but alike on every run."""
    with np.errstate(invalid="ignore"):
        measured = np.flatnonzero((range_m > 0) & (range_m < np.inf))
    if not len(measured):
        return None
    rng = np.random.default_rng(len(measured))
    chosen = rng.choice(measured, min(most, len(measured)), replace=False)
    rows, columns = np.unravel_index(chosen, range_m.shape)
    places = (np.stack([columns, rows], 1) + 0.5) / range_m.shape[::-1]
    return Points(places.astype(np.float32), np.log(range_m[rows, columns]).astype(np.float32))
