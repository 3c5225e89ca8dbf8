"""A map's codes, matched against themselves: for each square of ground, its nearest likeness."""

from itertools import product

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.cells import CELL_PX, has_data, spread_cells
from uav_matcher.maps.format import LOOKALIKE_STEP_PX
from uav_matcher.maps.grid import TILE_PX, Tile, Window
from uav_matcher.maps.reader import MapLayers

# From this likeness on, a frame may mistake one place for the other. Ordinary ground stays under
# it, and a copy that falls between the cells stays above it.
LOOKALIKE_FROM = 0.5

_TILE_CELLS, _SIDE_CELLS = TILE_PX // CELL_PX, LOOKALIKE_STEP_PX // CELL_PX
# How far around a tile is searched, which keeps the work linear in the map's area.
_REACH_CELLS = 96
# Of a square's 256.
_QUERY_CELLS = 32


def find_lookalikes(layers: MapLayers, tile: Tile) -> np.ndarray:
    """The tile's records (rows, columns, 3), as `format.LOOKALIKE_STEP_PX` describes them."""
    cell_m, count = layers.header.pixel_m * CELL_PX, _TILE_CELLS // _SIDE_CELLS
    own = Window(tile[0], tile[1], 1, 1, cell_m * _TILE_CELLS).split(_TILE_CELLS)
    codes = layers.codes(own.grown(_REACH_CELLS))
    valid, side = has_data(codes), len(codes) - _SIDE_CELLS + 1
    records = np.zeros((count, count, 3), np.float32)
    for row, column in product(range(count), repeat=2):
        top, left = (_REACH_CELLS + _SIDE_CELLS * index for index in (row, column))
        square = np.s_[top : top + _SIDE_CELLS, left : left + _SIDE_CELLS]
        if valid[square].mean() < 0.5:
            continue
        x, y = spread_cells(valid[square], _QUERY_CELLS).T
        costs = np.zeros((side, side), np.uint16)
        for distances, *at in zip(
            kernels.cost_volume(codes[square][y, x], codes), y, x, strict=True
        ):
            costs += distances[at[0] :, at[1] :][:side, :side]
        chance = costs.mean(where=valid[_SIDE_CELLS // 2 :, _SIDE_CELLS // 2 :][:side, :side])
        # Shifts of up to half a square are the same place.
        near = _SIDE_CELLS // 2
        costs[top - near : top + near + 1, left - near : left + near + 1] = chance
        south, east = np.subtract(np.unravel_index(costs.argmin(), costs.shape), (top, left))
        records[row, column] = east * cell_m, -south * cell_m, 1 - costs.min() / max(chance, 1)
    return records
