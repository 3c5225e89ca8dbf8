"""North-up pixel windows on a map's east-north plane."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

TILE_PX = 512

# West, south, east and north, in metres.
Bounds = tuple[float, float, float, float]
# Column and row.
Tile = tuple[int, int]


def coarsening(excess: float) -> int:
    """The least power of two that shrinks a length by `excess`. Tiles divide evenly by these."""
    return 1 << math.ceil(math.log2(max(excess, 1)))


@dataclass(frozen=True)
class Window:
    """Part of the grid whose pixel (0, 0) has its north-west corner on the origin."""

    column: int
    row: int
    width: int
    height: int
    pixel_m: float

    @classmethod
    def covering(cls, bounds: Bounds, pixel_m: float) -> "Window":
        west, south, east, north = (edge / pixel_m for edge in bounds)
        column, row = math.floor(west), math.floor(-north)
        return cls(column, row, math.ceil(east) - column, math.ceil(-south) - row, pixel_m)

    @classmethod
    def of_tile(cls, tile: Tile, pixel_m: float, margin_px: int = 0) -> "Window":
        return cls(tile[0] * TILE_PX, tile[1] * TILE_PX, TILE_PX, TILE_PX, pixel_m).grown(margin_px)

    @property
    def extent_m(self) -> tuple[float, float, float, float]:
        """West, east, south and north, as matplotlib wants them."""
        west_m, north_m = self.column * self.pixel_m, -self.row * self.pixel_m
        width_m, height_m = self.width * self.pixel_m, self.height * self.pixel_m
        return west_m, west_m + width_m, north_m - height_m, north_m

    @property
    def bounds_m(self) -> Bounds:
        west_m, east_m, south_m, north_m = self.extent_m
        return west_m, south_m, east_m, north_m

    def grown(self, margin: int) -> "Window":
        """By this many pixels on every side."""
        sides = self.width + 2 * margin, self.height + 2 * margin
        return Window(self.column - margin, self.row - margin, *sides, self.pixel_m)

    def split(self, parts: int) -> "Window":
        """The same ground, with each pixel cut into this many along each axis."""
        edges = self.column, self.row, self.width, self.height
        column, row, width, height = (edge * parts for edge in edges)
        return Window(column, row, width, height, self.pixel_m / parts)

    def tiles(self, tile_px: int = TILE_PX) -> Iterator[Tile]:
        for row in range(self.row // tile_px, (self.row + self.height - 1) // tile_px + 1):
            last_column = (self.column + self.width - 1) // tile_px
            for column in range(self.column // tile_px, last_column + 1):
                yield column, row

    def east_north_m(self, xy_px: np.ndarray) -> np.ndarray:
        """Where positions (..., 2) in the window's image lie on the plane."""
        corner_px = np.array([self.column + 0.5, self.row + 0.5])
        return (xy_px + corner_px) * [self.pixel_m, -self.pixel_m]

    def xy_px(self, east_north_m: np.ndarray) -> np.ndarray:
        """The inverse of `east_north_m`."""
        return east_north_m / [self.pixel_m, -self.pixel_m] - (self.column + 0.5, self.row + 0.5)

    def axes_m(self) -> tuple[np.ndarray, np.ndarray]:
        """The east of every column and the north of every row."""
        east_m = (self.column + 0.5 + np.arange(self.width)) * self.pixel_m
        return east_m, -(self.row + 0.5 + np.arange(self.height)) * self.pixel_m
