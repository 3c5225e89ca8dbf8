"""The test of a place: does each piece of the view look most like its own piece of the map?

Wrong places get through the vote by a general likeness: a road, a forest's edge, furrows. There,
a piece resembles its neighbours as much as its own counterpart, and earns nothing here.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.patches import cut_patches, fill_holes, patch_axes
from uav_matcher.localize.view import View

_PIECE_PX = 28
_MOST_PIECES = 160
_LEAST_COVER = 0.75
# A lead in cosine similarity that earns a full point. No piece earns more, however striking.
_CLEAR_LEAD = 0.12


@dataclass(frozen=True)
class Recognition:
    """`score` is about the number of separate pieces recognised; `centres_m` says where."""

    score: float
    centres_m: np.ndarray
    reach_m: float

    def covers(self, points_m: np.ndarray) -> np.ndarray:
        apart_m = np.abs(points_m[:, None, :2] - self.centres_m).max(axis=2)
        return (apart_m <= self.reach_m).any(axis=1)


def recognise(network: HardNet, view: View, picture: np.ndarray) -> Recognition:
    """`picture` lies on the view's window."""
    score, xy_px, stride_px = recognise_pieces(network, view.image, picture)
    reach_m = max(_PIECE_PX, stride_px) / 2 * view.window.pixel_m
    return Recognition(score, view.window.east_north_m(xy_px), reach_m)


def recognise_pieces(
    network: HardNet, image: np.ndarray, picture: np.ndarray
) -> tuple[float, np.ndarray, int]:
    """For two images on one grid: the score, the recognised pieces' centres, and their spacing."""
    shared = np.isfinite(image) & np.isfinite(picture)
    stride = max(_PIECE_PX // 3, int(np.sqrt(shared.sum() / _MOST_PIECES)))
    cover = cv2.blur(shared.astype(np.float32), (_PIECE_PX,) * 2, borderType=cv2.BORDER_CONSTANT)
    xy_px = np.argwhere(cover[::stride, ::stride] > _LEAST_COVER)[:, ::-1] * stride
    if len(xy_px) < 2:
        return 0.0, np.empty((0, 2)), stride

    axes = patch_axes(np.full(len(xy_px), _PIECE_PX), np.zeros(len(xy_px)))
    seen, mapped = (
        network(fill_holes(cut_patches([np.where(shared, grey, np.float32(np.nan))], xy_px, axes)))
        for grey in (image, picture)
    )
    likeness = seen @ mapped.T
    own = likeness.diagonal().copy()
    np.fill_diagonal(likeness, -1)
    lead = own - np.maximum(likeness.max(axis=0), likeness.max(axis=1))
    # Overlapping pieces are not separate witnesses.
    score = np.clip(lead / _CLEAR_LEAD, 0, 1).sum() * min(stride / _PIECE_PX, 1)
    return float(score), xy_px[lead > 0], stride
