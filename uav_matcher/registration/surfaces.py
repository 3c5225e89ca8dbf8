"""A rectified image and the map, to a likelihood for every shift of each small part of it.

Cells' codes survive a change of season and find their place from far off, to a few pixels. Blocks
of edges and shading reach 10 pixels, and locate an edge to a fraction of one. Neither picks a
peak, so a straight road constrains the pose across itself but not along.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import cKDTree

from uav_matcher.features import kernels as hamming
from uav_matcher.features.cells import CELL_PX, has_data, spread_cells
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.maps.grid import Window
from uav_matcher.maps.reader import MapLayers
from uav_matcher.registration import kernels
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.rectify import RectifiedImage
from uav_matcher.registration.solver import Equations

BLOCK_PX = kernels.BLOCK_PX
REACH_STEPS = kernels.SHIFT_COUNT // 2
# Of cells, and of blocks. More would overlap, and say little that is new.
_MOST_PARTS = 200

# The model of a part: with this probability its ground has not changed, and then its true shift
# scores this many standard deviations above the others.
_UNCHANGED, _SIGNAL = 0.3, 2.5
# Roofs and trees stand this far above the map's ground, which moves them away from the nadir.
_RELIEF_M = 1.0
# Neighbours overlap, and share the errors of relief and map. So it takes this many pixels of
# blocks, or of cells, to make one independent measurement.
_BLOCK_WITNESS_PX, _CELL_WITNESS_PX = 600, 1000
# The spread of a cell's peak, in cells.
_CELL_SLACK = 0.55
# Ground agrees where so many neighbouring parts have these log odds in the mean.
_NEIGHBOURS, _AGREEING_LOG_ODDS = 12, 0.25


@dataclass(frozen=True)
class Surfaces:
    """A `Factor`. `odds[part, east, north]` is above 0 where a shift beats chance."""

    rays: np.ndarray
    points_m: np.ndarray
    odds: np.ndarray
    # The length of one step of shift, and how many steps from its peak each part may truly lie.
    step_m: float
    slack: np.ndarray
    # Each part's weight in the cost.
    weight: float

    @property
    def witnesses(self) -> float:
        """How many independent measurements the parts are worth."""
        return self.weight * len(self.odds)

    def derivatives(self, residuals_m: np.ndarray, robust_scale: float) -> Equations:
        gradients, hessians, odds = self._weighed(residuals_m, robust_scale)
        return Equations(-self.weight * np.log1p(odds).sum(), gradients, hessians)

    def agreeing(self, pose: Pose) -> "Surfaces":
        """The parts among whose neighbours the pose beats chance. Elsewhere a part that happens to
        fit would pass for information."""
        places = self.points_m[:, :2].astype(np.float32)
        nearest = (
            cKDTree(places).query(places, min(_NEIGHBOURS, len(places)))[1].reshape(len(places), -1)
        )
        kept = self.log_odds(pose)[nearest].mean(axis=1) > _AGREEING_LOG_ODDS
        return replace(
            self,
            rays=self.rays[kept],
            points_m=self.points_m[kept],
            odds=self.odds[kept],
            slack=self.slack[kept],
        )

    def log_odds(self, pose: Pose) -> np.ndarray:
        """Each part's, that it lies where the pose puts it, against a match by chance."""
        return np.log1p(self._weighed(pose.residuals_m(self.rays, self.points_m), 1)[2])

    def significance(self, pose: Pose) -> float:
        """The parts' log odds over the root of their number, with which chance adds up."""
        return float(self.log_odds(pose).mean()) * math.sqrt(self.witnesses)

    def shift_log_odds(self, pose: Pose) -> np.ndarray:
        """Of all parts together, for each shift [east, north] of the pose. 0 is in the middle."""
        steps = pose.residuals_m(self.rays, self.points_m) / self.step_m
        steps = np.rint(steps.clip(-1e3, 1e3)).astype(np.intc)
        return self.weight * kernels.shifted_sum(np.log1p(self.odds), steps)

    def _weighed(
        self, residuals_m: np.ndarray, robust_scale: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return kernels.block_derivatives(
            self.odds, residuals_m, self.slack, robust_scale, self.step_m, self.weight
        )


@dataclass(frozen=True)
class Cells:
    """An even sample of a rectified image's cells: their codes (n, 32), rays, and map points."""

    codes: np.ndarray
    rays: np.ndarray
    points_m: np.ndarray
    side_m: float
    # How many cells the sample was taken from.
    count: int

    @classmethod
    def of(cls, rectified: RectifiedImage, network: DenseHardNet) -> "Cells | None":
        valid = np.isfinite(rectified.image[::CELL_PX, ::CELL_PX])
        if not len(chosen := spread_cells(valid, _MOST_PARTS)):
            return None
        xy_px, side_m = chosen * CELL_PX, rectified.window.pixel_m * CELL_PX
        places = rectified.rays(xy_px), rectified.points_m(xy_px)
        return cls(
            network.codes_at(rectified.image, *chosen.T[::-1]), *places, side_m, int(valid.sum())
        )

    def seen_from(self, pose: Pose) -> "Cells":
        """The same codes, where another pose puts them on level ground."""
        east_north_m = pose.position_m[:2] + pose.reaches_m(self.rays)
        points_m = np.c_[east_north_m, np.full(len(self.rays), pose.ground_m)]
        return replace(self, points_m=points_m)


def match_cells(cells: Cells, layers: MapLayers) -> Surfaces | None:
    """Around the map's cell that is nearest to each. None if all are off the map."""
    pixels = Window(0, 0, 0, 0, cells.side_m / CELL_PX)
    nearest = np.rint(pixels.xy_px(cells.points_m[:, :2]) / CELL_PX).astype(int)
    first = nearest.min(axis=0)
    (column, row), (width, height) = first.tolist(), (np.ptp(nearest, axis=0) + 1).tolist()
    mapped = layers.codes(Window(column, row, width, height, cells.side_m).grown(REACH_STEPS))
    valid = has_data(mapped)
    if not (shared := valid[tuple((nearest - first + REACH_STEPS).T[::-1])]).any():
        return None
    volume = hamming.cost_volume(cells.codes[shared], mapped)
    scores = kernels.local_scores(volume, valid, nearest[shared] - first)
    kernels.scores_to_odds(scores, np.full(len(scores), _SIGNAL, np.float32), _UNCHANGED)

    east_north_m = pixels.east_north_m(nearest[shared] * CELL_PX)
    heights_m = layers.heights_m(*east_north_m.T[:, None])[0]
    points_m = np.c_[
        east_north_m, np.where(np.isnan(heights_m), cells.points_m[shared, 2], heights_m)
    ]
    weight = cells.count / len(nearest) * CELL_PX**2 / _CELL_WITNESS_PX
    slack = np.full(len(scores), _CELL_SLACK)
    return Surfaces(cells.rays[shared], points_m, scores, cells.side_m, slack, weight)


def correlate_blocks(rectified: RectifiedImage, picture: np.ndarray) -> Surfaces | None:
    """`picture` lies on the rectified image's window. None if the two share no whole block."""
    valid = np.isfinite(rectified.image) & np.isfinite(picture)
    stride_px = max(round(math.sqrt(np.count_nonzero(valid) / _MOST_PARTS)), BLOCK_PX // 2)
    block = np.ones((BLOCK_PX, BLOCK_PX), np.uint8)
    whole = cv2.erode(valid.view(np.uint8), block, anchor=(0, 0), borderValue=0)
    if not len(corners := np.argwhere(whole[::stride_px, ::stride_px])[:, ::-1] * stride_px):
        return None
    scores = kernels.correlate(
        kernels.channels(rectified.image), kernels.channels(picture), corners
    )
    spread = np.sqrt(np.einsum("bij,bij->b", scores, scores)) / kernels.SHIFT_COUNT
    # Faint blocks stay near even odds throughout.
    gains = _SIGNAL / np.hypot(spread, 0.4 * np.median(spread) + 1e-3)
    kernels.scores_to_odds(scores, gains.astype(np.float32), _UNCHANGED)

    centres_px, pixel_m = corners + (BLOCK_PX - 1) / 2, rectified.window.pixel_m
    points_m, pose = rectified.points_m(centres_px), rectified.pose
    runs = np.hypot(*(points_m - pose.position_m).T[:2]) / pose.height_m
    slack, weight = np.hypot(1, _RELIEF_M * runs / pixel_m), min(stride_px, BLOCK_PX) ** 2
    return Surfaces(
        rectified.rays(centres_px), points_m, scores, pixel_m, slack, weight / _BLOCK_WITNESS_PX
    )
