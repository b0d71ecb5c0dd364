"""The domain file: one safetensors file that depends on the frozen encoder alone."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.errors import ModelError, OtherEncoderError
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.model import DESCRIPTOR_SIZE, DomainWeights
from adaptive_depth_ros.networks.dinov2.sizes import SIZES, SMALL
from adaptive_depth_ros.networks.hub import BackboneWeights
from adaptive_depth_ros.networks.protocol import Weights
from adaptive_depth_ros.networks.tensor_files import reading, serialise

SUFFIX = ".safetensors"
MAX_FILE_BYTES = 64 * 2**20
_ROUTING = "routing."
_LARGEST_SIZE = 1024
_NON_COMMERCIAL = re.compile(
    r"no[nt]?[\W_]*(for\W+)?commercial|(?<![a-z])nc(?![a-z])|research|academic", re.I
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain(Weights):
    """A place's weights as stored, in half precision. The base model has the same form.

    A starter may have no weights. It then only names a kind of place that the base model knows.
    """

    name: str
    routing: dict[str, Tensor]
    """A domain's `descriptors` and distance factor (`handicap`), or the base's `whitening`."""
    about: dict[str, Any] = field(default_factory=dict)
    """Lens, depth range, data terms and validation figures."""
    encoder_sha256: str = SMALL.sha256

    @classmethod
    def from_weights(
        cls, name: str, weights: nn.Module, routing: dict[str, Tensor], **rest: Any
    ) -> "Domain":
        """Freeze trained weights, rounded as the file will hold them."""
        shape = weights.decoder.shape if isinstance(weights, DomainWeights) else DecoderShape()
        return cls(
            _halved(weights.state_dict()), shape, name=name, routing=_halved(routing), **rest
        )

    def with_routing(self, routing: dict[str, Tensor]) -> "Domain":
        """The same weights, selected otherwise."""
        return replace(self, routing=_halved(routing))

    @property
    def learned_at(self) -> str:
        """When, in ISO 8601 and UTC, so that later sorts later."""
        return str(self.about.get("learned_at", ""))

    @property
    def is_literal(self) -> bool:
        """Whether it was learned as the DSSP paper does, and so is to be run that way."""
        return self.about.get("preset") == "paper"

    @property
    def reach_m(self) -> float:
        """How far a tenth of the view goes, at least, in its kind of place. 0 if it says none."""
        return float(self.routing.get("reach_m", 0))

    @property
    def is_non_commercial(self) -> bool:
        """Whether its terms say so, in any of the usual ways."""
        return bool(_NON_COMMERCIAL.search(str(self.about.get("terms", ""))))

    @cached_property
    def digest(self) -> str:
        """A hash of every tensor's name and bytes, in the order of their names."""
        digest = hashlib.sha256()
        for name, tensor in sorted((self.tensors | self.routing).items()):
            digest.update(name.encode() + tensor.numpy().tobytes())
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        """The file's content. The name is not in it: a file is called what it is named."""
        return serialise(
            self.tensors | {_ROUTING + name: tensor for name, tensor in self.routing.items()},
            encoder_sha256=self.encoder_sha256,
            tensors_sha256=self.digest,
            decoder_shape=json.dumps(asdict(self.shape)),
            about=json.dumps(self.about),
        )


def _halved(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {k: v.detach().to("cpu", torch.half).contiguous() for k, v in tensors.items()}


def _check_weights(domain: Domain) -> None:
    shape = domain.shape
    lengths = (shape.width, shape.blocks, shape.channels, shape.bins, shape.middle or 1)
    if not all(0 < length <= _LARGEST_SIZE for length in lengths):
        raise ValueError(shape)
    with torch.device("meta"):
        expected = (
            DomainWeights(shape, domain.prompt_length)
            if domain.encoder_sha256 == shape.encoder_size.sha256
            else BackboneWeights(*domain.tensors["prompts.shared"].shape)
        ).state_dict()
    if {k: v.shape for k, v in expected.items()} != {k: v.shape for k, v in domain.tensors.items()}:
        raise ModelError("its tensors do not match its decoder shape")


def _check(domain: Domain) -> None:
    if domain.tensors or domain.name == BASE:
        _check_weights(domain)
    routing = domain.routing["whitening" if domain.name == BASE else "descriptors"]
    if routing.shape[1:] != (DESCRIPTOR_SIZE,) or not len(routing):
        raise ModelError(f"its routing data has shape {tuple(routing.shape)}")
    if domain.name != BASE and not domain.routing["handicap"].item() >= 1:
        raise ModelError("its distance factor is below 1")
    if domain.reach_m < 0:
        raise ModelError("its reach is negative")
    if not all(tensor.isfinite().all() for tensor in (domain.tensors | domain.routing).values()):
        raise ModelError("it holds values that are not finite")


def read_domain(path: Path, encoder_sha256: str | None = None) -> Domain:
    """Read and check a domain file, or the base model's, for any encoder unless one is given."""
    with reading(path, "copy or learn it again", MAX_FILE_BYTES) as (stored, metadata):
        routing = {k: stored.pop(k) for k in list(stored) if k.startswith(_ROUTING)}
        domain = Domain(
            stored,
            DecoderShape(**json.loads(metadata["decoder_shape"])),
            name=path.name.removesuffix(SUFFIX),
            routing={key.removeprefix(_ROUTING): value for key, value in routing.items()},
            about=dict(json.loads(metadata["about"])),
            encoder_sha256=metadata["encoder_sha256"],
        )
        if domain.digest != metadata["tensors_sha256"]:
            raise ValueError("its checksum differs")
        _check(domain)
    if encoder_sha256 not in (None, domain.encoder_sha256):
        names = {size.sha256: f" ({size.hub_name})" for size in SIZES.values()}
        whose = names.get(domain.encoder_sha256, "")
        raise OtherEncoderError(f"{path} was made for another encoder{whose} than the one in use")
    return domain
