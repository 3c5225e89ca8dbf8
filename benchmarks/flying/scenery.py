"""A synthetic landscape with trees and roofs that stand up, its map, and a quick camera over it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from uav_matcher import Camera, Settings, build_map
from uav_matcher.config import MapSettings
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.simulation.ground import Ground
from uav_matcher.simulation.landscape import LANDSCAPE_PIXEL_M, draw_landscape, draw_with_relief
from uav_matcher.simulation.optics import trace

ORIGIN = LocalFrame(47.0, 8.0)
CAMERA = Camera(480, 270, 300.0, 300.0, 239.5, 134.5)
# Relief is smoothed over this many pixels, so that a few steps find where a ray meets it.
_RELIEF_PX, _RELIEF_STEPS = 8, 2


@dataclass(frozen=True)
class Scenery:
    """The map is of another date, and has other ground over the middle `gap_m` of its width."""

    folder: Path
    seed: int
    size_m: tuple[int, int]
    gap_m: int = 0
    # The error that the map claims.
    sigma_m: float = 5
    has_relief: bool = True

    @property
    def map_path(self) -> Path:
        return self.folder / f"{self.seed}-{self.size_m[0]}-{self.gap_m}-{self.sigma_m:g}.uavmap"

    def build(self) -> None:
        if self.map_path.exists():
            return
        image = draw_landscape(*self.size_m, self.seed)
        if self.gap_m:
            other = draw_landscape(self.gap_m, self.size_m[1], self.seed + 1)
            west = (image.shape[1] - other.shape[1]) // 2
            image[:, west : west + other.shape[1]] = other
        Ground(image, LANDSCAPE_PIXEL_M, ORIGIN).write_geotiff(self.map_path.with_suffix(".tif"))
        build_map(
            self.map_path.with_suffix(".tif"),
            self.map_path,
            Settings(map=MapSettings(georeference_sigma_m=self.sigma_m)),
        )

    @cached_property
    def _layers(self) -> tuple[list[np.ndarray], np.ndarray]:
        image, relief_m = draw_with_relief(*self.size_m, self.seed, date=1)
        greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
        greys += [cv2.GaussianBlur(greys[0], (0, 0), sigma) for sigma in (0.6, 1.2)]
        return greys, cv2.GaussianBlur(relief_m.astype(np.float32), (0, 0), _RELIEF_PX)

    def photograph(
        self, camera: Camera, position_m: np.ndarray, angles_deg: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The greys, and the east and north of the ground in each pixel."""
        greys, relief_m = self._layers
        small = camera.resized(camera.width_px // 3, camera.height_px // 3)
        size_px, centre_px = (
            (camera.width_px, camera.height_px),
            np.subtract(relief_m.shape[::-1], 1) / 2,
        )

        def pixels(hits_m: np.ndarray) -> np.ndarray:
            xy_px = hits_m / (LANDSCAPE_PIXEL_M, -LANDSCAPE_PIXEL_M) + centre_px
            return np.nan_to_num(xy_px, nan=-1e4).astype(np.float32)

        level_m = hits_m = trace(small, position_m, angles_deg, None)
        for _ in range(_RELIEF_STEPS * self.has_relief):
            # Near the ground the relief flattens, as it does around a landing place.
            shares = cv2.remap(relief_m, pixels(hits_m), None, cv2.INTER_LINEAR) / max(
                position_m[2], 60
            )
            hits_m = level_m + (position_m[:2] - level_m) * shares[..., None] * min(
                position_m[2] / 60, 1
            )
        grey = greys[int(np.clip(position_m[2] / camera.fx_px / LANDSCAPE_PIXEL_M - 0.2, 0, 2))]
        # Linear extrapolation keeps the outermost pixels true.
        padded = np.pad(hits_m, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
        xy_px, hits_m = (
            cv2.resize(layer, (size_px[0] + 6, size_px[1] + 6))[3:-3, 3:-3]
            for layer in (pixels(padded), padded.astype(np.float32))
        )
        seen = cv2.remap(grey, xy_px, None, cv2.INTER_LINEAR, borderValue=125)
        return seen.astype(np.float32), hits_m
