"""Patches in their own greys, which augmentation changes before they are normalised."""

import cv2
import numpy as np

from uav_matcher.features.patches import PATCH_PX, levels_for

_OFFSETS = np.arange(PATCH_PX, dtype=np.float32) - (PATCH_PX - 1) / 2
_GRID = np.stack([*np.meshgrid(_OFFSETS, _OFFSETS), np.ones((PATCH_PX, PATCH_PX), np.float32)])
_GRID = _GRID.reshape(3, -1)


def raw_patches(pyramid: list[np.ndarray], xy_px: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Sample (n, 32, 32) patches, n < 32,767. A float image gives NaN beyond its edge."""
    levels = levels_for(pyramid, axes)
    image_from_patch = np.concatenate([axes, xy_px[:, :, None]], axis=2).astype(np.float32)
    patches = np.empty((len(xy_px), PATCH_PX * PATCH_PX), np.float32)
    for level in np.unique(levels):
        chosen = levels == level
        level_from_patch = image_from_patch[chosen] / np.float32(2**level)
        x, y = level_from_patch[:, 0] @ _GRID, level_from_patch[:, 1] @ _GRID
        patches[chosen] = cv2.remap(pyramid[level], x, y, cv2.INTER_LINEAR, borderValue=np.nan)
    return patches.reshape(-1, PATCH_PX, PATCH_PX)


def fill_holes(patches: np.ndarray) -> np.ndarray:
    """Subtract each patch's mean and put 0 for NaN, as the extractor does."""
    missing = np.isnan(patches)
    filled = np.where(missing, np.float32(0), patches)
    present = np.maximum(PATCH_PX * PATCH_PX - missing.sum(axis=(1, 2), keepdims=True), 1)
    filled -= (filled.sum(axis=(1, 2), keepdims=True) / present).astype(np.float32)
    filled[missing] = 0
    return filled
