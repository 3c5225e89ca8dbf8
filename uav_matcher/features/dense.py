"""A grey image, to a grid of 256-bit codes, by one pass of the convolutional HardNet."""

from itertools import product

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.cells import CELL_BYTES, CELL_PX, REACH_CELLS
from uav_matcher.features.contrast import normalise_contrast
from uav_matcher.features.hardnet import DESCRIPTOR_SIZE
from uav_matcher.features.sessions import Session

# On a GPU, every image is cut into squares of this many cells, so that one engine serves all.
_GPU_SIDE_CELLS = 64


class DenseHardNet(Session):
    def warm_up(self) -> np.ndarray:
        return self.descriptors(np.eye(CELL_PX, dtype=np.float32))

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Codes (rows, columns, 32) of a float image. Where that is NaN, a code is all zeros."""
        valid = np.isfinite(image[::CELL_PX, ::CELL_PX])
        codes = np.zeros((*valid.shape, CELL_BYTES), np.uint8)
        if valid.any():
            codes[valid] = self.codes_at(image, *np.nonzero(valid))
        return codes

    def codes_at(self, image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(n, 32), of these cells only."""
        descriptors = self.descriptors(normalise_contrast(image))
        return kernels.quantise_three_quantile(descriptors[rows, columns])

    def descriptors(self, normalised: np.ndarray, side_cells: int | None = None) -> np.ndarray:
        """(rows, columns, 128). With `side_cells`, the network gets only squares of that side."""
        rows, columns = (-(-side // CELL_PX) for side in normalised.shape)
        side_cells = side_cells or (_GPU_SIDE_CELLS if self.on_gpu else None)
        if not side_cells:
            return self._run(normalised, rows, columns)
        padded, kept = np.pad(normalised, (REACH_CELLS * CELL_PX, 0)), side_cells - 2 * REACH_CELLS
        whole = np.empty((rows + kept, columns + kept, DESCRIPTOR_SIZE), np.float32)
        inner, side_px = slice(REACH_CELLS, -REACH_CELLS), side_cells * CELL_PX
        for row, column in product(range(0, rows, kept), range(0, columns, kept)):
            part = padded[row * CELL_PX :, column * CELL_PX :][:side_px, :side_px]
            found = self._run(part, side_cells, side_cells)
            whole[row : row + kept, column : column + kept] = found[inner, inner]
        return whole[:rows, :columns]

    def _run(self, normalised: np.ndarray, rows: int, columns: int) -> np.ndarray:
        padded = np.zeros((1, 1, rows * CELL_PX, columns * CELL_PX), np.float32)
        padded[0, 0, : len(normalised), : normalised.shape[1]] = normalised
        (descriptors,) = self.session.run(None, {"image": padded})
        return descriptors.reshape(rows, columns, DESCRIPTOR_SIZE)
