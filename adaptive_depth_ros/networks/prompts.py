"""Shared and specific prompts, and the losses that relate them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adaptive_depth_ros.networks.dinov2.encoder import PATCH, PROMPTED_BLOCKS, WIDTH, Encoder


class Prompts(nn.Module):
    """Eq. 2-3: two sets of `length` tokens for every prompted block."""

    def __init__(self, length: int, blocks: int = PROMPTED_BLOCKS, width: int = WIDTH) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.randn(blocks, length, width))
        self.specific = nn.Parameter(torch.randn(blocks, length, width))

    @torch.no_grad()
    def start_from(self, encoder: Encoder, images: Tensor) -> None:
        """Start as tokens that (B, 3, H, W) `images` bring to each block.

        These leave the features almost as they were (cosine 0.996). Random ones wreck them (0.39).
        """
        tokens = encoder.first_tap(
            images, encoder.positions(images.shape[2] // PATCH, images.shape[3] // PATCH)
        )
        for index, block in enumerate(encoder.prompted):
            patches = functional.layer_norm(tokens[:, 1:].flatten(0, 1), (WIDTH,))
            for prompt in (self.shared, self.specific):
                prompt[index] = patches[torch.randint(len(patches), (prompt.shape[1],))]
            tokens = block(tokens)

    def complementary(self) -> Tensor:
        """Eq. 4, (blocks, 2 * length, width)."""
        return torch.cat([self.shared, self.specific], dim=1)


def alignment_loss(shared: Tensor, previous: Tensor) -> Tensor:
    """Eq. 7, as a mean over tokens: the shared prompt stays near the last domain's."""
    distance = 1 - functional.cosine_similarity(shared, previous, dim=-1)
    return distance.sum() / max(distance.numel(), 1)


def orthogonality_loss(shared: Tensor, specific: Tensor) -> Tensor:
    """Eq. 8, squared: the signed cosine would be least for opposite, not orthogonal, prompts."""
    overlap = functional.cosine_similarity(shared, specific, dim=-1).square()
    return overlap.sum() / max(overlap.numel(), 1)
