"""The test of a place: does each piece of the view look most like its own piece of the map?

Wrong places get through the vote by a general likeness: a road, a forest's edge, furrows. There,
a piece resembles its neighbours as much as its own counterpart, and earns nothing here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.patches import cut_patches, patch_axes
from uav_matcher.localize.view import View

_PIECE_PX = 28
_MOST_PIECES = 160
_LEAST_COVER = 0.75
# A lead in cosine similarity that earns a full point. No piece earns more, however striking.
_CLEAR_LEAD = 0.12
# A piece that trails by less than this earns nothing, but its ground is most likely in place.
_NEAR_TIE = 0.03
# A score in this range is worth more looks, at these sides and angles, whose errors average out.
_DOUBTFUL = (2.5, 16.0)
_MORE_LOOKS = ((20, np.radians(45)), (40, np.radians(135)), (28, np.radians(270)))


class Pieces(NamedTuple):
    """The recognised pieces of an image, whose points add up to the number of separate ones."""

    points: np.ndarray
    xy_px: np.ndarray
    stride_px: int


@dataclass(frozen=True)
class Recognition:
    """`Pieces` on the map."""

    points: np.ndarray
    centres_m: np.ndarray
    reach_m: float

    @property
    def score(self) -> float:
        return float(self.points.sum())

    @property
    def scatter_m2(self) -> np.ndarray:
        """The 2×2 covariance of the recognised ground, of which there must be some."""
        return np.cov(self.centres_m.T, aweights=self.points, bias=True)

    @property
    def spread_m(self) -> float:
        """Its standard deviation in the narrowest direction."""
        return float(np.sqrt(max(np.linalg.eigvalsh(self.scatter_m2)[0], 0)))

    def covers(self, points_m: np.ndarray) -> np.ndarray:
        apart_m = np.abs(points_m[:, None, :2] - self.centres_m).max(axis=2)
        return (apart_m <= self.reach_m).any(axis=1)


def recognise(network: HardNet, view: View, picture: np.ndarray) -> Recognition:
    """`picture` lies on the view's window."""
    points, xy_px, stride_px = recognise_pieces(network, view.image, picture)
    reach_m = max(_PIECE_PX, stride_px) / 2 * view.window.pixel_m
    return Recognition(points, view.window.east_north_m(xy_px), reach_m)


def glance(network: HardNet, view: View, picture: np.ndarray) -> float:
    """The score from a single look."""
    return float(recognise_pieces(network, view.image, picture, thorough=False).points.sum())


def recognise_pieces(
    network: HardNet, image: np.ndarray, picture: np.ndarray, thorough: bool = True
) -> Pieces:
    """For two images on one grid."""
    shared = np.isfinite(image) & np.isfinite(picture)
    stride = max(_PIECE_PX // 3, int(np.sqrt(shared.sum() / _MOST_PIECES)))
    cover = cv2.blur(shared.astype(np.float32), (_PIECE_PX,) * 2, borderType=cv2.BORDER_CONSTANT)
    xy_px = np.argwhere(cover[::stride, ::stride] > _LEAST_COVER)[:, ::-1] * stride
    if len(xy_px) < 2:
        return Pieces(np.empty(0), np.empty((0, 2)), stride)
    greys = [np.where(shared, grey, np.float32(np.nan)) for grey in (image, picture)]

    def look(side_px: int, angle_rad: float) -> np.ndarray:
        axes = patch_axes(np.full(len(xy_px), side_px), np.full(len(xy_px), angle_rad))
        seen, mapped = (network(cut_patches([grey], xy_px, axes)) for grey in greys)
        return seen @ mapped.T

    # Overlapping pieces are not separate witnesses.
    worth = min(stride / _PIECE_PX, 1)
    likeness = look(_PIECE_PX, 0)
    if thorough and _DOUBTFUL[0] < worth * _points(_leads(likeness)).sum() < _DOUBTFUL[1]:
        likeness = np.mean([likeness, *(look(*way) for way in _MORE_LOOKS)], axis=0)
    leads = _leads(likeness)
    return Pieces(worth * _points(leads[leads > -_NEAR_TIE]), xy_px[leads > -_NEAR_TIE], stride)


def _leads(likeness: np.ndarray) -> np.ndarray:
    """Of each piece and its counterpart, over every other pairing of the two."""
    others = np.where(np.eye(len(likeness)), -1, likeness)
    return likeness.diagonal() - np.maximum(others.max(axis=0), others.max(axis=1))


def _points(leads: np.ndarray) -> np.ndarray:
    return np.clip(leads / _CLEAR_LEAD, 0, 1)
