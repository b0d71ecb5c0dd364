"""What an estimator remembers of its camera's stream."""

from collections import Counter
from dataclasses import dataclass, field

from adaptive_depth_ros.anchors.anchoring import Anchors
from adaptive_depth_ros.anchors.correction import Correction
from adaptive_depth_ros.dorn.adaptation import Adaptation
from adaptive_depth_ros.dorn.supervision import Supervision
from adaptive_depth_ros.dssp.selection import Hysteresis, Selection
from adaptive_depth_ros.networks.protocol import Weights

_DOMAINS_KEPT = 8
_LONGEST_GAP_NS = 5 * 10**9


@dataclass
class Learned:
    """What a stream has taught about one domain's weights. Under any others it would be wrong."""

    adaptation: Adaptation | None = None
    supervision: Supervision | None = None
    correction: Correction = field(default_factory=Correction)


class StreamState:
    """All that one camera's frames leave behind, and what each event does to it.

    - A reset, which is also what deactivating a node does, replaces this whole object.
    - A jump in time forgets what ties a frame to the last: its domain's hold, its keyframes
      and its scale. The camera is the same, so the floor and what was `Learned` stay.
    - A frame of no stream, or one that is turned otherwise, is a jump, and forgets the floor too.
    - A change of domain takes up what was `Learned` under the new domain, if that is one of the
      last few. Anchors are carried into the new domain's metres, since their floor or their sensor
      may be out of sight. A still picture keeps its scale.
    """

    def __init__(self) -> None:
        self.hysteresis = Hysteresis()
        self.anchors, self.learned, self.counts = Anchors(), Learned(), Counter[str]()
        self.figures: dict[str, float] = {}
        """What was done to the frame in hand, for `Depth.state`. Nothing reads it back."""
        self.stamp_ns: int | None = None
        self.weights: Weights | None = None
        self._recent: dict[Weights, Learned] = {}
        self._turns = 0

    def advance(self, stamp_ns: int | None, turns: int = 0) -> None:
        """Begin a frame, which has no stamp if it is of no stream."""
        if turns != self._turns:
            self._turns = turns
            self.advance(None, turns)
        last_ns, self.stamp_ns, self.figures = self.stamp_ns, stamp_ns, {}
        if stamp_ns is None or last_ns is None or not 0 <= stamp_ns - last_ns <= _LONGEST_GAP_NS:
            self.hysteresis.release()
            self.anchors.jump(keep_floor=stamp_ns is not None)

    def enter(self, selection: Selection) -> None:
        """Go on under the selected domain."""
        if selection.weights is self.weights:
            return
        self.weights, before = selection.weights, self.learned
        self.learned = self._recent[self.weights] = self._recent.pop(self.weights, Learned())
        if len(self._recent) > _DOMAINS_KEPT:
            del self._recent[next(iter(self._recent))]
        self.anchors.rescale(selection.log_ratio)
        self.learned.correction.inherit(before.correction, selection.log_ratio)
