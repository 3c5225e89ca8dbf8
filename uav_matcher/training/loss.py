"""Losses over n anchors followed by their n positives. `same_ground` (n, n) bars negatives."""

import torch
from torch.nn import functional

_TEMPERATURE, _CODE_TEMPERATURE = 0.05, 0.07
# A normal distribution's tertiles in standard deviations, and how sharply the code steps there.
_TERTILE, _SHARPNESS = 0.43, 5.0


def hardest_loss(descriptors: torch.Tensor, same_ground: torch.Tensor) -> torch.Tensor:
    """HardNet's: a pair must be nearer, by a margin of 1, than either is to any other patch."""
    anchors, positives = descriptors.chunk(2)
    distances = (2 - 2 * anchors @ positives.T).clamp(min=1e-6).sqrt()
    negatives = distances.masked_fill(same_ground, torch.inf)
    hardest = torch.minimum(negatives.amin(dim=0), negatives.amin(dim=1))
    return (1 + distances.diagonal() - hardest).relu().mean()


def softmax_loss(
    descriptors: torch.Tensor, same_ground: torch.Tensor, temperature: float = _TEMPERATURE
) -> torch.Tensor:
    """Each patch must pick its partner out of the batch."""
    anchors, positives = descriptors.chunk(2)
    partner = torch.arange(len(anchors), device=descriptors.device)
    barred = same_ground & (partner[:, None] != partner)
    logits = (anchors @ positives.T / temperature).masked_fill(barred, -torch.inf)
    return (
        functional.cross_entropy(logits, partner) + functional.cross_entropy(logits.T, partner)
    ) / 2


def quantised_loss(descriptors: torch.Tensor, same_ground: torch.Tensor) -> torch.Tensor:
    """The softmax loss of a smooth three-quantile code, so that little is lost to the real one."""
    z = functional.layer_norm(descriptors, descriptors.shape[1:], eps=1e-8)
    levels = torch.tanh(_SHARPNESS * (z - _TERTILE)) + torch.tanh(_SHARPNESS * (z + _TERTILE))
    return softmax_loss(functional.normalize(levels), same_ground, _CODE_TEMPERATURE)


LOSSES = {"hardest": hardest_loss, "softmax": softmax_loss, "quantised": quantised_loss}
