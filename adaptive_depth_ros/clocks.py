"""Put stamps from different clocks on one, by comparing each with the time that it arrived.

A *lead* is a stamp less its arrival, or less its log time in a bag. Latency makes it negative.
"""

from collections import deque
from typing import NamedTuple

MOST_LATENCY_NS = 2 * 10**9
_MOST_LEAD_NS = 80_000_000
"""That of a computer whose clock is a little off, or of simulated time between two ticks."""
_WINDOW_NS = 2 * 10**9
_TIME_SCALES_NS = (37 * 10**9, 18 * 10**9)
"""TAI and GPS time less UTC. These are exact, where an arrival has latency in it."""


class Lead(NamedTuple):
    """The range of one source's recent leads, without the quarter that came latest."""

    least_ns: int = 0
    most_ns: int = 0

    @property
    def is_foreign(self) -> bool:
        """Whether no latency explains it, so that the source keeps another clock."""
        return self.least_ns > _MOST_LEAD_NS or self.most_ns < -MOST_LATENCY_NS


class Shift(NamedTuple):
    """What to add to a time on the camera's clock to put it on another source's."""

    ns: int = 0
    by_arrival: bool = False
    """Whether the source's own latency is in it."""

    def describe(self, source: str) -> str:
        """For the user."""
        side = "ahead of" if self.ns > 0 else "behind"
        return (
            f"the clock of {source} is {abs(self.ns) / 1e9:.3f} s {side} the camera's, going by "
            "when messages arrived or were logged, and they are paired accordingly"
        )


def shift_between(camera: Lead, source: Lead) -> Shift:
    """None between sources that share a clock, even a foreign one, as in a replayed bag."""
    apart_ns = max(source.least_ns - camera.most_ns, camera.least_ns - source.most_ns)
    both = camera.is_foreign and source.is_foreign
    one_is_ahead = any(lead.least_ns > _MOST_LEAD_NS for lead in (camera, source))
    if apart_ns < MOST_LATENCY_NS and (both or not one_is_ahead):
        return Shift()
    ns = source.most_ns * source.is_foreign - camera.most_ns * camera.is_foreign
    for exact_ns in (sign * scale_ns for scale_ns in _TIME_SCALES_NS for sign in (1, -1)):
        if abs(ns - exact_ns) < MOST_LATENCY_NS / 4:
            return Shift(exact_ns)
    return Shift(ns, source.is_foreign)


class Instant(NamedTuple):
    """A time on one source's clock."""

    ns: int
    lead: Lead = Lead()

    def after(self, delay_ns: int) -> "Instant":
        """A later time on the same clock."""
        return Instant(self.ns + delay_ns, self.lead)


class Clock:
    """One source's."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, int]] = deque(maxlen=64)

    def read(self, stamp_ns: int, arrived_ns: int) -> Instant:
        """When the next message was taken. One that has no stamp was taken as it arrived."""
        stamp_ns = stamp_ns or arrived_ns
        self._recent.append((arrived_ns, stamp_ns - arrived_ns))
        # One older message stays, so that what was only held up is not taken for another clock.
        while len(self._recent) > 2 and abs(arrived_ns - self._recent[1][0]) > _WINDOW_NS:
            self._recent.popleft()
        leads_ns = sorted(lead_ns for _, lead_ns in self._recent)
        return Instant(stamp_ns, Lead(leads_ns[len(leads_ns) // 4], leads_ns[-1]))
