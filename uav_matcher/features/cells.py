"""The grid of cells at which an image is described, and the codes that mark no data."""

import numpy as np

# Cell (row, column) is centred on pixel (8 row, 8 column).
CELL_PX = 8
CELL_BYTES = 32
# The network sees 35 pixels to each side of a cell, after a contrast filter that sees 20 more.
REACH_CELLS = 7


def has_data(codes: np.ndarray) -> np.ndarray:
    """Of codes (..., 32). No data is all zeros, which half of a real code cannot be."""
    words = np.ascontiguousarray(codes).view(np.uint64)
    return (words[..., 0] | words[..., 1]) != 0


def spread_cells(valid: np.ndarray, most: int) -> np.ndarray:
    """Columns and rows (n, 2) of at most this many valid cells, evenly spread.

    So are the first few of them.
    """
    row, column = np.nonzero(valid)
    # The R2 sequence, as an ordered dither: the lowest values are well spread at every count.
    order = np.argsort((0.7548776662 * column + 0.5698402910 * row) % 1, kind="stable")
    return np.stack([column, row], axis=1)[order[:most]]
