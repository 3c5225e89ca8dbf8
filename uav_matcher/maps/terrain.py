"""A terrain model, in metres and with its small voids filled."""

from pathlib import Path

import cv2
import numpy as np
import rasterio.fill
import rasterio.windows
from rasterio.enums import Resampling

from uav_matcher.errors import InputError
from uav_matcher.geodesy import LocalFrame
from uav_matcher.maps.area import Area
from uav_matcher.maps.grid import Window
from uav_matcher.maps.raster import Raster

_UNITS_M = {"metres": 1.0, "feet": 0.3048}
# No land lies outside this range, but voids such as −32768 and −9999 do.
_LAND_M = (-500, 9000)
# A void is filled where it is narrower than twice this. A wider one could hide a hill.
_FILLED_M = 60.0


class Terrain(Raster):
    """`unit` is `metres` or `feet`, and overrides what the file says."""

    def __init__(
        self, path: Path, crs: str | None = None, area: Area | None = None, unit: str | None = None
    ) -> None:
        super().__init__(path, crs, area)
        if self.is_empty:
            raise InputError(f"{path}: lies outside the area")
        if len(self._bands) != 1:
            raise InputError(f"{path}: a terrain model has one band of heights; this has more")
        axes = self.crs.axis_info
        if unit:
            self._unit_m = _UNITS_M[unit]
        elif vertical := [axis for axis in axes if axis.direction == "up"]:
            self._unit_m = vertical[0].unit_conversion_factor
        elif self._unit or "foot" not in axes[0].unit_name.lower():
            in_feet = any(name in self._unit for name in ("ft", "foot", "feet"))
            self._unit_m = _UNITS_M["feet" if in_feet else "metres"]
        else:
            raise InputError(
                f"{path}: its CRS is in feet, and its heights name no unit; "
                "give --dem-unit feet or --dem-unit metres"
            )

    def resample(self, frame: LocalFrame, window: Window) -> np.ndarray:
        heights_m = super().resample(frame, window)
        known = np.isfinite(heights_m)
        if known.all() or not known.any():
            return heights_m
        # A closing, so that nothing is made up beyond the model's edge.
        reach_px = _FILLED_M / window.pixel_m
        pad = int(reach_px) + 2
        unknown = np.pad(~known, pad, constant_values=True).astype(np.uint8)
        near = cv2.distanceTransform(unknown, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= reach_px
        depth_px = cv2.distanceTransform(near.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        enclosed = depth_px[pad:-pad, pad:-pad] > reach_px
        filled_m = rasterio.fill.fillnodata(heights_m.copy(), known.astype(np.uint8), 2 * reach_px)
        return np.where(enclosed, filled_m, heights_m)

    def _read(
        self, region: rasterio.windows.Window, shape: tuple[int, int], resampling: Resampling
    ) -> np.ndarray:
        # Averaging would blend an undeclared void into heights that look real.
        heights_m = super()._read(region, shape, Resampling.nearest) * np.float32(self._unit_m)
        return np.where((heights_m > _LAND_M[0]) & (heights_m < _LAND_M[1]), heights_m, np.nan)
