"""OpenCV's SIFT descriptor at our keypoints: the baseline."""

import cv2
import numpy as np

from uav_matcher.features.detect import UPSCALE_SHIFT_PX, Keypoints, stretched

# The keypoint size at octave 0, layer 0, and the layers of an octave.
_BASE_SIZE_PX, _LAYERS = 3.2, 3


def describe_sift(image: np.ndarray, keypoints: Keypoints, support: float = 1.0) -> np.ndarray:
    """Unit descriptors (n, 128) of regions `support` times as wide as SIFT's own."""
    if not len(keypoints):
        return np.empty((0, 128), np.float32)
    size_px = support * keypoints.size_px
    # OpenCV reads the blur to use from `octave`, not from the size.
    top_level = _LAYERS * max(int(np.log2(min(image.shape))) - 2, 0)
    level = np.rint(_LAYERS * np.log2(size_px / _BASE_SIZE_PX)).clip(1 - _LAYERS, top_level)
    octave, layer = np.divmod(level.astype(int) - 1, _LAYERS)
    table = np.c_[keypoints.xy_px + UPSCALE_SHIFT_PX, size_px, np.degrees(keypoints.angle_rad)]
    packed = (octave & 255) | (layer + 1) << 8
    points = [
        cv2.KeyPoint(x, y, size, angle_deg, 0, code)
        for (x, y, size, angle_deg), code in zip(table.tolist(), packed.tolist(), strict=True)
    ]
    _, descriptors = cv2.SIFT.create().compute(stretched(image), points)
    return descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-12)
