"""Re-ranking: the frame still has its float descriptors, which tell near codes apart."""

import numpy as np

# Codes taken by Hamming distance. Re-ranking the whole map instead gains under 1 %.
SHORTLIST = 8


def likeness(descriptors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The cosines between unit descriptors (..., 128) and codes (..., bytes), which broadcast."""
    bits = np.unpackbits(codes, axis=-1)
    bits_per_value = bits.shape[-1] // descriptors.shape[-1]
    levels = sum(bits[..., bit::bits_per_value] for bit in range(bits_per_value))
    centred = np.subtract(levels, bits_per_value / 2, dtype=np.float32)
    length = np.sqrt(np.einsum("...d,...d->...", centred, centred))
    return np.einsum("...d,...d->...", centred, descriptors) / length
