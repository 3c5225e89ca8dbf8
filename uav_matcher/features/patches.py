"""32×32 patches, sized by a keypoint's scale (DOG+) and turned by its angle (Rot+)."""

import cv2
import numpy as np

from uav_matcher.features.detect import Keypoints

PATCH_PX = 32
# A patch's side is scale × this × OpenCV's keypoint size; the literature's scale is 1.
SIDE_PER_SIZE = 12.0

_OFFSETS = np.arange(PATCH_PX, dtype=np.float32) - (PATCH_PX - 1) / 2
_GRID = np.stack([*np.meshgrid(_OFFSETS, _OFFSETS), np.ones((PATCH_PX, PATCH_PX), np.float32)])
_GRID = _GRID.reshape(3, -1)


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Halvings of the image. Pixel x of level n is centred on pixel x·2ⁿ of the image."""
    levels = [image]
    while min(levels[-1].shape) >= PATCH_PX:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def keypoint_patches(pyramid: list[np.ndarray], keypoints: Keypoints, scale: float) -> np.ndarray:
    """(n, 32, 32), ready for the network."""
    axes = patch_axes(scale * SIDE_PER_SIZE * keypoints.size_px, keypoints.angle_rad)
    return fill_holes(cut_patches(pyramid, keypoints.xy_px, axes))


def cover(image: np.ndarray, xy_px: np.ndarray, side_px: np.ndarray | float) -> np.ndarray:
    """The share of each upright square that lies on the image's data."""
    table = cv2.integral(np.isfinite(image).astype(np.uint8))
    (left, top), (right, bottom) = (
        np.rint(xy_px.T + way * np.divide(side_px, 2))
        .astype(int)
        .clip(0, [[n] for n in image.shape[::-1]])
        for way in (-1, 1)
    )
    inside = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    return inside / np.square(side_px)


def squares(
    xy_px: np.ndarray, side_px: np.ndarray | float, angle_rad: np.ndarray | float
) -> Keypoints:
    """Keypoints whose patches have this side at scale 1."""
    ones = np.ones(len(xy_px))
    return Keypoints(xy_px, ones * side_px / SIDE_PER_SIZE, ones * angle_rad, ones)


def patch_axes(side_px: np.ndarray, angle_rad: np.ndarray) -> np.ndarray:
    """(n, 2, 2) matrices that take a step in the patch to a step in the image."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return (np.array([[cos, -sin], [sin, cos]]) * side_px / PATCH_PX).transpose(2, 0, 1)


def cut_patches(pyramid: list[np.ndarray], xy_px: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Sample (n, 32, 32) patches, n < 32,767. A float image gives NaN beyond its edge."""
    # On the chosen level samples lie 0.75 to 1.5 px apart, which neither aliases nor blurs much.
    step_px = np.sqrt(np.abs(np.linalg.det(axes)))
    levels = np.clip(np.floor(np.log2(step_px / 0.75)), 0, len(pyramid) - 1).astype(int)
    image_from_patch = np.concatenate([axes, xy_px[:, :, None]], axis=2).astype(np.float32)
    patches = np.empty((len(xy_px), PATCH_PX * PATCH_PX), np.float32)
    for level in np.unique(levels):
        chosen = levels == level
        level_from_patch = image_from_patch[chosen] / np.float32(2**level)
        x, y = level_from_patch[:, 0] @ _GRID, level_from_patch[:, 1] @ _GRID
        patches[chosen] = cv2.remap(pyramid[level], x, y, cv2.INTER_LINEAR, borderValue=np.nan)
    return patches.reshape(-1, PATCH_PX, PATCH_PX)


def fill_holes(patches: np.ndarray) -> np.ndarray:
    """Subtract each patch's mean and put 0 for NaN: the network is trained to ignore such areas."""
    missing = np.isnan(patches)
    filled = np.where(missing, np.float32(0), patches)
    present = np.maximum(PATCH_PX * PATCH_PX - missing.sum(axis=(1, 2), keepdims=True), 1)
    filled -= (filled.sum(axis=(1, 2), keepdims=True) / present).astype(np.float32)
    filled[missing] = 0
    return filled
