"""A grey image, to the locally normalised one that the dense network takes."""

import cv2
import numpy as np

_WINDOW_PX = (21, 21)
# Contrast under this share of the image's mean is mostly noise, and is not amplified.
_NOISE_SHARE = 0.15


def normalise_contrast(image: np.ndarray) -> np.ndarray:
    """Less the local mean, over the local standard deviation. NaN, which is no data, becomes 0."""
    valid = np.isfinite(image).astype(np.float32)
    weight = valid / np.maximum(cv2.blur(valid, _WINDOW_PX, borderType=cv2.BORDER_CONSTANT), 1e-6)

    def local_mean(values: np.ndarray) -> np.ndarray:
        sums = cv2.blur(values, _WINDOW_PX, borderType=cv2.BORDER_CONSTANT)
        return np.multiply(sums, weight, out=sums)

    centred = np.array(image, np.float32)
    cv2.patchNaNs(centred, 0)
    brightness = cv2.norm(centred, cv2.NORM_L1)
    centred -= local_mean(centred)
    deviation = local_mean(centred * centred)
    np.sqrt(np.abs(deviation, out=deviation), out=deviation)
    # Resampling leaves rounding noise in a blank image, which must not pass for texture.
    total = _NOISE_SHARE * cv2.norm(deviation, cv2.NORM_L1) + 1e-4 * brightness
    deviation += total / max(cv2.countNonZero(valid), 1) + 1e-12
    return np.divide(centred, deviation, out=centred)
