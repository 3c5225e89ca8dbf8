"""Losses over n anchors followed by their n positives. `same_ground` (n, n) bars negatives."""

import torch
from torch.nn import functional

_TEMPERATURE = 0.05


def hardest_loss(descriptors: torch.Tensor, same_ground: torch.Tensor) -> torch.Tensor:
    """HardNet's: a pair must be nearer, by a margin of 1, than either is to any other patch."""
    anchors, positives = descriptors.chunk(2)
    distances = (2 - 2 * anchors @ positives.T).clamp(min=1e-6).sqrt()
    negatives = distances.masked_fill(same_ground, torch.inf)
    hardest = torch.minimum(negatives.amin(dim=0), negatives.amin(dim=1))
    return (1 + distances.diagonal() - hardest).relu().mean()


def softmax_loss(descriptors: torch.Tensor, same_ground: torch.Tensor) -> torch.Tensor:
    """Each patch must pick its partner out of the batch."""
    anchors, positives = descriptors.chunk(2)
    partner = torch.arange(len(anchors), device=descriptors.device)
    barred = same_ground & (partner[:, None] != partner)
    logits = (anchors @ positives.T / _TEMPERATURE).masked_fill(barred, -torch.inf)
    return (
        functional.cross_entropy(logits, partner) + functional.cross_entropy(logits.T, partner)
    ) / 2


LOSSES = {"hardest": hardest_loss, "softmax": softmax_loss}
