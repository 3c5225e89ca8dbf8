"""The test of an overlay: does each patch of one image look most like its own patch of the other?

Wrong overlays get through the vote by a general likeness: a road, a forest's edge, furrows. There,
a patch resembles its neighbours as much as its own counterpart, and earns nothing here.
"""

import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.patches import cover, cut_patches, patch_axes
from uav_matcher.features.threads import single_blas_thread

_SIDE_PX = 28
_MOST_PATCHES = 160
_LEAST_COVER = 0.75
# A lead in cosine similarity that earns a full point. No patch earns more, however striking.
_CLEAR_LEAD = 0.12
# A doubtful score gets more looks, at these sides and angles, whose errors average out.
_MORE_LOOKS = ((20, np.radians(45)), (40, np.radians(135)), (28, np.radians(270)))


@single_blas_thread()
def verified_patches(
    network: HardNet, image: np.ndarray, picture: np.ndarray, needed: float
) -> float:
    """For two images on one grid: about how many separate patches pass the test.

    A count near the one that is `needed` is taken with more care.
    """
    greys = image + 0 * picture, picture + 0 * image
    stride = max(
        _SIDE_PX // 3, int(np.sqrt(np.count_nonzero(np.isfinite(greys[0])) / _MOST_PATCHES))
    )
    xy_px = np.argwhere(np.isfinite(greys[0][::stride, ::stride]))[:, ::-1] * stride
    xy_px = xy_px[cover(greys[0], xy_px, _SIDE_PX) > _LEAST_COVER]
    if len(xy_px) < 2:
        return 0

    def look(side_px: int, angle_rad: float) -> np.ndarray:
        axes = patch_axes(np.full(len(xy_px), side_px), np.full(len(xy_px), angle_rad))
        both = network(np.concatenate([cut_patches([grey], xy_px, axes) for grey in greys]))
        return both[: len(xy_px)] @ both[len(xy_px) :].T

    # Overlapping patches are not separate witnesses.
    worth = min(stride / _SIDE_PX, 1)
    likeness = look(_SIDE_PX, 0)
    if needed / 2 < worth * _points(likeness) < needed * 2:
        likeness = np.mean([likeness, *(look(*way) for way in _MORE_LOOKS)], axis=0)
    return worth * _points(likeness)


def _points(likeness: np.ndarray) -> float:
    """For the lead of each patch and its counterpart over every other pairing of the two."""
    others = np.where(np.eye(len(likeness)), -1, likeness)
    leads = likeness.diagonal() - np.maximum(others.max(axis=0), others.max(axis=1))
    return float(np.clip(leads / _CLEAR_LEAD, 0, 1).sum())
