"""Starter domains, which name the kinds of place that a base model was trained on."""

from collections.abc import Sequence
from pathlib import Path

import torch

from adaptive_depth_ros.bank.catalogue import STARTERS
from adaptive_depth_ros.bank.domain import SUFFIX, Domain, read_domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.selection import describe_frames
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.learning.views import Source
from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
from adaptive_depth_ros.settings import EncoderSettings

_DESCRIPTORS = 200
_ROAD_REACH_M = 10
"""Looks alone take an unfamiliar room for a road."""


def write_starters(model: Path, indoor: Sequence[Source], driving: Sequence[Source]) -> None:
    """Give a model its two starters. They have no weights: the base has seen it all."""
    base = read_domain(model / (BASE + SUFFIX))
    encoder = open_encoder(EncoderSettings(), base.shape.encoder_size)
    for name, sources, reach_m in (("indoor", indoor, 0), ("driving", driving, _ROAD_REACH_M)):
        frames = [f for source in sources for f in source.thinned(_DESCRIPTORS // len(sources))]
        about = {"terms": base.about["terms"], "frames": len(frames), "base": base.digest}
        starter = Domain(name=name, routing={}, about=about, encoder_sha256=base.encoder_sha256)
        routing = {
            "descriptors": describe_frames(encoder, frames),
            "handicap": torch.ones(1),
            "reach_m": torch.tensor([reach_m]),
        }
        write_atomically(
            model / STARTERS / (name + SUFFIX), starter.with_routing(routing).to_bytes()
        )
