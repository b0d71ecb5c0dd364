"""Open whatever the user names as one stream of frames."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from adaptive_depth_ros.errors import NoTruthError, RecordingError
from adaptive_depth_ros.frame import Frame, counting_faults
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.masks import read_mask
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.obstacles.surroundings import Place
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames
from adaptive_depth_ros.recordings.datasets.dataset import Dataset
from adaptive_depth_ros.recordings.datasets.recognition import find_clips
from adaptive_depth_ros.recordings.folder import INDEX, FrameFolder, Kind, LazyFrames
from adaptive_depth_ros.recordings.media import find_photos, is_webcam, open_video, read_photo
from adaptive_depth_ros.recordings.mounting import places_of
from adaptive_depth_ros.recordings.storage import storage_files
from adaptive_depth_ros.settings import CameraSettings, OutputSettings, RangeSettings, TruthSettings

_CLIP_HZ = 10


@dataclass(frozen=True)
class Recording:
    """An open input."""

    kind: Kind
    count: Callable[[RangeSettings], int | None]
    """About how many frames `read` gives, before `max_frames`; None if unknown."""
    read: Callable[[RangeSettings, Counter[str]], Iterator[Frame]]
    """The chosen frames, before `max_frames`. It counts the faults of single frames."""
    rate_hz: float = 0.0
    bag: BagFrames | None = None
    dress: Callable[[Frame], Frame] = lambda frame: frame
    """Applies the camera's settings, as `read` has done."""
    notes: Notes = field(default_factory=Notes)

    @property
    def is_stream(self) -> bool:
        """Whether each frame follows from the last."""
        return self.kind in ("bag", "dataset sequence", "video", "webcam")

    def places(self, frame: Frame, settings: OutputSettings) -> tuple[Place, Place] | None:
        """The `places_of` the frame just read, if this is a bag."""
        return places_of(self.bag.transforms, frame, settings) if self.bag else None

    def seconds(self, frame: Frame) -> float | None:
        """When a frame comes, as --start counts; None if the recording has no clock."""
        if self.bag:
            return (frame.logged_ns - self.bag.bag.start_ns) / 1e9
        return frame.stamp_ns / 1e9 if self.kind in ("video", "webcam") else None

    def first(
        self, chosen: RangeSettings, faults: Counter[str]
    ) -> tuple[Iterator[Frame], int | None]:
        """The chosen frames up to `max_frames`, and about how many they are."""
        counts = [n for n in (self.count(chosen), chosen.max_frames) if n]
        return islice(self.read(chosen, faults), chosen.max_frames or None), min(
            counts, default=None
        )

    def spread(
        self, chosen: RangeSettings, faults: Counter[str]
    ) -> tuple[Iterator[Frame], int | None]:
        """At most `max_frames` of the chosen frames, from their whole length."""
        total, most = self.count(chosen) or 1, chosen.max_frames
        factor = max(total // most, 1)
        read = max(math.ceil(total / factor), most)
        frames = self.read(replace(chosen, every=chosen.every * factor), faults)
        # Fewer than twice too many are read, and those are thinned evenly.
        kept = (frame for n, frame in enumerate(frames) if n * most % read < most)
        return islice(kept, most), min(total, most)

    def clips(
        self, chosen: RangeSettings, number: int, faults: Counter[str]
    ) -> Iterator[Iterator[Frame]]:
        """A bag's chosen frames as `number` equal stretches, at about 10 Hz or less."""
        chosen = replace(chosen, every=max(chosen.every, round(self.rate_hz / _CLIP_HZ)))
        total = self.count(chosen) or 0
        if self.bag is None:
            raise RecordingError(f"only a bag is read in stretches, not {self.kind}")
        for n in range(number):
            part = slice(n * total // number, (n + 1) * total // number)
            yield map(self.dress, self.bag.read(chosen, faults, part))


def _files(
    kind: Kind, length: int, load: Callable[[int], Frame], left_out: Counter[str] | None = None
) -> Recording:
    def numbers(chosen: RangeSettings) -> range:
        if chosen.start or chosen.end:
            raise RecordingError(f"--start and --end need a bag or a video, not {kind}")
        return range(0, length, chosen.every)

    def read(chosen: RangeSettings, faults: Counter[str]) -> Iterator[Frame]:
        faults.update(left_out)
        for number in numbers(chosen):
            with counting_faults(faults):
                yield load(number)

    return Recording(kind, lambda chosen: len(numbers(chosen)), read)


def open_frames(path: Path, lens: LensSource, *, truth: bool) -> LazyFrames | None:
    """A frame folder or a dataset, to read in any order; None if `path` is neither."""
    folder = path.parent if path.name == INDEX else path
    if (folder / INDEX).is_file():
        return FrameFolder(folder, lens, truth=truth)
    clips = [] if storage_files(path) else find_clips(path)
    return Dataset(clips, lens, truth=truth) if clips else None


@contextmanager
def open_recording(
    path: Path,
    camera: CameraSettings,
    truth: TruthSettings | None = None,
    ranges: TruthSettings | None = None,
    notes: Notes | None = None,
) -> Iterator[Recording]:
    """Open a bag, frame folder, dataset, photos, video or webcam, with truth if it is asked for."""
    mask, notes = read_mask(camera.mask), notes or Notes()

    def dress(frame: Frame) -> Frame:
        return (frame if camera.turns is None else replace(frame, turns=camera.turns)).masked(mask)

    with _open(path, camera, truth, ranges, notes) as recording:

        def read(chosen: RangeSettings, faults: Counter[str]) -> Iterator[Frame]:
            return map(dress, recording.read(chosen, faults))

        yield replace(recording, read=read, dress=dress, notes=notes)


@contextmanager
def _open(
    path: Path,
    camera: CameraSettings,
    truth: TruthSettings | None,
    ranges: TruthSettings | None,
    notes: Notes,
) -> Iterator[Recording]:
    lens = LensSource.of(camera, notes=notes)
    if ranges and (path.exists() or path.parent.is_file()) and not storage_files(path):
        raise RecordingError(f"--range-topic needs a bag, and {path} is none")
    with ExitStack() as stack:
        if frames := open_frames(path, lens, truth=truth is not None):
            yield _files(frames.kind, len(frames), frames.__getitem__, frames.left_out)
        elif storage_files(path):
            source = BagFrames(stack.enter_context(open_bag(path)), camera, truth, ranges, notes)
            yield Recording("bag", source.count, source.read, source.rate_hz, source)
        elif not (path.exists() or is_webcam(path)):
            raise RecordingError(f"{path} does not exist")
        elif truth:
            raise NoTruthError(
                f"{path} has no true depth; give a bag, a folder with a {INDEX}, or a dataset"
            )
        elif any(found := find_photos(path)):
            photos, left_out = found
            yield _files("photos", len(photos), lambda n: read_photo(photos[n], lens), left_out)
        elif path.is_dir():
            raise RecordingError(
                f"{path} holds no single bag, no {INDEX}, no known dataset and no photos"
            )
        else:
            video = stack.enter_context(open_video(path))
            kind: Kind = "webcam" if is_webcam(path) else "video"
            yield Recording(
                kind,
                video.count,
                lambda chosen, faults: video.read(chosen, lens, faults),
                video.rate_hz,
            )
