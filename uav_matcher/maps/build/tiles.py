"""Imagery and terrain, to the encoded layers of one map tile, on a thread or a cluster."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from uav_matcher.config import DescriptorSettings, RuntimeSettings
from uav_matcher.features.detect import Keypoints, detect
from uav_matcher.features.extractor import Extractor
from uav_matcher.maps.build.imagery import Imagery
from uav_matcher.maps.build.terrain import Terrain
from uav_matcher.maps.format import (
    ORIENTED,
    TERRAIN,
    TERRAIN_STEP_PX,
    Header,
    encode_picture,
    encode_terrain,
    landmark_dtype,
)
from uav_matcher.maps.grid import TILE_PX, Tile, Window
from uav_matcher.maps.writer import BuiltTile

# Keypoints near a tile's edge need the ground beyond it.
MARGIN_PX = 128
_INSIDE = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
_KEYPOINTS_PER_TILE = 5000


@dataclass(frozen=True)
class TileJob:
    header: Header
    model: bytes
    runtime: RuntimeSettings
    terrain: Terrain | None

    @property
    def extractor(self) -> Extractor:
        return _extractor(self.model, self.header.descriptor, self.runtime)

    def run(self, tile: Tile, rasters: list[Imagery]) -> BuiltTile:
        window = Window.of_tile(tile, self.header.pixel_m, MARGIN_PX)
        picture, heights_m = self._picture(window, rasters), self._heights_m(window)
        seen = np.isfinite(picture[_INSIDE])
        counts = int(seen.sum()), int(np.isnan(heights_m[_INSIDE][seen]).sum())
        # Ground of unknown height would give a wrong pose, so it is left out.
        picture[np.isnan(heights_m)] = np.nan
        layers = {}
        if self.terrain is not None and np.isfinite(heights_m[_INSIDE]).any():
            shape = (TILE_PX // TERRAIN_STEP_PX,) * 2
            coarse_m = cv2.resize(heights_m[_INSIDE], shape, interpolation=cv2.INTER_AREA)
            layers[TERRAIN] = encode_terrain(coarse_m)
        if np.isnan(picture[_INSIDE]).all():
            return BuiltTile(layers, *counts)

        keypoints = detect(picture)
        in_tile_px = keypoints.xy_px + 0.5 - MARGIN_PX
        inside = ((in_tile_px >= 0) & (in_tile_px < TILE_PX)).all(axis=1)
        keypoints = keypoints[inside][:_KEYPOINTS_PER_TILE]
        codes = self.extractor.encode(self.extractor.describe(picture, keypoints))
        layers[ORIENTED] = _landmarks(
            window, heights_m, keypoints, codes, self.header.descriptor.code
        )
        return BuiltTile(layers | encode_picture(picture[_INSIDE]), *counts)

    def _picture(self, window: Window, rasters: list[Imagery]) -> np.ndarray:
        picture = np.full((window.height, window.width), np.nan, np.float32)
        for raster in rasters:
            if (missing := np.isnan(picture)).any():
                np.copyto(picture, raster.greys(self.header.origin, window), where=missing)
        return picture

    def _heights_m(self, window: Window) -> np.ndarray:
        if self.terrain is None:
            return np.zeros((window.height, window.width), np.float32)
        return self.terrain.resample(self.header.origin, window)


@lru_cache(1)
def _extractor(model: bytes, descriptor: DescriptorSettings, runtime: RuntimeSettings) -> Extractor:
    """One for each process, which its threads share."""
    return Extractor(model, descriptor.model, descriptor, runtime)


def _landmarks(
    window: Window, heights_m: np.ndarray, keypoints: Keypoints, codes: np.ndarray, code: str
) -> bytes:
    landmarks = np.empty(len(keypoints), landmark_dtype(code))
    x, y = np.rint(keypoints.xy_px).astype(int).T
    landmarks["point_m"] = np.c_[window.east_north_m(keypoints.xy_px), heights_m[y, x]]
    landmarks["size_m"] = keypoints.size_px * window.pixel_m
    landmarks["angle_rad"] = keypoints.angle_rad
    landmarks["code"] = codes
    return landmarks.tobytes()
