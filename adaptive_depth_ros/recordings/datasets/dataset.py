"""The clips of a dataset as one sequence of frames."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

from adaptive_depth_ros.errors import NoTruthError, RecordingError
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.recordings.datasets.clip import Clip
from adaptive_depth_ros.recordings.folder import Entry, LazyFrames

_Parts = list[tuple[Clip, list[str]]]


def _check_names(parts: _Parts) -> None:
    shared = Counter(clip.prefix for clip, _ in parts)
    owners: dict[str, Clip] = {}
    for clip, keys in parts:
        for name in map(clip.name, keys if shared[clip.prefix] > 1 else ()):
            if (owner := owners.setdefault(name, clip)) is not clip:
                raise RecordingError(
                    f"{owner.folder} and {clip.folder} both hold {name}; name one of the two"
                )


class Dataset(LazyFrames):
    """The frames that have an image and, with `truth`, true depth."""

    def __init__(
        self, clips: Sequence[Clip], lens: LensSource | None = None, *, truth: bool = True
    ) -> None:
        super().__init__(lens, truth=truth)
        first = clips[0]
        found = f"{first.folder} is {first.title}"
        parts = [(clip, clip.keys) for clip in clips]
        parts = self._keep(parts, lambda clip, _: clip.with_images(), "image")
        if not parts:
            raise RecordingError(f"{found}, but its images are missing; {first.images_hint}")
        if truth:
            parts = self._keep(parts, lambda clip, keys: clip.with_truth(keys), "true depth")
        if not parts:
            raise NoTruthError(f"{found}, but has no true depth; {first.truth_hint}")
        _check_names(parts)
        if not (self._lens.calibration or self._lens.hfov_deg):
            for clip, keys in parts:
                clip.camera(keys[0])  # Fails now, and not hours into a job.
        self._parts = parts
        self._starts = [0, *accumulate(len(keys) for _, keys in parts)]
        self.kind = "dataset sequence" if first.is_video and len(parts) == 1 else "dataset"
        self.prefix = f"{first.title.replace(' ', '_')}_"

    def _keep(
        self, parts: _Parts, having: Callable[[Clip, list[str]], list[str]], what: str
    ) -> _Parts:
        kept = [(clip, having(clip, keys)) for clip, keys in parts]
        if lost := sum(len(keys) for _, keys in parts) - sum(len(keys) for _, keys in kept):
            self.left_out[f"left out of {parts[0][0].title} for having no {what}"] = lost
        return [(clip, keys) for clip, keys in kept if keys]

    def __len__(self) -> int:
        return self._starts[-1]

    def _entry(self, index: int) -> Entry:
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        clip, keys = self._parts[number]
        key = keys[index - self._starts[number]]
        return Entry(
            name=clip.name(key),
            image=partial(clip.image, key),
            camera=lambda *_: clip.camera(key),
            truth=partial(clip.truth, key),
        )
