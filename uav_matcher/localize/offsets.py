"""Each block's offset from the map to a fraction of a pixel, which finishes a pose.

How much the blocks count is not assumed but measured, by how far whole regions of the frame
disagree with the pose. So the covariance is small over an exact map, and grows with relief and change.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.localize.blocks import BLOCK_PX, block_corners
from uav_matcher.localize.channels import channels
from uav_matcher.localize.view import View

# Blocks that correlate less have changed, or lie too far off for a linear step.
_LEAST_CORRELATION = 0.35
# Fewer than so many, or than this share, are more likely those that agree by luck.
_FEWEST_BLOCKS, _LEAST_SHARE = 27, 0.4
_BLOCKS_PER_REGION, _MOST_REGIONS_ACROSS = 3, 4
# A block whose squared miss is this many times the median counts half.
_OUTLYING = 4.0
# Weights drawn from the misses themselves, and an error common to all, make them look too small.
_UNSEEN_VARIANCE = float(__import__("os").environ.get("UV", 2))


@dataclass(frozen=True)
class Offsets:
    """`Evidence` for a pose. A block wants the miss at which `curvature @ miss` is `drive`."""

    rays: np.ndarray
    points_m: np.ndarray
    drive: np.ndarray
    curvature: np.ndarray
    # (regions, blocks), 1 where a block lies in a region.
    regions: np.ndarray

    def pull(self, misses_m: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        gradient = np.einsum("bij,bj->bi", self.curvature, misses_m) - self.drive
        squares = _squared_misses(gradient, self.curvature)
        weights = 1 / (1 + squares / (_OUTLYING * blur**2 * np.median(squares) + 1e-12))
        gradient, curvature = gradient * weights[:, None], self.curvature * weights[:, None, None]

        # Neighbours share their errors, so the witnesses are regions. The fit has used up six.
        sums = (np.tensordot(self.regions, part, 1) for part in (gradient, curvature))
        variance = _squared_misses(*sums).sum() / (2 * len(self.regions) - 6)
        variance = _UNSEEN_VARIANCE * variance + 1e-9
        return gradient / variance, curvature / variance


def _squared_misses(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    return np.einsum("bi,bij,bj->b", gradient, np.linalg.inv(curvature), gradient)


def measure_offsets(view: View, picture: np.ndarray) -> Offsets | None:
    """`picture` lies on the view's window, to within a pixel. None if too few blocks agree."""
    shared = (np.isfinite(view.image) & np.isfinite(picture)).astype(np.uint8)
    # The filters reach beyond a block, and must not meet the edge of the data.
    corners = block_corners(cv2.erode(shared, np.ones((7, 7), np.uint8), borderValue=0))
    if len(corners) < _FEWEST_BLOCKS:
        return None
    seen, seen_slopes = _normalised_blocks(view.image, corners)
    mapped, mapped_slopes = _normalised_blocks(picture, corners)
    correlation = np.einsum("bp,bp->b", seen, mapped).astype(float)
    drive = np.einsum("bip,bp->bi", seen_slopes + mapped_slopes, seen - mapped) / 2
    # Between the two images, so that what only one of them shows cancels out.
    crossed = (seen_slopes @ mapped_slopes.transpose(0, 2, 1)).astype(float)
    values, vectors = np.linalg.eigh((crossed + crossed.transpose(0, 2, 1)) / 2)
    usable = (correlation > _LEAST_CORRELATION) & (values[:, 1] > 0)
    if usable.sum() < max(_FEWEST_BLOCKS, _LEAST_SHARE * len(usable)):
        return None
    # Along a straight edge a block says next to nothing.
    values = np.maximum(values, 0.05 * values[:, 1:])
    curvature = (vectors * values[:, None]) @ vectors.transpose(0, 2, 1)

    weights, pixel_m = correlation**2 / (1.05 - correlation**2), view.window.pixel_m
    centres_px = corners[usable] + (BLOCK_PX - 1) / 2
    return Offsets(
        view.rays(centres_px),
        view.points_m(centres_px),
        (weights[:, None] * drive / pixel_m)[usable],
        (weights[:, None, None] * curvature / pixel_m**2)[usable],
        _regions(centres_px),
    )


def _normalised_blocks(image: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks (n, values) of zero mean and unit length, and their slopes (n, 2, values)."""
    layers, span = channels(image), np.arange(-1, BLOCK_PX + 1)
    x, y = corners.T[:, :, None, None]
    around = layers[y + span[:, None], x + span]
    inside = around[:, 1:-1, 1:-1]
    east = (around[:, 1:-1, 2:] - around[:, 1:-1, :-2]) / 2
    north = (around[:, :-2, 1:-1] - around[:, 2:, 1:-1]) / 2
    parts = np.stack([inside, east, north], axis=1)
    parts = (parts - parts.mean(axis=(2, 3), keepdims=True)).reshape(len(corners), 3, -1)
    parts /= np.linalg.norm(parts[:, :1], axis=2, keepdims=True) + 1e-6
    return parts[:, 0], parts[:, 1:]


def _regions(centres_px: np.ndarray) -> np.ndarray:
    """Columns of equally many blocks, each cut into as many rows."""
    across = min(int(np.sqrt(len(centres_px) / _BLOCKS_PER_REGION)), _MOST_REGIONS_ACROSS)
    members = [
        region
        for column in np.array_split(np.argsort(centres_px[:, 0], kind="stable"), across)
        for region in np.array_split(column[np.argsort(centres_px[column, 1])], across)
    ]
    return np.array([np.isin(np.arange(len(centres_px)), region) for region in members], float)
