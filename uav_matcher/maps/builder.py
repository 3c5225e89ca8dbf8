"""Imagery, and optionally terrain, to a map file, one tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.features.detect import Keypoints, detect
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.hardnet import model_path
from uav_matcher.features.patches import cover, squares
from uav_matcher.features.quantise import quantise
from uav_matcher.files import check_output, read_bytes
from uav_matcher.maps.dense import GRID_CODE, LEAST_COVER, LEVELS
from uav_matcher.maps.format import (
    ORIENTED,
    TERRAIN,
    TERRAIN_STEP_PX,
    Header,
    encode_picture,
    encode_terrain,
    landmark_dtype,
    writing_map,
)
from uav_matcher.maps.grid import TILE_PX, Tile, Window
from uav_matcher.maps.raster import Raster, Terrain, assign_tiles, grey_range

MAX_SIDE_M = 200_000
MAX_TILES = 100_000

# Keypoints near a tile's edge need the ground beyond it.
_MARGIN_PX = 128
_INSIDE = np.s_[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
_KEYPOINTS_PER_TILE = 5000
_FEWEST_LANDMARKS = 20


def build_map(
    imagery: Path | str | Sequence[Path | str],
    output: Path | str,
    settings: Settings | None = None,
    dem: Path | str | None = None,
) -> None:
    """Write a map of georeferenced images; where they overlap, the first wins."""
    settings, output = settings or Settings(), Path(output)
    paths = [imagery] if isinstance(imagery, Path | str) else imagery
    rasters = [Raster(Path(path)) for path in paths]
    terrain = Terrain(Path(dem)) if dem else None
    check_output(output, ".uavmap")
    model_file = model_path(settings.descriptor.model)
    model = read_bytes(model_file)
    extractor = Extractor(model, str(model_file), settings.descriptor, settings.runtime)

    header = _plan(rasters, settings, terrain is not None, model_file.name)
    too_many = f"the map would exceed {MAX_TILES:,} tiles; crop the imagery or raise map.pixel_m"
    sources = assign_tiles(rasters, header.origin, header.pixel_m, _MARGIN_PX, MAX_TILES, too_many)
    job = _TileJob(header, extractor, terrain, grey_range(rasters))
    with writing_map(output, header, model) as writer:
        landmark_bytes = 0
        for tile in tqdm(sources, "Building", unit="tile"):
            for layer, data in job.run(tile, sources[tile]).items():
                writer.put(layer, tile, data)
                landmark_bytes += len(data) if layer == ORIENTED else 0
        if landmark_bytes < _FEWEST_LANDMARKS * landmark_dtype(header.descriptor.code).itemsize:
            under = f" where {dem} has heights" if dem else ""
            raise InputError(f"{paths[0]}: has no features to match{under}")


def _plan(rasters: list[Raster], settings: Settings, has_terrain: bool, model: str) -> Header:
    origin = rasters[0].centre
    edges_m = np.array([raster.bounds_m(origin) for raster in rasters])
    (west, south), (east, north) = edges_m[:, :2].min(axis=0), edges_m[:, 2:].max(axis=0)
    if not max(east - west, north - south) <= MAX_SIDE_M:
        raise InputError(
            f"{rasters[0].path}: the imagery spans more than {MAX_SIDE_M // 1000} km; "
            "check its CRS, or split it"
        )
    return Header(
        origin=origin,
        pixel_m=round(max(settings.map.pixel_m, min(raster.pixel_m for raster in rasters)), 3),
        bounds_m=(float(west), float(south), float(east), float(north)),
        georeference_sigma_m=settings.map.georeference_sigma_m,
        has_terrain=has_terrain,
        # Names only: a map gets passed around, and its maker's folders are not its business.
        descriptor=replace(settings.descriptor, model=model),
        sources=tuple(raster.path.name for raster in rasters),
    )


@dataclass(frozen=True)
class _TileJob:
    header: Header
    extractor: Extractor
    terrain: Terrain | None
    grey_range: tuple[float, float]

    def run(self, tile: Tile, rasters: list[Raster]) -> dict[str, bytes]:
        """A tile's blobs by layer."""
        window = Window.of_tile(tile, self.header.pixel_m, _MARGIN_PX)
        picture, heights_m = self._picture(window, rasters), self._heights_m(window)
        # Ground of unknown height would give a wrong pose, so it is left out.
        picture[np.isnan(heights_m)] = np.nan
        layers = {}
        if self.terrain is not None and np.isfinite(heights_m[_INSIDE]).any():
            shape = (TILE_PX // TERRAIN_STEP_PX,) * 2
            coarse_m = cv2.resize(heights_m[_INSIDE], shape, interpolation=cv2.INTER_AREA)
            layers[TERRAIN] = encode_terrain(coarse_m)
        if np.isnan(picture[_INSIDE]).all():
            return layers

        keypoints = detect(picture)
        in_tile_px = keypoints.xy_px + 0.5 - _MARGIN_PX
        inside = ((in_tile_px >= 0) & (in_tile_px < TILE_PX)).all(axis=1)
        keypoints = keypoints[inside][:_KEYPOINTS_PER_TILE]
        codes = self.extractor.encode(self.extractor.describe(picture, keypoints))
        layers[ORIENTED] = _landmarks(
            window, heights_m, keypoints, codes, self.header.descriptor.code
        )
        for level in LEVELS:
            xy_px = level.centres_px() + _MARGIN_PX
            usable = (cover(picture, xy_px, 2) == 1) & (
                cover(picture, xy_px, level.side_px) > LEAST_COVER
            )
            keypoints = squares(xy_px[usable], level.side_px, 0)
            codes = quantise(self.extractor.describe_squares(picture, keypoints), GRID_CODE, 1)
            layers[level.layer] = _landmarks(window, heights_m, keypoints, codes, GRID_CODE)
        return layers | encode_picture(picture[_INSIDE])

    def _picture(self, window: Window, rasters: list[Raster]) -> np.ndarray:
        picture = np.full((window.height, window.width), np.nan, np.float32)
        for raster in rasters:
            np.copyto(picture, raster.resample(self.header.origin, window), where=np.isnan(picture))
        darkest, brightest = self.grey_range
        return np.clip((picture - darkest) * (255 / (brightest - darkest)), 0, 255)

    def _heights_m(self, window: Window) -> np.ndarray:
        if self.terrain is None:
            return np.zeros((window.height, window.width), np.float32)
        return self.terrain.resample(self.header.origin, window)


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
