"""The prompted model: select a domain for each frame, and run it."""

import os
import threading
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from adaptive_depth_ros.bank.catalogue import Catalogue
from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.dssp.choices import Choices
from adaptive_depth_ros.dssp.literal import match_by_prompts
from adaptive_depth_ros.dssp.selection import Hysteresis
from adaptive_depth_ros.errors import FrameError, ModelError
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.backbone_runtime import BackboneRuntime
from adaptive_depth_ros.networks.devices import open_encoder
from adaptive_depth_ros.networks.dinov2.encoder import Encoder, find_weights
from adaptive_depth_ros.networks.dinov2.frame_pass import PromptedPass, last_layers
from adaptive_depth_ros.networks.dinov2.graph import Runtime
from adaptive_depth_ros.networks.dinov2.inputs import input_camera
from adaptive_depth_ros.networks.dinov2.onnx_runtime import OnnxRuntime
from adaptive_depth_ros.networks.dinov2.torch_runtime import TorchRuntime
from adaptive_depth_ros.networks.hub import Backbone
from adaptive_depth_ros.networks.hub_checkpoints import Checkpoint
from adaptive_depth_ros.networks.protocol import Selection
from adaptive_depth_ros.settings import Settings


def _open_runtime(encoder: Encoder, settings: Settings, checkpoint: Checkpoint | None) -> Runtime:
    if checkpoint:
        return BackboneRuntime(Backbone(checkpoint, encoder.device), encoder)
    if encoder.device.type == "cuda" or settings.runtime == "torch":
        return TorchRuntime(encoder)
    folder = find_weights(as_path(settings.encoder)).parent
    return OnnxRuntime(encoder, folder, settings.threads or len(os.sched_getaffinity(0)))


class PromptedModel:
    """Under `dorn` it selects once and holds, since what is adapted belongs to one domain."""

    _last: str | None

    _encoder: Encoder
    runtime: Runtime
    choices: Choices

    def __init__(self, settings: Settings, sharing: "PromptedModel | None" = None) -> None:
        catalogue = sharing.choices.catalogue if sharing else Catalogue.load(settings)
        if catalogue.checkpoint and (settings.method, settings.selection) != ("dssp", "centres"):
            raise ModelError(f"{settings.model} runs only with method dssp and selection centres")
        self.choices = Choices.build(settings, catalogue)
        if sharing:
            self._encoder, self.runtime = sharing._encoder, sharing.runtime  # noqa: SLF001
        else:
            self._encoder = open_encoder(settings)
            self.runtime = _open_runtime(self._encoder, settings, catalogue.checkpoint)
        self._last_layers = lru_cache(2)(partial(last_layers, device=self._encoder.device))
        self._changing = threading.Lock()
        self._adopt(self.choices)
        self.reset()

    @property
    def name(self) -> str:
        """What it runs on."""
        return self.runtime.name

    def __call__(self, image: Pixels, camera: Camera, *, stream: bool) -> PromptedPass:
        """One pass under the last frame's domain, and a second only if another is selected."""
        choices = self.choices
        view = input_camera(camera, choices.settings.quality)
        domain = choices.domain(self._last or BASE)
        output = self.runtime(image, view, domain)
        if choices.settings.selection == "prompts":
            match = match_by_prompts(self._encoder, image, view, list(choices.candidates.values()))
        else:
            match = choices.router.match(output.descriptor)
        chosen = self._hysteresis.update(match) if stream else match.name
        if choices.settings.method == "dssp" or self._last not in (BASE, *choices.candidates):
            self._last = chosen
        if choices.domain(self._last or BASE) is not domain:
            domain = choices.domain(self._last or BASE)
            output = self.runtime(image, view, domain)
        checkpoint = choices.catalogue.checkpoint
        if checkpoint and not checkpoint.is_metric and domain.name == BASE:
            raise FrameError(
                f"{choices.settings.model} gives relative depth, without metres, and no learned "
                "domain fits the frame; learn this place with the same model first"
            )
        selection = Selection(domain.name, chosen == BASE, match.novelty)
        return PromptedPass(output, view, selection, partial(self._last_layers, domain))

    def novelty(self, image: Pixels, camera: Camera) -> float:
        """How far a frame lies from every domain."""
        choices = self.choices
        view = input_camera(camera, choices.settings.quality)
        output = self.runtime(image, view, choices.domain(self._last or BASE))
        return choices.router.match(output.descriptor).novelty

    def reset(self) -> None:
        """Forget the stream so far."""
        self._hysteresis = Hysteresis()
        self._last = None

    def change(self, **live: Any) -> None:
        """Take new values of settings. Safe while another thread estimates."""
        with self._changing:
            settings = replace(self.choices.settings, **live)
            self._adopt(Choices.build(settings, self.choices.catalogue))

    def reload(self) -> None:
        """Pick up changes to the bank. Safe while another thread estimates."""
        with self._changing:
            self._adopt(Choices.build(self.choices.settings, self.choices.catalogue.reloaded()))

    def try_out(self, domain: Domain) -> None:
        """Pin a domain that is not in the bank, until the next change or reload."""
        self.choices = replace(self.choices, pinned=domain)

    def _adopt(self, choices: Choices) -> None:
        for domain in (choices.catalogue.base, *choices.catalogue.domains.values()):
            self.runtime.prepare(domain)
        self.choices = choices
