"""A map file and a region, to its codes, landmarks, grey picture and terrain heights."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from uav_matcher.features.cells import CELL_BYTES, CELL_PX
from uav_matcher.geometry.rays import first_hits_m
from uav_matcher.maps.format import (
    CODE_LAYERS,
    DENSE_NETWORK,
    LOOKALIKE_STEP_PX,
    LOOKALIKES,
    MASK,
    MODEL,
    ORIENTED,
    PICTURE,
    TERRAIN,
    TERRAIN_STEP_PX,
    Blobs,
    Header,
    MapFile,
    decode_codes,
    decode_lookalikes,
    decode_picture,
    decode_terrain,
    landmark_dtype,
)
from uav_matcher.maps.grid import TILE_PX, Bounds, Tile, Window, coarsening

# A decoded picture takes 1 MB.
_CACHED_PICTURES = 36
# A tile of landmarks takes a quarter of that, and one of codes an eighth.
_CACHED_TILES = 96
_LARGEST_TERRAIN_SIDE = 1024


class MapLayers:
    """Tiles are read from the blobs as they are asked for."""

    def __init__(self, blobs: Blobs, header: Header) -> None:
        self.blobs, self.header = blobs, header
        self.tiles = sorted(tile for layer, tile in blobs.sizes if layer == PICTURE)
        self._tile_picture = lru_cache(_CACHED_PICTURES)(self._read_picture)
        self._tile_landmarks = lru_cache(_CACHED_TILES)(partial(blobs.get, ORIENTED))
        self._tile_codes = lru_cache(_CACHED_TILES)(self._read_codes)

    @property
    def landmark_count(self) -> int:
        sizes = (size for (name, _), size in self.blobs.sizes.items() if name == ORIENTED)
        return sum(sizes) // landmark_dtype(self.header.descriptor.code).itemsize

    def tiles_within(self, bounds: Bounds | None) -> list[Tile]:
        if bounds is None:
            return self.tiles
        window = Window.covering(bounds, self.header.pixel_m * TILE_PX)
        columns = range(window.column, window.column + window.width)
        rows = range(window.row, window.row + window.height)
        if len(columns) * len(rows) < len(self.tiles):
            return [tile for tile in product(columns, rows) if (PICTURE, tile) in self.blobs.sizes]
        return [tile for tile in self.tiles if tile[0] in columns and tile[1] in rows]

    def covers(self, east_m: float, north_m: float) -> bool:
        """Whether the place is within the bounds, and on a tile."""
        west, south, east, north = self.header.bounds_m
        inside = west < east_m < east and south < north_m < north
        return inside and bool(self.tiles_within((east_m, north_m, east_m + 1e-3, north_m + 1e-3)))

    def landmarks(self, tiles: list[Tile]) -> np.ndarray:
        """Records of `landmark_dtype`."""
        dtype = landmark_dtype(self.header.descriptor.code)
        return np.frombuffer(b"".join(map(self._tile_landmarks, tiles)), dtype)

    def picture(self, window: Window) -> np.ndarray:
        """Grey, NaN for no data. The window's pixel is the map's times a power of two up to 512."""
        return self._mosaic(window, PICTURE, self._tile_picture)

    def codes(self, cells: Window) -> np.ndarray:
        """(rows, columns, 32), all zeros for no data. The window's pixel is some level's cell."""
        layer = CODE_LAYERS[round(math.log2(cells.pixel_m / CELL_PX / self.header.pixel_m))]
        empty = np.zeros((cells.height, cells.width, CELL_BYTES), np.uint8)
        read = partial(self._tile_codes, layer)
        return self._pasted(empty, cells, TILE_PX // CELL_PX, layer, read)

    def lookalikes(self, bounds: Bounds) -> tuple[np.ndarray, Window]:
        """The records (rows, columns, 3) that cover the bounds, with zeros for no data."""
        window = Window.covering(bounds, self.header.pixel_m * LOOKALIKE_STEP_PX)
        empty = np.zeros((window.height, window.width, 3), np.float32)
        side = TILE_PX // LOOKALIKE_STEP_PX
        return self._pasted(empty, window, side, LOOKALIKES, self._read_lookalikes), window

    def terrain_m(self, window: Window) -> np.ndarray:
        """`heights_m` at every pixel."""
        if not self.header.has_terrain:
            return np.zeros((window.height, window.width), np.float32)
        return self.heights_m(*np.meshgrid(*window.axes_m()))

    def heights_m(self, east_m: np.ndarray, north_m: np.ndarray) -> np.ndarray:
        """The terrain at points in 2D arrays: 0 on a map without one, NaN beyond its edge."""
        if not self.header.has_terrain:
            return np.zeros(east_m.shape, np.float32)
        span_px = max(np.ptp(east_m), np.ptp(north_m)) / self.header.pixel_m
        step = coarsening(span_px / TERRAIN_STEP_PX / _LARGEST_TERRAIN_SIDE)
        step_m = self.header.pixel_m * min(TERRAIN_STEP_PX * step, TILE_PX)
        west_m, south_m = east_m.min() - step_m, north_m.min() - step_m
        bounds = (west_m, south_m, east_m.max() + step_m, north_m.max() + step_m)
        window = Window.covering(bounds, step_m)
        heights_m = self._mosaic(window, TERRAIN, self._read_terrain)
        x = (east_m / step_m - window.column - 0.5).astype(np.float32)
        y = (-north_m / step_m - window.row - 0.5).astype(np.float32)
        return cv2.remap(heights_m, x, y, cv2.INTER_LINEAR, borderValue=np.nan)

    def ground_m(self, east_north_m: np.ndarray) -> float:
        """The terrain's height at a place, or nearby if it has none there."""
        if not self.header.has_terrain:
            return 0.0
        around_m = np.array([0, -1, 1]) * self.header.pixel_m * TILE_PX / 4
        heights_m = self.heights_m(*np.meshgrid(*(east_north_m[:, None] + around_m))).ravel()
        return float(np.r_[heights_m[np.isfinite(heights_m)], 0][0])

    def agl_m(self, position_m: np.ndarray, ground_m: float) -> float:
        """The height above the terrain, or above `ground_m` beyond its edge."""
        below_m = self.heights_m(*position_m[:2].reshape(2, 1, 1)).item()
        return float(position_m[2] - (ground_m if np.isnan(below_m) else below_m))

    def drops_m(self, position_m: np.ndarray, runs: np.ndarray, height_m: float) -> np.ndarray:
        """How far below the camera rays (n, 2) meet the terrain, or `height_m` if they do not."""
        if not self.header.has_terrain:
            return np.full(len(runs), height_m)
        drops_m = first_hits_m(position_m, runs[None], self.heights_m, height_m)[0]
        return np.where(drops_m > 0, drops_m, height_m)

    def _read_picture(self, tile: Tile) -> np.ndarray:
        mask = self.blobs.get(MASK, tile) if (MASK, tile) in self.blobs.sizes else None
        return decode_picture(self.blobs.get(PICTURE, tile), mask)

    def _read_terrain(self, tile: Tile) -> np.ndarray:
        return decode_terrain(self.blobs.get(TERRAIN, tile))

    def _read_codes(self, layer: str, tile: Tile) -> np.ndarray:
        return decode_codes(self.blobs.get(layer, tile))

    def _read_lookalikes(self, tile: Tile) -> np.ndarray:
        return decode_lookalikes(self.blobs.get(LOOKALIKES, tile))

    def _mosaic(self, window: Window, layer: str, read: Callable[[Tile], np.ndarray]) -> np.ndarray:
        side = round(TILE_PX * self.header.pixel_m / window.pixel_m)

        def resized(tile: Tile) -> np.ndarray:
            if len(image := read(tile)) == side:
                return image
            return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

        empty = np.full((window.height, window.width), np.nan, np.float32)
        return self._pasted(empty, window, side, layer, resized)

    def _pasted(
        self,
        mosaic: np.ndarray,
        window: Window,
        side: int,
        layer: str,
        read: Callable[[Tile], np.ndarray],
    ) -> np.ndarray:
        for tile in window.tiles(side):
            if (layer, tile) in self.blobs.sizes:
                left, top = tile[0] * side - window.column, tile[1] * side - window.row
                part = read(tile)[
                    max(-top, 0) : window.height - top, max(-left, 0) : window.width - left
                ]
                mosaic[max(top, 0) : top + side, max(left, 0) : left + side] = part
        return mosaic


class ReferenceMap(MapLayers):
    """A map from `build-map`, of any format. `migrate.opened` gives an older one what it lacks."""

    def __init__(self, path: Path | str, thorough: bool = False) -> None:
        file = MapFile(Path(path), thorough)
        self.path, self.format_version = file.path, file.format_version
        super().__init__(file, file.header)

    @property
    def model(self) -> bytes:
        return self.blobs.get(MODEL, (0, 0))

    @property
    def dense_model(self) -> bytes:
        return self.blobs.get(DENSE_NETWORK, (0, 0))
