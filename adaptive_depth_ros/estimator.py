"""Frame in, metric depth out. The nodes, the command line and Python programs all use this."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from adaptive_depth_ros.anchors.anchoring import Anchored
from adaptive_depth_ros.anchors.correction import Correction
from adaptive_depth_ros.bank.catalogue import OPEN_MODEL, SHIPPED_MODEL, Catalogue, guide
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.declarations import as_path, check_names, pick, specs
from adaptive_depth_ros.dorn.adaptation import Adaptation
from adaptive_depth_ros.dorn.losses import PAPER_TERMS
from adaptive_depth_ros.dorn.supervision import Supervision
from adaptive_depth_ros.dssp.selection import NO_DOMAIN, Selection, Selector
from adaptive_depth_ros.errors import DecodeError, FrameError, ModelError, SettingsError
from adaptive_depth_ros.frame import Depth, Frame
from adaptive_depth_ros.geometry.camera import Camera, Floats, Hidden, Pixels
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.pictures import hide, is_blank, resize_nearest, size_of
from adaptive_depth_ros.geometry.poses import Odometry, Pose, checked_pose
from adaptive_depth_ros.networks import covers, resnet
from adaptive_depth_ros.networks.covers import CoverFinder, beyond_mask
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
from adaptive_depth_ros.networks.opening import open_checkpoint, open_network
from adaptive_depth_ros.networks.protocol import Network, Prediction, Query, Started, Weights
from adaptive_depth_ros.settings import SHARED_SETTINGS, Settings
from adaptive_depth_ros.stream_state import StreamState

_IMAGE_HINT = "give a uint8 RGB array of (height, width, 3)"


class Job(NamedTuple):
    """A frame that is ready for its estimator."""

    estimator: "DepthEstimator"
    frame: Frame
    """Checked, rectified and upright."""
    turns: int
    stamp_ns: int | None
    """None if it is of no stream."""
    floor: bool


class DepthEstimator:
    """Metric depth for one camera's frames. Keywords override fields of `settings`.

    One that is `sharing` another's network must have its model, and must not run while it does.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        sharing: "DepthEstimator | None" = None,
        **overrides: Any,
    ) -> None:
        check_names(overrides, Settings)
        start = settings or (sharing.settings if sharing else Settings())
        settings = pick(Settings, asdict(start) | overrides)
        for name in SHARED_SETTINGS:
            if sharing and getattr(settings, name) != getattr(sharing.settings, name):
                raise SettingsError(f"estimators that share a network cannot differ in {name}")
        self.settings: Settings = settings
        self.network: Network
        self.selector: Selector | None
        """None for a network without domains."""
        if sharing and (shared := sharing.selector):
            self.network = sharing.network
            self.selector = Selector(settings, shared.catalogue, shared.encoder)
        else:
            self.network, self.selector = _open_model(settings)
        self.covers: CoverFinder = (
            sharing.covers if sharing else _open_covers(settings, self.selector)
        )
        self.frozen = False
        """While true, what has been learned is applied, and nothing more is learned."""
        self.anchor_quality = ""
        """The quality whose grid the anchors work on, if it is not the network's."""
        adapts = settings.method == "dorn" and settings.adapt != "off"
        self._terms = set(settings.adapt_terms if adapts else ())
        self._offline = adapts and settings.adapt == "offline"
        self._takes_points = "geometry" in self._terms and not self._offline
        self._state, self._changing = StreamState(), threading.Lock()

    def __call__(
        self,
        image: Pixels,
        camera: Camera,
        *,
        stream: bool = False,
        stamp_ns: int = 0,
        pose: Pose | None = None,
        mounted: bool = True,
        range_m: Floats | None = None,
        hidden: Hidden | None = None,
        mount: Mount | None = None,
        floor: bool = False,
        rotate: int = 0,
    ) -> Depth:
        """Estimate depth for an (H, W, 3) uint8 RGB image.

        Pass `stream` for consecutive frames, which steadies the domain and the scale, and their
        `stamp_ns` if time may jump. `pose` is the 4x4 pose of the camera's optical frame by
        odometry, and implies a stream; unless `mounted`, it is only the robot's. `range_m` is
        measured z over the rectified view, at any size, and NaN where unknown. `hidden` is true,
        over the same view, where the picture shows the robot itself. `mount` is where the robot
        knows the floor to be, which `camera_height` completes. `floor` asks for it as it is seen.
        `rotate` is the degrees clockwise that turn the image upright; the result is not turned.
        """
        if rotate not in (0, 90, 180, 270):
            raise SettingsError(f"rotate is {rotate!r}; allowed: 0, 90, 180, 270")
        frame = Frame(
            "",
            image,
            camera,
            stamp_ns,
            range_m=range_m,
            odometry=None if pose is None else Odometry(pose, mounted),
            mount=mount or Mount(),
            hidden=hidden,
            turns=int(rotate) // 90,
        )
        return self.of(frame, stream=stream or pose is not None, floor=floor)

    def of(self, frame: Frame, *, stream: bool, floor: bool = False) -> Depth:
        """The depth of a recorded or a live frame."""
        return self.start([self.admit(frame, stream=stream, floor=floor)])[0]()

    def admit(self, frame: Frame, *, stream: bool, floor: bool = False) -> Job:
        """The work on a frame that another thread may do while the frame before is estimated."""
        odometry = frame.odometry if stream else None
        odometry = odometry and odometry._replace(pose=checked_pose(odometry.pose))
        moved = odometry if self.settings.motion == "auto" else None
        upright = _rectified(frame, moved).upright()
        return Job(self, upright, frame.turns or 0, frame.stamp_ns if stream else None, floor)

    @staticmethod
    def start(jobs: Sequence[Job]) -> list[Callable[[], Depth]]:
        """Begin one frame each of estimators that share a network. A GPU takes them as a batch.

        Calling an item gives its job's depth.
        """
        if not jobs:
            return []
        first = jobs[0].estimator
        if any(job.estimator.network is not first.network for job in jobs):
            raise SettingsError("estimators that run together must be made `sharing` one network")
        queries = [job.estimator._query(job.frame) for job in jobs]  # noqa: SLF001
        passes = map(Started, queries, first.network.start(queries))
        covers = first.covers.start(
            [job.frame.image if job.estimator.settings.covers == "auto" else None for job in jobs]
        )
        return [
            partial(job.estimator._estimate, job, first_pass, found)  # noqa: SLF001
            for job, first_pass, found in zip(jobs, passes, covers, strict=True)
        ]

    def _query(self, frame: Frame) -> Query:
        """A frame is first run under the last frame's domain."""
        weights = (
            self.selector.expected(self._state.weights) if self.selector else NO_DOMAIN.weights
        )
        return Query(frame.image, frame.camera, weights, self.settings.quality)

    def _estimate(
        self, job: Job, first_pass: Started, find_covers: Callable[[], Hidden | None]
    ) -> Depth:
        _, frame, turns, stamp_ns, floor = job
        frame, state = replace(frame, mount=self._completed(frame.mount)), self._state
        state.advance(stamp_ns, turns)

        selection, prediction = self._select(frame, first_pass, state)
        seen, covered = _uncovered(frame, find_covers())
        log_depth = self._adapt(seen, selection.weights, prediction, state)
        anchored = self._anchor(seen, prediction, log_depth, state)
        if covered is not None:
            state.figures["covered"] = float(covered.mean())
        ground, mount = state.anchors.ground(seen, anchored) if floor else (None, frame.mount)
        return Depth(
            metres=anchored.depth_m,
            camera=frame.camera,
            image=frame.image,
            domain=selection.name,
            novel=selection.novel,
            novelty=selection.novelty,
            coarse_error=anchored.error,
            state={**state.figures, **anchored.figures, **state.counts},
            anchors=anchored.places,
            corners=anchored.corners,
            motion_fault=anchored.fault,
            floor=ground,
            mount=mount,
            covered=covered,
        ).turned(-turns)

    def _completed(self, mount: Mount) -> Mount:
        """A ground frame comes before the settings."""
        height_m, pitch_deg = self.settings.camera_height, self.settings.pitch_deg
        if mount.height_m:
            return mount
        if pitch_deg is None:
            return mount._replace(height_m=height_m)
        return Mount.pitched(height_m, pitch_deg)

    def _select(
        self, frame: Frame, first_pass: Started, state: StreamState
    ) -> tuple[Selection, Prediction]:
        """Step 1: run the network under the domain that fits."""
        if (selector := self.selector) is None:
            state.enter(NO_DOMAIN)
            return NO_DOMAIN, first_pass.prediction()
        selection, prediction = selector(self.network, frame, first_pass, state.hysteresis)
        state.enter(selection)
        doubt = prediction.scale_error * selection.doubt_factor
        return selection, prediction._replace(scale_error=doubt)

    def _adapt(
        self, frame: Frame, weights: Weights, prediction: Prediction, state: StreamState
    ) -> Tensor:
        """Step 2: each cell's log depth, under `dorn` from last layers that follow the stream."""
        learned, log_depth = state.learned, prediction.log_depth
        if self._terms:
            state.counts.update(updates=0, skips=0, rollbacks=0)
        if not (learned.adaptation or learned.supervision):
            self._prepare(weights, state)
        if learned.adaptation:
            log_depth, figures = learned.adaptation(prediction, frame.image, frozen=self.frozen)
            state.figures |= figures
        if learned.supervision:
            log_depth = learned.supervision(prediction, log_depth)
            state.figures["adapted_share"] = learned.supervision.share
        return log_depth

    def _prepare(self, weights: Weights, state: StreamState) -> None:
        """The paper's losses and the points each train a copy of their own."""
        learned, layers_of = state.learned, partial(self.network.last_layers, weights)
        if not self._terms.isdisjoint(PAPER_TERMS) and (layers := layers_of()):
            learned.adaptation = Adaptation(layers, self.settings, state.counts)
        if self._takes_points and (layers := layers_of()):
            guarded = self.settings.adapt_preset == "guarded"
            learned.supervision = Supervision(layers, state.counts, guarded=guarded)

    def _anchor(
        self, frame: Frame, prediction: Prediction, log_depth: Tensor, state: StreamState
    ) -> Anchored:
        """Step 3: metres at the frame's size, fixed to whatever geometry there is."""
        if self.frozen:
            frame = replace(frame, odometry=None, range_m=None)
        elif self._offline:
            state.learned.correction = Correction()
        is_stream = state.stamp_ns is not None
        anchored = state.anchors(
            frame,
            prediction,
            log_depth,
            state.learned.correction,
            replace(self.settings, quality=self.anchor_quality)
            if self.anchor_quality
            else self.settings,
            is_stream=is_stream,
            unaided=is_stream and self._takes_points and not self.frozen,
        )
        if anchored.labels and (supervision := state.learned.supervision):
            supervision.learn(prediction, anchored.labels)
        return anchored

    def reset(self) -> None:
        """Forget the stream so far. This and all below are safe while another thread estimates."""
        self._state = StreamState()

    @property
    def catalogue(self) -> Catalogue:
        """The domains in force."""
        return self.selector_for().catalogue

    def selector_for(self, catalogue: Catalogue | None = None, **live: Any) -> Selector:
        """What `reload` or `change` would put in force. It changes nothing, but may refuse."""
        if fixed := set(live) - {spec.name for spec in specs(Settings) if spec.live}:
            raise SettingsError(f"{', '.join(sorted(fixed))} cannot change; make a new estimator")
        if (now := self.selector) is None:
            raise ModelError(f"{self.settings.model} has no domains, and one input size")
        if not (catalogue or live):
            return now
        return Selector(replace(now.settings, **live), catalogue or now.catalogue, now.encoder, now)

    def change(self, **live: Any) -> None:
        """Change `quality`, `domain` or `domains`."""
        with self._changing:
            if live:
                self.selector = self.selector_for(**live)
                self.settings = self.selector.settings

    def reload(self, catalogue: Catalogue | None = None) -> None:
        """Pick up changes to the bank, or a `catalogue` that has."""
        catalogue = catalogue or self.catalogue.reloaded()
        for domain in catalogue.domains.values():
            self.network.prepare(catalogue.weights_of(domain))
        with self._changing:
            self.selector = self.selector_for(catalogue)

    def try_out(self, domain: Domain, *, pinned: bool = True) -> None:
        """Use a domain that is not in the bank: for every frame, or as if it were there."""
        if not pinned:
            self.selector = self.selector_for(self.catalogue.with_domain(domain))
            return
        selector = copy.copy(self.selector_for())
        selector.pinned, self.selector = domain, selector


def rig_estimators(settings: Mapping[str, Settings]) -> dict[str, DepthEstimator]:
    """One for each camera, all on one network."""
    estimators: dict[str, DepthEstimator] = {}
    for name, own in settings.items():
        estimators[name] = DepthEstimator(own, sharing=next(iter(estimators.values()), None))
    return estimators


def _open_model(settings: Settings) -> tuple[Network, Selector | None]:
    folder = as_path(settings.model)
    if folder and (folder / resnet.FILE).is_file():
        if settings.domain not in ("", BASE):
            raise ModelError(f"{folder} holds the ResNet-50 network, which has no domains to pin")
        return resnet.ResnetNetwork(folder / resnet.FILE, settings), None
    catalogue = Catalogue.load(settings)
    selector = Selector(
        settings, catalogue, open_encoder(settings, catalogue.base.shape.encoder_size)
    )
    if catalogue.checkpoint:
        network = open_checkpoint(settings, selector.encoder, catalogue.checkpoint, guide())
    else:
        network = open_network(settings, selector.encoder)
    for domain in (catalogue.base, *catalogue.domains.values(), *selector.named.values()):
        network.prepare(catalogue.weights_of(domain))
    return network, selector


def _open_covers(settings: Settings, selector: Selector | None) -> CoverFinder:
    """Weights that saw real photos serve only a model that has their terms already."""
    terms = selector.catalogue.base.about.get("terms") if selector else ""
    folder = SHIPPED_MODEL if "non-commercial" in str(terms) else OPEN_MODEL
    device = selector.encoder.device if selector else claim_device(settings)
    return CoverFinder(folder / covers.FILE, device)


def _uncovered(frame: Frame, covered: Hidden | None) -> tuple[Frame, Hidden | None]:
    """The frame with what covers its lens hidden; and that, but for what a mask hid already."""
    if covered is None:
        return frame, None
    hidden = resize_nearest(covered, *frame.camera.size)
    range_m = None if frame.range_m is None else hide(np.array(frame.range_m, "f4"), hidden)
    if frame.hidden is not None:
        hidden, covered = hidden | frame.hidden, beyond_mask(covered, frame.hidden)
    return replace(frame, hidden=hidden, range_m=range_m), covered


def _check_image(image: Pixels) -> None:
    if not isinstance(image, np.ndarray):
        raise DecodeError(f"the image is {type(image).__name__}; {_IMAGE_HINT}")
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise DecodeError(f"the image is {image.dtype} {image.shape}; {_IMAGE_HINT}")


def _rectified(frame: Frame, odometry: Odometry | None) -> Frame:
    """What is used of a frame, checked and free of distortion."""
    image, range_m, hidden = frame.image, frame.range_m, frame.hidden
    _check_image(image)
    camera = frame.camera if frame.is_reduced else frame.camera.fitted(*size_of(image))
    if is_blank(image):
        raise FrameError("the picture is blank: is the lens covered, or the scene too dark?")
    if hidden is not None:
        hidden = resize_nearest(np.asarray(hidden, bool), camera.width, camera.height)
    if range_m is not None and np.ndim(range_m) != 2:
        raise SettingsError("range_m must be a (height, width) array")
    if range_m is not None and hidden is not None:
        range_m = hide(np.array(range_m, np.float32), hidden)
    used = Frame(
        "", image, camera, frame.stamp_ns, range_m=range_m, odometry=odometry, hidden=hidden
    )
    return replace(used, mount=frame.mount, turns=frame.turns).rectified()
