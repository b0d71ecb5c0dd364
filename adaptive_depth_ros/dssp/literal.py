"""The paper's own inference rules, kept as settings to compare the defaults with."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.selection import Match
from adaptive_depth_ros.geometry.camera import Camera, Pixels
from adaptive_depth_ros.networks.dinov2.encoder import PATCH, Encoder
from adaptive_depth_ros.networks.dinov2.inputs import shrink


def domain_identity(features: Tensor, specific_prompts: Sequence[Tensor]) -> int:
    """Eq. 19: the prompt with the largest mean inner product with (N, WIDTH) image features."""
    keys = torch.stack([prompt.to(features).flatten(0, 1).mean(0) for prompt in specific_prompts])
    return int((keys @ features.mean(0)).argmax())


@torch.no_grad()
def match_by_prompts(
    encoder: Encoder, image: Pixels, view: Camera, domains: Sequence[Domain]
) -> Match:
    """Select through an encoder pass without prompts. No frame is ever novel."""
    if not domains:
        return Match(BASE, float("inf"), {})
    pixels = torch.from_numpy(shrink(image, view.width, view.height)).to(encoder.class_token)
    positions = encoder.positions(view.height // PATCH, view.width // PATCH)
    features = encoder(pixels.permute(2, 0, 1)[None] / 255, positions)[-1][0, 1:].float()
    index = domain_identity(features, [domain.tensors["prompts.specific"] for domain in domains])
    return Match(domains[index].name, 0.0, {})


def with_newest_shared_prompt(domains: dict[str, Domain]) -> dict[str, Domain]:
    """The paper keeps one shared prompt, so each new domain moves it under all the old ones."""
    in_order = sorted(domains.values(), key=lambda domain: domain.learned_at)
    newest = {domain.prompt_length: domain.tensors["prompts.shared"] for domain in in_order}
    return {
        name: replace(
            domain, tensors=domain.tensors | {"prompts.shared": newest[domain.prompt_length]}
        )
        for name, domain in domains.items()
    }
