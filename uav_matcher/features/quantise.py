"""Pooled descriptors to binary codes."""

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.pooling import most_votes

CODE_BYTES = {"three_quantile": 32, "median": 16, "asv_2m": 48}
# The paper's n₂.
_BITS_PER_VOTE = 3


def quantise(descriptors: np.ndarray, code: str, scale_count: int) -> np.ndarray:
    """Codes (n, bytes). Only `asv_2m`, which cuts 1M's votes at fixed levels, needs the count."""
    if code == "three_quantile":
        return kernels.quantise_three_quantile(descriptors)
    if code == "median":
        return kernels.quantise_median(descriptors)
    cuts = np.arange(_BITS_PER_VOTE, 0, -1) * most_votes(scale_count) // (_BITS_PER_VOTE + 1)
    bits = np.dstack([descriptors > cut for cut in cuts.tolist()])
    return np.packbits(bits.reshape(len(bits), descriptors.shape[1] * _BITS_PER_VOTE), axis=1)
