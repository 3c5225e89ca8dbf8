"""What a view and the map's picture are compared by: seasons and sensors change their greys."""

import cv2
import numpy as np

_EDGE_DIRECTIONS = np.radians([0, 60, 120])
# Shading tells more where it has lasted, but one sowing or a lower sun can turn it around.
_SHADING_WEIGHT = 0.2
_FINEST_PX, _COARSEST_PX, _CONTRAST_PX = 0.7, 3.0, 17


def channels(image: np.ndarray) -> np.ndarray:
    """(height, width, 4), all at an even contrast, and 0 where the image has no data."""
    return cv2.merge([*cv2.split(_edges(image)), _SHADING_WEIGHT * _shading(image)])


def _edges(image: np.ndarray) -> np.ndarray:
    """Edge strength in three directions, blind to its sign."""
    across, down = (_filled(cv2.Sobel(image, cv2.CV_32F, *axis)) for axis in ((1, 0), (0, 1)))
    along = [cv2.addWeighted(across, np.cos(a), down, np.sin(a), 0) for a in _EDGE_DIRECTIONS]
    blurred = cv2.GaussianBlur(np.abs(cv2.merge(along)), (5, 5), 0.8)
    strength = np.sqrt(np.einsum("yxc,yxc->yx", blurred, blurred))
    return blurred / _softened(strength, image)[:, :, None]


def _shading(image: np.ndarray) -> np.ndarray:
    """Light and dark against their surroundings."""
    valid, grey = np.isfinite(image).astype(np.float32), _filled(image)
    fine, coarse = (
        cv2.GaussianBlur(grey, (0, 0), px) / (cv2.GaussianBlur(valid, (0, 0), px) + 1e-6)
        for px in (_FINEST_PX, _COARSEST_PX)
    )
    detail = (fine - coarse) * valid
    contrast = np.sqrt(cv2.blur(detail**2, (_CONTRAST_PX,) * 2).clip(0))
    return detail / _softened(contrast, image)


def _softened(contrast: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A divisor that leaves faint ground faint, or its noise would count as much as a road."""
    return contrast + np.float32(0.5 * contrast[np.isfinite(image)].mean() + 1e-9)


def _filled(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.float32(0), values)
