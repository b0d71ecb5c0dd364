"""Frame in, metric depth out. The nodes, the command line and Python programs all use this."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from adaptive_depth_ros.anchors.floor import HeightAnchor
from adaptive_depth_ros.anchors.steadiness import Steadier
from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.declarations import as_path, check_names, pick, specs
from adaptive_depth_ros.dorn.adaptation import Adaptation, choose_points
from adaptive_depth_ros.dorn.despeckle import Despeckler
from adaptive_depth_ros.dssp.model import PromptedModel
from adaptive_depth_ros.errors import DecodeError, FrameError, ModelError, SettingsError
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.geometry.camera import Camera, Floats, Pixels, rectifier
from adaptive_depth_ros.geometry.masks import Hidden, without
from adaptive_depth_ros.geometry.pictures import is_blank
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.protocol import Model
from adaptive_depth_ros.networks.resnet_model import ResnetModel
from adaptive_depth_ros.settings import SHARED_SETTINGS, Settings


def _open_model(settings: Settings, sharing: Model | None) -> Model:
    folder = as_path(settings.model)
    if folder is None or not (folder / resnet.FILE).is_file():
        return PromptedModel(settings, sharing if isinstance(sharing, PromptedModel) else None)
    if settings.method != "dorn" or settings.domain not in ("", BASE):
        raise ModelError(
            f"{folder} holds the ResNet-50 network, which needs method dorn and has no domains"
        )
    return ResnetModel(folder / resnet.FILE, settings)


def _check_picture(image: Pixels, camera: Camera) -> Camera:
    if (
        not isinstance(image, np.ndarray)
        or image.dtype != np.uint8
        or image.shape[2:] != (3,)
        or not image.size
    ):
        found = (
            f"{image.dtype} {image.shape}"
            if isinstance(image, np.ndarray)
            else type(image).__name__
        )
        raise DecodeError(f"the image is {found}; give a uint8 RGB array of (height, width, 3)")
    camera = camera.fitted(image.shape[1], image.shape[0])
    if is_blank(image):
        raise FrameError("the picture is blank: is the lens covered, or the scene too dark?")
    return camera


class DepthEstimator:
    """Metric depth for one camera's frames. Keywords override fields of `settings`.

    One that is `sharing` another's network must have its model, and must not run while it does.
    """

    _adaptation: Adaptation | None
    _despeckler: Despeckler
    _steadier: Steadier

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        sharing: "DepthEstimator | None" = None,
        **overrides: Any,
    ) -> None:
        check_names(overrides, Settings)
        start = settings or (sharing.settings if sharing else Settings())
        self.settings: Settings = pick(Settings, asdict(start) | overrides)
        for name in SHARED_SETTINGS:
            if sharing and getattr(self.settings, name) != getattr(sharing.settings, name):
                raise SettingsError(f"estimators that share a network cannot differ in {name}")
        self.model: Model = _open_model(self.settings, sharing.model if sharing else None)
        self.frozen = False
        """While true, what has been adapted is applied, and nothing more is learned."""
        self.reset()

    @property
    def has_domains(self) -> bool:
        """Whether the model takes prompts."""
        return isinstance(self.model, PromptedModel)

    @property
    def prompted(self) -> PromptedModel:
        """The model, if it takes prompts."""
        if not isinstance(self.model, PromptedModel):
            raise ModelError(f"{self.settings.model} has no domains, and one input size")
        return self.model

    @property
    def catalogue(self) -> Catalogue:
        """The domains in force."""
        return self.prompted.choices.catalogue

    def __call__(
        self,
        image: Pixels,
        camera: Camera,
        *,
        stream: bool = False,
        range_m: Floats | None = None,
        hidden: Hidden | None = None,
    ) -> Depth:
        """Estimate depth for an (H, W, 3) uint8 RGB image.

        Pass `stream` for consecutive frames, which steadies the domain and the scale. Under `dorn`,
        `range_m` is measured z over the rectified view, at any size, and NaN where unknown.
        `hidden` is true, over the same view, where the picture shows the robot itself.
        """
        settings, camera = self.settings, _check_picture(image, camera)
        if range_m is not None and (settings.method != "dorn" or np.ndim(range_m) != 2):
            raise SettingsError("range_m needs method dorn, and must be a (height, width) array")
        if range_m is not None and hidden is not None:
            range_m = without(range_m, hidden)
        unseen = rectifier(camera).unseen if camera.distorted else None
        if unseen is not None:
            image, camera = rectifier(camera)(image), camera.pinhole()
        adapts, seen = settings.method == "dorn" and settings.adapt != "off", image
        log_depth, points, state = None, None, dict[str, float]()
        if adapts and "despeckle" in settings.adapt_terms:
            seen = self._despeckler(image, partial(self.prompted.novelty, camera=camera))
            state["filter"] = self._despeckler.chosen
        one = self.model(seen, camera, stream=stream)
        if adapts:
            if self._adaptation is None or self._adaptation.source is not one.source:
                self._adaptation = Adaptation(settings, one)
            points = None if range_m is None else choose_points(range_m, settings.range_points)
            log_depth = self._adaptation(
                one, seen, camera, points, stream=stream, frozen=self.frozen
            )
            state |= self._adaptation.state
        depth_m = one.depth_m(log_depth)
        if not depth_m.min() > 0:
            raise FrameError(
                f"domain {one.selection.domain} gave depth that is not a positive number"
            )
        if unseen is not None:
            depth_m[unseen] = np.nan
        if hidden is not None:
            depth_m = without(depth_m, hidden)
        self._fix_scale(depth_m, image, camera, state, stream=stream)
        anchors = points.places if points and state["range_points"] else None
        return Depth(depth_m, camera, image, *one.selection, one.error, state, anchors)

    def _fix_scale(
        self,
        depth_m: Floats,
        image: Pixels,
        camera: Camera,
        state: dict[str, float],
        *,
        stream: bool,
    ) -> None:
        """Scale `depth_m` in place. Range points outrank the ground and the frames before."""
        if state.get("range_points"):
            self._height = HeightAnchor()
            return
        if self.settings.camera_height:
            factor = self._height(depth_m, camera, self.settings.camera_height, stream=stream)
            state.update(ground=int(self._height.sees_ground), height_factor=factor)
            depth_m *= factor
        if stream and (factor := self._steadier(image, depth_m)) != 1:
            depth_m *= factor

    def reset(self) -> None:
        """Forget the stream so far, and all that was adapted."""
        self.model.reset()
        self._adaptation, self._despeckler = None, Despeckler()
        self._height, self._steadier = HeightAnchor(), Steadier()

    def change(self, **live: Any) -> None:
        """Change `quality`, `domain` or `domains`. Safe while another thread estimates."""
        fixed = set(live) - {spec.name for spec in specs(Settings) if spec.live}
        if fixed:
            raise SettingsError(f"{', '.join(sorted(fixed))} cannot change; make a new estimator")
        if live:
            self.prompted.change(**live)
            self.settings = replace(self.settings, **live)

    def reload(self) -> None:
        """Pick up changes to the bank. Safe while another thread estimates."""
        self.prompted.reload()
