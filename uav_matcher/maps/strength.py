"""How well each part of a map can be expected to match.

A match needs lasting edges in two directions. Water has none, and furrows and shores have one.
"""

import math

import cv2
import numpy as np

from uav_matcher.maps.grid import TILE_PX, Window, coarsening
from uav_matcher.maps.reader import ReferenceMap

_CELL_PX, _LARGEST_SIDE = 32, 2000
# Finer detail than this is leaves and noise. A view from 100 m is about so many pixels across.
_DETAIL_PX, _CORNER_PX, _VIEW_PX = 2, 24, 160
# Contrast differs between sources, so strength is against the map's own best, or this many greys.
_BEST_PERCENTILE, _LEAST_BEST = 95, 2.5
WEAK_BELOW, STRONG_FROM = 0.4, 0.7


def strength(reference: ReferenceMap) -> tuple[np.ndarray, Window]:
    """From 0 to about 1, and NaN where there is no imagery."""
    pixel_m, (west, south, east, north) = reference.header.pixel_m, reference.header.bounds_m
    cells = max(east - west, north - south) / pixel_m / _CELL_PX
    cell_px = min(_CELL_PX * coarsening(cells / _LARGEST_SIDE), TILE_PX)
    side, first, last = TILE_PX // cell_px, np.min(reference.tiles, 0), np.max(reference.tiles, 0)
    (column, row), (width, height) = (side * first).tolist(), (side * (last - first + 1)).tolist()
    corners = np.full((height, width), np.nan, np.float32)
    for tile in reference.tiles:
        left, top = side * (tile - first)
        found = _corners(reference.picture(Window.of_tile(tile, pixel_m)))
        corners[top : top + side, left : left + side] = cv2.resize(
            found, (side, side), interpolation=cv2.INTER_AREA
        )

    known, view = np.isfinite(corners), (math.ceil(_VIEW_PX / cell_px),) * 2
    # Ground off the map gives a view nothing to match.
    in_view = cv2.blur(np.nan_to_num(corners), view, borderType=cv2.BORDER_CONSTANT)
    best = np.percentile(np.r_[in_view[known], 0], _BEST_PERCENTILE)
    scores = np.where(known, in_view / max(best, _LEAST_BEST), np.nan)
    return scores, Window(column, row, width, height, cell_px * pixel_m)


def _corners(picture: np.ndarray) -> np.ndarray:
    """The contrast in the direction that has least."""
    smooth = cv2.GaussianBlur(picture, (0, 0), _DETAIL_PX)
    x, y = (np.nan_to_num(_DETAIL_PX * np.gradient(smooth, axis=axis)) for axis in (1, 0))
    xx, xy, yy = (cv2.blur(values, (_CORNER_PX,) * 2) for values in (x * x, x * y, y * y))
    least = np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0))
    return np.where(np.isfinite(picture), least, np.float32(np.nan))
