"""A softmax contrastive loss: each patch must pick its partner out of the batch."""

import torch
from torch.nn import functional

_TEMPERATURE = 0.06


def matching_loss(descriptors: torch.Tensor, same_ground: torch.Tensor) -> torch.Tensor:
    """`descriptors` holds n anchors, then their positives; `same_ground` (n, n) bars negatives."""
    anchors, positives = descriptors.chunk(2)
    partner = torch.arange(len(anchors), device=descriptors.device)
    barred = same_ground & (partner[:, None] != partner)
    logits = (anchors @ positives.T / _TEMPERATURE).masked_fill(barred, -torch.inf)
    return (
        functional.cross_entropy(logits, partner) + functional.cross_entropy(logits.T, partner)
    ) / 2
