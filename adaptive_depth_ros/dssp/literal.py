"""The paper's own inference rules, for comparison with the defaults."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from adaptive_depth_ros.bank.domain import Domain
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.networks.dinov2.encoder import Encoder
from adaptive_depth_ros.networks.dinov2.inputs import input_image
from adaptive_depth_ros.networks.protocol import Network


def under_papers_rule(domains: dict[str, Domain], setting: str) -> dict[str, Domain]:
    """The domains to which a value of `selection` or `shared_prompt` applies the paper's rule."""
    return {
        name: domain
        for name, domain in domains.items()
        if setting in ("prompts", "newest") or (setting == "auto" and domain.is_literal)
    }


def domain_identity(features: Tensor, specific_prompts: Sequence[Tensor]) -> int:
    """Eq. 19: the prompt with the largest mean inner product with (N, WIDTH) image features."""
    keys = torch.stack([prompt.to(features).flatten(0, 1).mean(0) for prompt in specific_prompts])
    return int((keys @ features.mean(0)).argmax())


@torch.no_grad()
def select_by_prompts(
    network: Network, encoder: Encoder, frame: Frame, quality: str, domains: dict[str, Domain]
) -> str:
    """The name that Eq. 19 gives, from an encoder pass without prompts."""
    if (features := network.query_features(frame.image, frame.camera)) is None:
        features = encoder(input_image(frame.image, frame.camera, quality, encoder.device))[-1][
            0, 1:
        ]
    prompts = [domain.tensors["prompts.specific"] for domain in domains.values()]
    return list(domains)[domain_identity(features, prompts)]


def with_newest_shared_prompt(domains: dict[str, Domain]) -> dict[str, Domain]:
    """The paper keeps one shared prompt, so each new domain moves it under all the old ones."""
    in_order = sorted(
        (d for d in domains.values() if d.tensors), key=lambda domain: domain.learned_at
    )
    newest = {domain.prompt_length: domain.tensors["prompts.shared"] for domain in in_order}
    return domains | {
        domain.name: replace(
            domain, tensors=domain.tensors | {"prompts.shared": newest[domain.prompt_length]}
        )
        for domain in in_order
    }
