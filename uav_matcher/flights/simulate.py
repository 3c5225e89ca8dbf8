"""Frames with known poses, rendered over a north-up picture of the ground."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio

from uav_matcher.camera import Camera
from uav_matcher.flights.landscape import smooth_noise
from uav_matcher.geodesy import LocalFrame, map_from_camera


@dataclass(frozen=True)
class Ground:
    """An RGB picture centred on `origin`, and optionally its height at any east and north."""

    image: np.ndarray
    pixel_m: float
    origin: LocalFrame
    height_m: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def write_geotiff(self, path: Path) -> None:
        rows, columns = self.image.shape[:2]
        west_m, north_m = -columns * self.pixel_m / 2, rows * self.pixel_m / 2
        with rasterio.open(
            path,
            "w",
            driver="GTiff",
            width=columns,
            height=rows,
            count=3,
            dtype="uint8",
            crs=self.origin.wkt,
            transform=rasterio.Affine(self.pixel_m, 0, west_m, 0, -self.pixel_m, north_m),
        ) as dataset:
            dataset.write(self.image.transpose(2, 0, 1))

    def photograph(
        self, camera: Camera, position_m: np.ndarray, angles_deg: np.ndarray
    ) -> np.ndarray:
        """What a pinhole camera sees, in RGB, from east, north and up at yaw, pitch and roll."""
        x, y = np.meshgrid(np.arange(camera.width_px), np.arange(camera.height_px))
        x, y = (x - camera.cx_px) / camera.fx_px, (y - camera.cy_px) / camera.fy_px
        rays = np.dstack([x, y, np.ones_like(x)]) @ map_from_camera(*np.radians(angles_deg)).T
        run = rays[..., :2] / np.maximum(-rays[..., 2:], 1e-3)
        drop_m = np.full(x.shape, position_m[2], float)
        for _ in range(12 if self.height_m else 1):
            east_m, north_m = (position_m[axis] + run[..., axis] * drop_m for axis in (0, 1))
            if self.height_m:
                # Damped, so that the search along each ray also settles on steep ground.
                drop_m += 0.6 * (position_m[2] - self.height_m(east_m, north_m) - drop_m)
        rows, columns = self.image.shape[:2]
        column = (east_m / self.pixel_m + (columns - 1) / 2).astype(np.float32)
        row = (-north_m / self.pixel_m + (rows - 1) / 2).astype(np.float32)
        return cv2.remap(self.image, column, row, cv2.INTER_LINEAR, borderValue=(120, 130, 110))


def weather(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure, cloud shadows, haze, blur and sensor noise."""
    light = 1 + 0.1 * smooth_noise(image.shape, 160, rng)[:, :, None]
    tones = 0.12 + 0.85 * light * (image / np.float32(255)) ** rng.uniform(0.7, 1.3)
    tones = cv2.GaussianBlur(tones, (0, 0), rng.uniform(0.6, 1.6))
    return np.clip(255 * tones + rng.normal(0, 4, image.shape), 0, 255).astype(np.uint8)
