"""The domain file: one safetensors file that depends on the frozen encoder alone."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import WEIGHTS_SHA256
from adaptive_depth_ros.networks.dinov2.model import DESCRIPTOR_SIZE, BackboneWeights, DomainWeights

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
MAX_FILE_BYTES = 64 * 2**20
_ROUTING = "routing."
_LARGEST_SIZE = 1024


@dataclass(frozen=True, eq=False)
class Domain:
    """A place's weights as stored, in half precision. The base model has the same form."""

    name: str
    shape: DecoderShape
    """Of no meaning under a hub backbone, which keeps its own decoder."""
    tensors: dict[str, Tensor]
    """The state of a `DomainWeights`, or under a hub backbone of a `BackboneWeights`."""
    routing: dict[str, Tensor]
    """A domain's `descriptors` and `handicap`, or the base model's `whitening`."""
    about: dict[str, Any] = field(default_factory=dict)
    """Lens, depth range, data terms and validation figures."""
    encoder_sha256: str = WEIGHTS_SHA256

    @classmethod
    def from_weights(
        cls,
        name: str,
        weights: DomainWeights | BackboneWeights,
        routing: dict[str, Tensor],
        about: dict[str, Any],
        encoder_sha256: str = WEIGHTS_SHA256,
    ) -> "Domain":
        """Freeze trained weights, rounded as the file will hold them."""

        def stored(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
            return {k: v.detach().to("cpu", torch.half).contiguous() for k, v in tensors.items()}

        shape = weights.decoder.shape if isinstance(weights, DomainWeights) else DecoderShape()
        return cls(
            name, shape, stored(weights.state_dict()), stored(routing), about, encoder_sha256
        )

    @property
    def prompt_length(self) -> int:
        """Tokens in each of the two prompts."""
        return self.tensors["prompts.shared"].shape[1]

    @property
    def learned_at(self) -> str:
        """When, in ISO 8601 and UTC, so that later sorts later."""
        return str(self.about.get("learned_at", ""))

    @cached_property
    def digest(self) -> str:
        """A hash of every tensor's name and bytes, in the order of their names."""
        digest = hashlib.sha256()
        for name, tensor in sorted((self.tensors | self.routing).items()):
            digest.update(name.encode() + tensor.numpy().tobytes())
        return digest.hexdigest()

    def weights(self) -> DomainWeights:
        """A trainable float32 copy."""
        weights = DomainWeights(self.shape, self.prompt_length)
        weights.load_state_dict(self.tensors)
        return weights.eval()

    def backbone_weights(self) -> BackboneWeights:
        """The same for a hub backbone's domain."""
        weights = BackboneWeights(*self.tensors["prompts.shared"].shape)
        weights.load_state_dict(self.tensors)
        return weights

    def to_bytes(self) -> bytes:
        """The file's content. The name is not in it: a file is called what it is named."""
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "encoder_sha256": self.encoder_sha256,
            "tensors_sha256": self.digest,
            "decoder_shape": json.dumps(asdict(self.shape)),
            "about": json.dumps(self.about),
        }
        routing = {_ROUTING + name: tensor for name, tensor in self.routing.items()}
        return safetensors.torch.save(self.tensors | routing, metadata)


def _parse(name: str, data: bytes, encoder_sha256: str) -> Domain:
    stored = safetensors.torch.load(data)
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    if (version := int(metadata["format_version"])) > FORMAT_VERSION:
        raise ModelError(
            f"it has format {version}, newer than {FORMAT_VERSION}; upgrade the package"
        )
    if metadata["encoder_sha256"] != encoder_sha256:
        raise ModelError("it was made for another encoder than the one in use")
    domain = Domain(
        name,
        DecoderShape(**json.loads(metadata["decoder_shape"])),
        {key: value for key, value in stored.items() if not key.startswith(_ROUTING)},
        {k.removeprefix(_ROUTING): v for k, v in stored.items() if k.startswith(_ROUTING)},
        dict(json.loads(metadata["about"])),
        encoder_sha256,
    )
    if domain.digest != metadata["tensors_sha256"]:
        raise ValueError("its checksum differs")
    if not all(0 < size <= _LARGEST_SIZE for size in asdict(domain.shape).values()):
        raise ValueError(domain.shape)
    with torch.device("meta"):
        expected = (
            DomainWeights(domain.shape, domain.prompt_length)
            if encoder_sha256 == WEIGHTS_SHA256
            else BackboneWeights(*domain.tensors["prompts.shared"].shape)
        ).state_dict()
    if {k: v.shape for k, v in expected.items()} != {k: v.shape for k, v in domain.tensors.items()}:
        raise ModelError("its tensors do not match its decoder shape")
    routing = domain.routing["whitening" if name == BASE else "descriptors"]
    if routing.shape[1:] != (DESCRIPTOR_SIZE,) or not len(routing):
        raise ModelError(f"its routing data has shape {tuple(routing.shape)}")
    if name != BASE and not domain.routing["handicap"].item() >= 1:
        raise ModelError("its handicap is below 1")
    if not all(tensor.isfinite().all() for tensor in stored.values()):
        raise ModelError("it holds values that are not finite")
    return domain


def read_domain(path: Path, encoder_sha256: str = WEIGHTS_SHA256) -> Domain:
    """Read and check a domain file, or the base model's."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        return _parse(path.name.removesuffix(SUFFIX), path.read_bytes(), encoder_sha256)
    except (ModelError, OSError) as error:
        raise ModelError(f"cannot use {path}: {error}") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot use {path}: it is damaged or not a domain ({error})") from error
