"""Count what happens to frames, and sum it up once a second."""

import threading
import time
import zlib
from collections import Counter
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from adaptive_depth_ros.frame import Depth

SILENT_AFTER_S = 3.0
_NOVEL_AFTER_S = 10.0
_FROZEN_AFTER_S = 5.0


class Verdict(NamedTuple):
    """A diagnostic level and its reason."""

    level: bytes
    message: str

    def or_warning(self, problem: str) -> "Verdict":
        """A warning about `problem`, if there is one and nothing else is wrong."""
        is_fine = self.level == DiagnosticStatus.OK
        return Verdict(DiagnosticStatus.WARN, problem) if problem and is_fine else self


class Health:
    """The worker records; the executor's thread reads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals = Counter(published=0, refused=0, unwanted=0)
        self._last: dict[str, float] = {}
        self._fault, self._domain, self._latency_s = "", "", 0.0
        self._familiar_at = self._read_at = self._heard_at = time.monotonic()
        self._unanchored, self._anchored_at = "", self._read_at
        self._counts_read = (0, 0)
        self._pixels, self._changed_at = 0, self._read_at

    def _count(self, outcome: str) -> None:
        self._totals[outcome] += 1
        self._last[outcome] = time.monotonic()

    def _recent(self, outcome: str) -> bool:
        return outcome in self._last and time.monotonic() - self._last[outcome] < SILENT_AFTER_S

    def published(self, depth: Depth, latency_s: float, unanchored: str = "") -> None:
        """A frame went out. `unanchored` says why it lacked its range points."""
        pixels = zlib.crc32(depth.image[::16].tobytes())
        with self._lock:
            if pixels != self._pixels or not self._recent("published"):
                self._pixels, self._changed_at = pixels, time.monotonic()
            if not depth.novel or not self._recent("published"):
                self._familiar_at = time.monotonic()
            if not unanchored or not self._recent("published"):
                self._anchored_at = time.monotonic()
            self._count("published")
            self._unanchored = unanchored
            self._domain, self._latency_s = depth.domain, latency_s

    def refused(self, reason: str) -> None:
        """A frame gave no depth."""
        with self._lock:
            self._count("refused")
            self._fault = reason

    def unwanted(self) -> None:
        """A frame was skipped because nothing subscribes."""
        with self._lock:
            self._count("unwanted")

    def read(self, received: int, dropped: int) -> tuple[Verdict | None, dict[str, object]]:
        """The verdict, which is None if no frames arrive, and the figures since the last call."""
        with self._lock:
            now, counts = time.monotonic(), (received, self._totals["published"])
            input_hz, output_hz = (
                (n - m) / (now - self._read_at)
                for n, m in zip(counts, self._counts_read, strict=True)
            )
            self._read_at, self._counts_read = now, counts
            if input_hz:
                self._heard_at = now
            figures = {
                "input_hz": input_hz,
                "output_hz": output_hz,
                "latency_ms": self._latency_s * 1e3,
                "received": received,
                "dropped": dropped,
                **self._totals,
                "domain": self._domain,
            }
            return (self._verdict(now) if now - self._heard_at < SILENT_AFTER_S else None), figures

    def _verdict(self, now: float) -> Verdict:
        if self._recent("refused"):
            return Verdict(
                DiagnosticStatus.WARN if self._recent("published") else DiagnosticStatus.ERROR,
                self._fault,
            )
        if (
            self._recent("published")
            and self._unanchored
            and now - self._anchored_at > SILENT_AFTER_S
        ):
            reason = f"no range points, so keeping what was learned: {self._unanchored}"
            return Verdict(DiagnosticStatus.WARN, reason)
        if self._recent("published") and now - self._familiar_at > _NOVEL_AFTER_S:
            advice = (
                "this place fits no known domain; record a bag with true depth here, and learn it"
            )
            return Verdict(DiagnosticStatus.WARN, advice)
        if (
            self._recent("published")
            and self._last["published"] - self._changed_at > _FROZEN_AFTER_S
        ):
            reason = "publishing depth, but every frame has the same pixels: is the camera frozen?"
            return Verdict(DiagnosticStatus.WARN, reason)
        if self._recent("published"):
            return Verdict(DiagnosticStatus.OK, "publishing depth")
        idle = "idle until a depth topic has a subscriber"
        return Verdict(
            DiagnosticStatus.OK, idle if self._recent("unwanted") else "waiting for frames"
        )
