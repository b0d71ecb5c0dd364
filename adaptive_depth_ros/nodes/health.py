"""Count what happens to frames, and list what is wrong once a second."""

import math
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from adaptive_depth_ros.frame import Depth

SILENT_AFTER_S = 3.0
_MOST_REFUSALS_LISTED = 3
_MOTION_LINGERS_S = 1.5


class Trouble(Enum):
    """What can be wrong with published frames, worst first, and how long it must last."""

    FROZEN = (5.0, "publishing depth, but every frame has the same pixels: is the camera frozen?")
    COVERED = (0.0, "the lens is covered, smeared or blinded: no depth in ")
    FRAME = (0.0, "no cloud to trust: ")
    PICTURE = (SILENT_AFTER_S, "publishing depth, but ")
    UNANCHORED = (SILENT_AFTER_S, "no range points, so keeping what was learned: ")
    MOTION = (0.0, "no metres from odometry, so keeping what was learned: ")
    NO_ODOMETRY = (SILENT_AFTER_S, "no odometry, so keeping what was learned: ")
    SCAN = (0.0, "")
    NOVEL = (
        10.0,
        "this place fits no known domain; record a bag of a drive here, and learn it",
    )

    def __init__(self, patience_s: float, message: str) -> None:
        self.patience_s, self.message = patience_s, message


class Verdict(NamedTuple):
    """A diagnostic level, and every reason for it."""

    level: bytes
    message: str

    @classmethod
    def of(cls, errors: list[str], warnings: list[str], otherwise: str = "") -> "Verdict":
        """All problems in one line, with the errors first."""
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        return cls(
            DiagnosticStatus.ERROR if errors else level, " | ".join(errors + warnings) or otherwise
        )


class Health:
    """The worker records; the executor's thread reads."""

    def __init__(self, alarm: Callable[[], None] = lambda: None) -> None:
        """`alarm` asks for a reading at once, when the camera has just gone blind."""
        self._lock, self._alarm = threading.Lock(), alarm
        self._totals = Counter(published=0, refused=0, unwanted=0)
        self._last = dict.fromkeys(self._totals, -math.inf)
        self._refusals: dict[str, float] = {}
        self._troubles: dict[Trouble, tuple[float, str]] = {}
        """Since when the published frames have had each, and its detail."""
        self._domain, self._latency_s, self._pixels = "", 0.0, 0
        self._read_at = self._heard_at = self._caught_up_at = time.monotonic()
        self._counts_read, self._motion_fault_at = (0, 0), -math.inf

    def _count(self, outcome: str) -> float:
        self._totals[outcome] += 1
        self._last[outcome] = self._caught_up_at = time.monotonic()
        return self._caught_up_at

    def published(self, depth: Depth, latency_s: float, details: Mapping[Trouble, str]) -> None:
        """A frame went out. It has each trouble whose detail is not empty."""
        pixels = zlib.crc32(depth.image[::16].tobytes())
        troubles = {trouble: detail for trouble, detail in details.items() if detail}
        if pixels == self._pixels:
            troubles[Trouble.FROZEN] = ""
        if depth.covered is not None:
            troubles[Trouble.COVERED] = (
                f"about {max(round(depth.covered.mean(), 1), 0.1):.0%} of it"
            )
        if depth.novel:
            troubles[Trouble.NOVEL] = ""
        with self._lock:
            before_s, now = self._last["published"], self._count("published")
            earlier = self._troubles if now - before_s < SILENT_AFTER_S else {}
            # A reset lasts only a few frames, and must still be there when this is read.
            if Trouble.MOTION in troubles:
                self._motion_fault_at = now
            elif Trouble.MOTION in earlier and now - self._motion_fault_at < _MOTION_LINGERS_S:
                troubles[Trouble.MOTION] = earlier[Trouble.MOTION][1]
            self._troubles = {t: (earlier.get(t, (now,))[0], d) for t, d in troubles.items()}
            self._domain, self._latency_s, self._pixels = depth.domain, latency_s, pixels
        if Trouble.COVERED in troubles and Trouble.COVERED not in earlier:
            self._alarm()

    def refused(self, reason: str) -> None:
        """A frame gave no depth."""
        with self._lock:
            is_new = time.monotonic() - self._last["refused"] > SILENT_AFTER_S
            self._refusals.pop(reason, None)
            self._refusals[reason] = self._count("refused")
            self._refusals = dict(list(self._refusals.items())[-_MOST_REFUSALS_LISTED:])
        if is_new:
            self._alarm()

    def unwanted(self) -> None:
        """A frame was skipped because nothing subscribes."""
        with self._lock:
            self._count("unwanted")

    def read(
        self, received: int, dropped: int, why_silent: Callable[[], str], of_bank: list[str]
    ) -> tuple[Verdict, dict[str, object]]:
        """The verdict, and the figures since the last call."""
        with self._lock:
            now, counts = time.monotonic(), (received, self._totals["published"])
            input_hz, output_hz = (
                (n - m) / (now - self._read_at)
                for n, m in zip(counts, self._counts_read, strict=True)
            )
            self._read_at, self._counts_read = now, counts
            if input_hz:
                self._heard_at = now
            if received - dropped <= self._totals.total():
                self._caught_up_at = now
            figures = {
                "input_hz": input_hz,
                "output_hz": output_hz,
                "latency_ms": self._latency_s * 1e3,
                "received": received,
                "dropped": dropped,
                **self._totals,
                "domain": self._domain,
            }
            return self._verdict(now - SILENT_AFTER_S, why_silent, of_bank), figures

    def _verdict(self, lately: float, why_silent: Callable[[], str], of_bank: list[str]) -> Verdict:
        errors = [why_silent()] if self._heard_at < lately else []
        if self._caught_up_at < lately:
            errors.append(f"stalled: frames came in, but none has finished in {SILENT_AFTER_S:g} s")
        refusals = [reason for reason, at in self._refusals.items() if at > lately]
        if min(self._last["published"], self._heard_at) < lately:
            idle = self._last["unwanted"] > lately
            waiting = "idle until a depth topic has a subscriber" if idle else "waiting for frames"
            return Verdict.of(errors + refusals, of_bank, waiting)
        lasting = {
            trouble: trouble.message + detail
            for trouble, (since, detail) in self._troubles.items()
            if self._last["published"] - since >= trouble.patience_s
        }
        novel = [lasting.pop(Trouble.NOVEL)] if Trouble.NOVEL in lasting else []
        worse = [lasting[trouble] for trouble in Trouble if trouble in lasting]
        return Verdict.of(errors, refusals + worse + of_bank + novel, "publishing depth")
