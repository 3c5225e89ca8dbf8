"""Block correlation of a view with the map's picture, which sharpens a pose.

Codes find the place, but forgive metres of offset, and overlapping patches err together. Blocks
do not overlap, and place an edge to a pixel. No block must pick a peak: each keeps odds for every
shift, so a straight road pins the pose across itself and says nothing along itself.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.localize.channels import channels
from uav_matcher.localize.view import View

BLOCK_PX = 16
_REACH_PX = 10
_MOST_BLOCKS = 250
_SHIFTS_PX = np.arange(-_REACH_PX, _REACH_PX + 1)

# The model of a block: with this chance its ground has not changed, and then its true shift
# scores this many standard deviations above the others.
_UNCHANGED, _SIGNAL = 0.3, 2.5
# Roofs and trees stand above the map's ground, which moves them away from the nadir.
_RELIEF_M = 1.0
# Neighbouring blocks share the errors of lens, relief and map, so each counts as less than one.
_WEIGHT = 0.42


@dataclass(frozen=True)
class Blocks:
    """`Evidence` for a pose. `odds[block, east, north]` favours that shift over mere chance."""

    rays: np.ndarray
    points_m: np.ndarray
    odds: np.ndarray
    slack_px: np.ndarray
    pixel_m: float

    def __getitem__(self, which: np.ndarray) -> "Blocks":
        parts = (self.rays, self.points_m, self.odds, self.slack_px)
        rays, points_m, odds, slack_px = (part[which] for part in parts)
        return Blocks(rays, points_m, odds, slack_px, self.pixel_m)

    def pull(self, misses_m: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        moments = self._moments(misses_m, blur)
        moments /= 1 + moments[:, :1, :1]
        slope = moments[:, [1, 0], [0, 1]]
        bend = moments[:, [[2, 1], [1, 0]], [[0, 1], [1, 2]]]
        # Only the convex part of each block's curvature is kept, so that every step goes downhill.
        values, vectors = np.linalg.eigh(slope[:, :, None] * slope[:, None] - bend)
        curvature = (vectors * np.maximum(values, 0)[:, None]) @ vectors.transpose(0, 2, 1)
        slack_m = (self.slack_px * blur * self.pixel_m)[:, None]
        return -_WEIGHT * slope / slack_m, _WEIGHT * curvature / slack_m[:, :, None] ** 2

    def log_odds(self, misses_m: np.ndarray) -> float:
        """For a pose with these misses, against mere chance."""
        return _WEIGHT * float(np.log1p(self._moments(misses_m, 1)[:, 0, 0]).sum())

    def _moments(self, misses_m: np.ndarray, blur: float) -> np.ndarray:
        """`[block, i, j]`: odds − 1 under a Gaussian, differentiated i times east and j north."""
        slack_px = (self.slack_px * blur)[:, None, None]
        away = (_SHIFTS_PX - misses_m[:, :, None] / self.pixel_m) / slack_px
        bell = np.exp(-0.5 * np.minimum(away**2, 100)) / (slack_px * np.sqrt(2 * np.pi))
        kernels = np.stack([bell, bell * away, bell * (away**2 - 1)], axis=2)
        return kernels[:, 0] @ (self.odds - 1) @ kernels[:, 1].transpose(0, 2, 1)


def correlate_blocks(view: View, picture: np.ndarray) -> Blocks | None:
    """`picture` lies on the view's window. None if the two share no whole block."""
    corners = block_corners(np.isfinite(view.image) & np.isfinite(picture))
    if not len(corners):
        return None
    seen = channels(view.image)
    mapped = np.pad(channels(picture), [(_REACH_PX,), (_REACH_PX,), (0,)])
    side = BLOCK_PX + 2 * _REACH_PX
    scores = np.array(
        [
            cv2.matchTemplate(
                mapped[y : y + side, x : x + side],
                seen[y : y + BLOCK_PX, x : x + BLOCK_PX],
                cv2.TM_CCOEFF,
            )[::-1].T
            for x, y in corners
        ],
        float,
    )
    centres_px = corners + (BLOCK_PX - 1) / 2
    rays = view.rays(centres_px)
    east, north, up = view.pose.map_from_camera @ rays.T
    slack_px = np.hypot(1, _RELIEF_M * np.hypot(east, north) / up / view.window.pixel_m)
    return Blocks(rays, view.points_m(centres_px), _odds(scores), slack_px, view.window.pixel_m)


def _odds(scores: np.ndarray) -> np.ndarray:
    """Odds that average 1 over each block's shifts. Faint blocks stay near 1 throughout."""
    spread = scores.std(axis=(1, 2), keepdims=True)
    deviations = scores - scores.mean(axis=(1, 2), keepdims=True)
    odds = np.exp(_SIGNAL * deviations / np.hypot(spread, 0.4 * np.median(spread) + 1e-3))
    return 1 - _UNCHANGED + _UNCHANGED * odds / odds.mean(axis=(1, 2), keepdims=True)


def block_corners(valid: np.ndarray) -> np.ndarray:
    """Top left corners of a grid of blocks that lie wholly on data."""
    stride = max(BLOCK_PX, round(np.sqrt(valid.sum() / _MOST_BLOCKS)))
    block = np.ones((BLOCK_PX, BLOCK_PX), np.uint8)
    whole = cv2.erode(valid.astype(np.uint8), block, anchor=(0, 0), borderValue=0)
    return np.argwhere(whole[2::stride, 2::stride])[:, ::-1] * stride + 2
