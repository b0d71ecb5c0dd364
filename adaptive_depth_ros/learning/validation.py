"""Frames held back from training, and what they say of the stated error."""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores
from adaptive_depth_ros.evaluation.replay import judge
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.views import Source

HELD_SHARE = 0.08
_MOST_FRAMES_MEASURED = 100
_MOST_FRAMES_HELD = 200
_STRETCHES = 3
_ERROR_BIASES = ("decoder.error.out.bias", "decoder.doubt.out.bias")


def hold_back(frames: Sequence[Frame], share: float, gap: int = 0) -> tuple[Source, Source]:
    """Split into training frames and three separated stretches, with `gap` unused frames between.

    Neighbouring frames look alike, so single frames drawn at random would flatter the result.
    """
    count = len(frames)
    length = round(count * share / _STRETCHES) or int(share > 0 and count >= 3 * _STRETCHES)
    starts = [round(count * (i + 0.5) / _STRETCHES - length / 2) for i in range(_STRETCHES)]
    held = [index for start in starts for index in range(start, start + length)]
    near = {index + offset for index in held for offset in range(-gap, gap + 1)}
    return Source(frames, [i for i in range(count) if i not in near]), Source(frames, held)


def hold_back_scenes(frames: Sequence[Frame], scenes: Sequence[str]) -> tuple[Source, Source]:
    """Split by whole scenes, or if those are unknown or too large by `hold_back`."""
    share = min(HELD_SHARE, _MOST_FRAMES_HELD / len(frames))
    held, room = set[str](), 1.25 * share * len(frames)
    for scene, count in sorted(
        Counter(scenes).items(), key=lambda item: zlib.crc32(item[0].encode())
    ):
        if count <= room:
            held.add(scene)
            room -= count
    if not held:
        return hold_back(frames, share)
    kept, rest = (
        [i for i, one in enumerate(scenes) if (one in held) == side] for side in (False, True)
    )
    return Source(frames, kept), Source(frames, rest)


def validate(
    estimator: DepthEstimator, splits: Mapping[str, tuple[Source, Source]]
) -> dict[str, Scores]:
    """The errors on what `hold_back` kept of each recording."""
    return {
        k: judge(estimator, held.thinned(_MOST_FRAMES_MEASURED)) for k, (_, held) in splits.items()
    }


def calibrated(domain: Domain, held_back: Scores) -> Domain:
    """The domain with its stated error scaled to the error that `judge` observed."""
    if not held_back.get("stated_error") or not held_back["abs_rel"]:
        return domain
    shift = math.log(held_back["abs_rel"] / held_back["stated_error"])
    biases = {k: v + shift for k, v in domain.tensors.items() if k in _ERROR_BIASES}
    return replace(domain, tensors=domain.tensors | biases)
