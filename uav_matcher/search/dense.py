"""A frame's dense codes, to hypotheses: every position is scored from one Hamming cost volume.

Each cell votes for the positions where the map's code is unusually near its own. A warp, which is a
guess at the height and heading, says where each cell lies from the middle of the view. Adding
the cells' votes at those offsets scores the warp at every position at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from statistics import NormalDist

import cv2
import numpy as np

from uav_matcher.features import kernels as hamming
from uav_matcher.features.cells import CELL_PX, has_data
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.geometry.rays import ground_runs
from uav_matcher.geometry.rotations import maps_from_cameras
from uav_matcher.maps.grid import Window
from uav_matcher.maps.reader import MapLayers
from uav_matcher.records import Method
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import rectify_level
from uav_matcher.registration.surfaces import Cells
from uav_matcher.search import kernels
from uav_matcher.search.hypothesis import RIVAL_SHARE, Hypothesis
from uav_matcher.search.plan import YAW_REACH_RAD, Area, View

# More cells would mostly repeat their neighbours' votes.
_QUERY_CELLS = 100
# A cell votes from this many standard deviations above its mean, with this many votes for each
# further one. That is a hinge through the log odds of `registration.surfaces`.
_LEAST_Z, _VOTES_PER_Z = 0.5, 4.0
# The mean of that hinge, for normally distributed distances.
_CHANCE = NormalDist().pdf(_LEAST_Z) - _LEAST_Z * NormalDist().cdf(-_LEAST_Z)
# Between warps, in log height and in radians of heading: a cell's width, at the edge of a view.
_WARP_STEP = 0.1
# A peak is the highest in a square of this side.
_PEAK_CELLS = 9
_MOST_PEAKS = 32
# Positions are scored in squares of this side, which bounds the volume's memory.
_CHUNK_CELLS = 256


@dataclass(frozen=True)
class _Warps:
    """For each warp, a pose's angles and height, and where from the camera the view's middle lies.

    `shifts` (warps, cells, 2) leads from that middle to each cell. Lengths are in cells.
    """

    angles_rad: np.ndarray
    heights: np.ndarray
    middles: np.ndarray
    shifts: np.ndarray


def search_dense(
    frame: FramePyramid, view: View, area: Area, layers: MapLayers, network: DenseHardNet
) -> list[Hypothesis]:
    """The best few places for the view, on each of its levels."""
    rectified = rectify_level(frame, view.pose, layers.header.pixel_m)
    if not (cells := Cells.of(rectified, network)):
        return []
    warps = _warps(view, cells.rays[:_QUERY_CELLS], cells.side_m)
    # Chance adds up as the root of the ground in view.
    worth = math.sqrt(cells.count)
    found = []
    for level in view.levels:
        cell_m = cells.side_m * 2**level
        scaled = replace(cells, side_m=cell_m)
        height_m, middle_m = warps.heights.mean() * cell_m, warps.middles.mean(axis=0) * cell_m
        bounds_m = area.bounds_m(height_m, middle_m)
        for chunk in _chunks(Window.covering(bounds_m, cell_m)) if bounds_m else ():
            for lead, at_m, warp in _peaks(cells.codes[:_QUERY_CELLS], warps.shifts, chunk, layers):
                ground_m = layers.ground_m(at_m)
                camera_m = np.r_[at_m - warps.middles[warp] * cell_m, warps.heights[warp] * cell_m]
                pose = Pose(np.add(camera_m, (0, 0, ground_m)), warps.angles_rad[warp], ground_m)
                found.append(Hypothesis(pose, lead * worth, Method.GRID, scaled))
    return found


def _warps(view: View, rays: np.ndarray, cell_m: float) -> _Warps:
    def steps(reach: float) -> np.ndarray:
        count = math.ceil(2 * reach / _WARP_STEP)
        return (np.arange(count) - (count - 1) / 2) * 2 * reach / count

    angles_rad = view.pose.angles_rad + np.outer(steps(YAW_REACH_RAD), (1, 0, 0))
    runs = ground_runs(rays @ maps_from_cameras(angles_rad).transpose(0, 2, 1)).clip(-4, 4)
    heights = view.pose.height_m / cell_m * np.exp(steps(view.log_height_reach))
    places = (heights[:, None, None, None] * runs).reshape(-1, len(rays), 2)
    middles = places.mean(axis=1)
    shifts = np.rint((places - middles[:, None]) * (1, -1)).astype(np.int32)
    angles_rad, heights = np.tile(angles_rad, (len(heights), 1)), heights.repeat(len(runs))
    return _Warps(angles_rad, heights, middles, shifts)


def _chunks(cells: Window) -> Iterator[Window]:
    """Of about equal size."""
    columns, rows = (
        np.linspace(0, side, math.ceil(side / _CHUNK_CELLS) + 1).astype(int).tolist()
        for side in (cells.width, cells.height)
    )
    for (left, right), (top, bottom) in product(pairwise(columns), pairwise(rows)):
        yield Window(
            cells.column + left, cells.row + top, right - left, bottom - top, cells.pixel_m
        )


def _peaks(
    queries: np.ndarray, shifts: np.ndarray, chunk: Window, layers: MapLayers
) -> Iterator[tuple[float, np.ndarray, int]]:
    """The best positions: each one's lead over chance, its east and north, and its warp."""
    margin = int(np.abs(shifts).max())
    around = chunk.grown(margin)
    # With spare rows, into which the kernel's last vector may read.
    codes = layers.codes(replace(around, height=around.height + math.ceil(64 / around.width)))
    if not (valid := has_data(codes)).any():
        return
    votes = hamming.cost_volume(queries, codes)
    kernels.to_votes(votes, valid, _LEAST_Z, _VOTES_PER_Z)
    best, warps = kernels.best_warps(votes, shifts + margin, chunk.height, chunk.width)
    rows, columns = np.nonzero(best == cv2.dilate(best, np.ones((_PEAK_CELLS,) * 2, np.uint8)))
    leads = best[rows, columns] / len(queries) / _VOTES_PER_Z - _CHANCE
    kept = np.argsort(-leads, kind="stable")[:_MOST_PEAKS]
    kept = kept[leads[kept] > max(RIVAL_SHARE * leads.max(), 0)]
    places_m = chunk.split(CELL_PX).east_north_m(CELL_PX * np.c_[columns, rows][kept])
    yield from zip(leads[kept], places_m, warps[rows, columns][kept], strict=True)
