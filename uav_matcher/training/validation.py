"""A network, to its matching accuracy on ground that it has never trained on."""

from dataclasses import dataclass

import numpy as np
import torch

from uav_matcher.features import kernels
from uav_matcher.training.crops import CropPairs
from uav_matcher.training.dataset import PatchPairs
from uav_matcher.training.network import HardNet

# Patches, or the dense network's cells, of which one crop gives many.
_PAIRS = {PatchPairs: 2048, CropPairs: 9600}


@dataclass(frozen=True)
class Accuracy:
    """The share of patches whose partner is strictly the nearest of all."""

    as_float: float
    as_code: float

    def __str__(self) -> str:
        return f"{self.as_float:.1%} as floats, {self.as_code:.1%} as 256 bits"


class Validation:
    """The same pairs, with every kind of change, whatever the run trains on."""

    def __init__(self, pairs: PatchPairs | CropPairs) -> None:
        self._batch = pairs.draw(_PAIRS[type(pairs)], np.random.default_rng(0))

    def measure(self, network: HardNet) -> Accuracy:
        patches = torch.from_numpy(self._batch.patches)[:, None]
        device = next(network.parameters()).device
        network.eval()
        with torch.no_grad():
            descriptors = torch.cat([network(part.to(device)).cpu() for part in patches.split(128)])
        network.train()
        descriptors = descriptors[self._batch.rows]
        bits = np.unpackbits(kernels.quantise_three_quantile(descriptors.numpy()), axis=1)
        return Accuracy(self._share(descriptors.numpy()), self._share(bits - np.float32(0.5)))

    def _share(self, vectors: np.ndarray) -> float:
        anchors, positives = np.split(vectors, 2)
        likeness = anchors @ positives.T
        rival = np.where(self._batch.same_ground, -np.inf, likeness).max(axis=1)
        return float(np.mean(likeness.diagonal() > rival))
