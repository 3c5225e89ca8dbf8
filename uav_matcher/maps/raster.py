"""Georeferenced rasters in any CRS, resampled onto a map's east-north grid."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.windows
from rasterio.enums import ColorInterp, Resampling

from uav_matcher.errors import InputError
from uav_matcher.geodesy import LocalFrame
from uav_matcher.maps.grid import Bounds, Tile, Window

_LUMA = {ColorInterp.red: 0.299, ColorInterp.green: 0.587, ColorInterp.blue: 0.114}
# Projections are computed exactly on a mesh of this spacing and interpolated in between.
_MESH_PX = 16
# No land lies outside this range, but voids such as −32768 and −9999 do.
_LAND_M = (-500, 9000)


class Raster:
    """One file's grey values, with NaN for no data."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        with _opened(self.path) as dataset:
            if not _has_georeference(dataset):
                raise InputError(
                    f"{path}: has no georeference (a CRS and a geotransform); "
                    "export it from a GIS as a GeoTIFF"
                )
            self._width, self._height = dataset.width, dataset.height
            self._crs_from_pixel = np.reshape(dataset.transform, (3, 3))
            self._scale, self._offset = dataset.scales[0], dataset.offsets[0]
            self._bands = _grey_weights(dataset.colorinterp)
            paletted = dataset.colorinterp[0] == ColorInterp.palette
            self._palette = _grey_palette(dataset.colormap(1)) if paletted else None
            # As WKT: a PROJ string would drop the datum, and with it up to hundreds of metres.
            self.crs = pyproj.CRS.from_wkt(dataset.crs.to_wkt())
        try:
            self._to_wgs84 = pyproj.Transformer.from_crs(
                self.crs, "EPSG:4326", always_xy=True, allow_ballpark=False
            )
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"{path}: no known datum shift leads from its CRS ({self.crs.name}) to WGS 84; "
                "assign it a CRS that names its datum"
            ) from error
        across, down = np.linspace(0, self._width, 17), np.linspace(0, self._height, 17)
        self._mesh_lat_lon = self._lat_lon(*np.meshgrid(across, down))
        if not (np.abs(self._mesh_lat_lon[0]) <= 90).all():
            raise InputError(f"{path}: its coordinates lie outside its CRS ({self.crs.name})")

    @property
    def centre(self) -> LocalFrame:
        lat, lon = (float(values[8, 8]) for values in self._mesh_lat_lon)
        return LocalFrame(lat, (lon + 180) % 360 - 180)

    @property
    def pixel_m(self) -> float:
        """The side of a square as large as the central pixel, in true metres."""
        x, y = self._width / 2 + np.array([0, 1, 0]), self._height / 2 + np.array([0, 0, 1])
        corners_m = np.array(self.centre.to_east_north(*self._lat_lon(x, y)))
        return math.sqrt(abs(np.linalg.det(corners_m[:, 1:] - corners_m[:, :1])))

    def bounds_m(self, frame: LocalFrame) -> Bounds:
        east_m, north_m = frame.to_east_north(*self._mesh_lat_lon)
        return float(east_m.min()), float(north_m.min()), float(east_m.max()), float(north_m.max())

    def sample(self) -> np.ndarray:
        """Valid values from all over the raster."""
        whole = rasterio.windows.Window(0, 0, self._width, self._height)
        shape = min(self._height, 512), min(self._width, 512)
        values = self._read(whole, shape, Resampling.nearest)
        return values[np.isfinite(values)]

    def resample(self, frame: LocalFrame, window: Window) -> np.ndarray:
        x, y = self._pixels_of(frame, window)
        inside = (x >= 0) & (x <= self._width) & (y >= 0) & (y <= self._height)
        if not inside.any():
            return np.full(x.shape, np.nan, np.float32)
        # Finer rasters are averaged down by GDAL to near the window's pixel, against aliasing.
        shrink = max(1.0, window.pixel_m / self.pixel_m / 1.25)
        left, right = _span(x[inside], 2 * shrink, self._width)
        top, bottom = _span(y[inside], 2 * shrink, self._height)
        region = rasterio.windows.Window(left, top, right - left, bottom - top)
        rows, columns = math.ceil(region.height / shrink), math.ceil(region.width / shrink)
        values = self._read(region, (rows, columns), Resampling.average)
        x = ((x - left) * (columns / region.width) - 0.5).astype(np.float32)
        y = ((y - top) * (rows / region.height) - 0.5).astype(np.float32)
        resampled = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        resampled[~inside] = np.nan
        return resampled

    def _lat_lon(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = self._to_wgs84.transform(*_apply(self._crs_from_pixel, x, y))
        return lat, lon

    def _pixels_of(self, frame: LocalFrame, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Where each pixel centre of the window lies in the raster, from its outer corner."""
        knots_x, to_columns = _mesh(window.width)
        knots_y, to_rows = _mesh(window.height)
        points_m = window.east_north_m(np.dstack(np.meshgrid(knots_x, knots_y)))
        lat, lon = frame.to_lat_lon(points_m[..., 0], points_m[..., 1])
        x, y = self._to_wgs84.transform(lon, lat, direction="INVERSE")
        if self.crs.is_geographic:
            # A raster that crosses the antimeridian counts on past 180°.
            x -= 360 * np.round((x - self._crs_from_pixel[0, 2]) / 360)
        x, y = _apply(np.linalg.inv(self._crs_from_pixel), x, y)
        return to_rows @ x @ to_columns.T, to_rows @ y @ to_columns.T

    def _read(
        self, region: rasterio.windows.Window, shape: tuple[int, int], resampling: Resampling
    ) -> np.ndarray:
        if self._palette is not None:
            resampling = Resampling.nearest
        with _opened(self.path) as dataset:
            where = {"window": region, "out_shape": (len(self._bands), *shape)}
            bands = dataset.read(list(self._bands), resampling=resampling, **where)
            valid = dataset.read_masks(list(self._bands), **where).any(axis=0)
        if self._palette is not None:
            bands = self._palette[bands]
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.tensordot(list(self._bands.values()), bands, 1) * self._scale + self._offset
            return np.where(valid & np.isfinite(values), values, np.nan).astype(np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[rasterio.DatasetReader]:
    # Opened anew for each read, so that a thousand tiles need no thousand handles.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path) as dataset:
                yield dataset
    except (rasterio.errors.RasterioError, rasterio.errors.RasterioIOError) as error:
        cause = error.__cause__ or error
        raise InputError(f"{path}: not a readable raster: {cause}") from error


def assign_tiles(
    rasters: list[Raster], frame: LocalFrame, pixel_m: float, margin_px: int, limit: int, error: str
) -> dict[Tile, list[Raster]]:
    """The rasters that reach into each tile or its margin. Over `limit` tiles raise `error`."""
    sources: dict[Tile, list[Raster]] = {}
    for raster in rasters:
        bounds_m = raster.bounds_m(frame) + np.array([-1, -1, 1, 1]) * (margin_px * pixel_m)
        for tile in Window.covering(tuple(bounds_m), pixel_m).tiles():
            sources.setdefault(tile, []).append(raster)
            if len(sources) > limit:
                raise InputError(f"{raster.path}: {error}")
    return sources


def grey_range(rasters: list[Raster]) -> tuple[float, float]:
    """One range for all files, so that no seam shows between them."""
    ranges = [np.percentile(values, [0.02, 99.98]) for r in rasters if len(values := r.sample())]
    if not ranges or np.ptp(ranges) == 0:
        raise InputError(f"{rasters[0].path}: has no features to match: it is blank")
    return float(np.min(ranges)), float(np.max(ranges))


def is_georeferenced(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    with _opened(path) as dataset:
        return _has_georeference(dataset)


def _has_georeference(dataset: rasterio.DatasetReader) -> bool:
    return dataset.crs is not None and not dataset.transform.is_identity


class Terrain(Raster):
    """Heights in metres. Feet are converted where the CRS or the band declares them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if len(self._bands) != 1:
            raise InputError(f"{path}: a terrain model has one band of heights; this has more")
        with _opened(self.path) as dataset:
            unit = (dataset.units[0] or "").lower()
        vertical = [axis for axis in self.crs.axis_info if axis.direction == "up"]
        self._unit_m = 0.3048 if any(name in unit for name in ("ft", "foot", "feet")) else 1.0
        if vertical:
            self._unit_m = vertical[0].unit_conversion_factor

    def _read(
        self, region: rasterio.windows.Window, shape: tuple[int, int], resampling: Resampling
    ) -> np.ndarray:
        # Averaging would blend an undeclared void into heights that look real.
        heights_m = super()._read(region, shape, Resampling.nearest) * np.float32(self._unit_m)
        return np.where((heights_m > _LAND_M[0]) & (heights_m < _LAND_M[1]), heights_m, np.nan)


def _grey_weights(colours: tuple[ColorInterp, ...]) -> dict[int, float]:
    """Band number to weight: luma where colours are named, else the first three bands alike."""
    if _LUMA.keys() <= set(colours):
        return {colours.index(colour) + 1: weight for colour, weight in _LUMA.items()}
    bands = [band for band, colour in enumerate(colours, 1) if colour != ColorInterp.alpha][:3]
    return {band: 1 / len(bands) for band in bands}


def _grey_palette(colours: dict[int, tuple[int, ...]]) -> np.ndarray:
    palette = np.full(2**16, np.nan)
    for index, (*rgb, alpha) in colours.items():
        palette[index] = np.dot(rgb, list(_LUMA.values())) if alpha else np.nan
    return palette


def _apply(affine: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (a, b, c), (d, e, f) = affine[:2]
    return a * x + b * y + c, d * x + e * y + f


def _span(positions: np.ndarray, margin: float, size: int) -> tuple[int, int]:
    first, last = math.floor(positions.min() - margin), math.ceil(positions.max() + margin)
    return max(first, 0), min(last, size)


def _mesh(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Knots along an axis, and the matrix that interpolates their values to every pixel."""
    knots = np.arange(0, size + _MESH_PX, _MESH_PX)
    return knots, np.maximum(0, 1 - np.abs(np.arange(size)[:, None] - knots) / _MESH_PX)
