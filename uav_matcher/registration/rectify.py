"""A frame and a pose, to a north-up image of the ground. One warp undoes lens, tilt and height."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from uav_matcher.geometry.camera import Camera
from uav_matcher.maps.grid import Bounds, Window
from uav_matcher.registration import kernels
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid

# Ground seen further from the vertical than this shows walls, not what a map shows.
MAX_OFF_NADIR_DEG = 65
_MAX_RUN = math.tan(math.radians(MAX_OFF_NADIR_DEG))


@dataclass(frozen=True)
class RectifiedImage:
    """A north-up float image, NaN where the camera does not see, and the pose that made it."""

    image: np.ndarray
    window: Window
    pose: Pose
    heights_m: np.ndarray

    @property
    def area_m2(self) -> float:
        return np.count_nonzero(np.isfinite(self.image)) * self.window.pixel_m**2

    def points_m(self, xy_px: np.ndarray) -> np.ndarray:
        """The map points (n, 3) at positions in the image."""
        x, y = np.rint(xy_px).astype(int).T
        return np.c_[self.window.east_north_m(xy_px), self.heights_m[y, x]]

    def rays(self, xy_px: np.ndarray) -> np.ndarray:
        """The unit rays (n, 3), in the camera's axes, that coloured these positions."""
        return kernels.rays_to(self.pose.parameters, self.points_m(xy_px))


def looks_down(pose: Pose) -> bool:
    return pose.tilt_cosine > math.cos(math.radians(MAX_OFF_NADIR_DEG))


@dataclass(frozen=True)
class Footprint:
    """What a camera sees of level ground."""

    bounds_m: Bounds
    area_m2: float

    @classmethod
    def of(cls, camera: Camera, pose: Pose) -> "Footprint":
        reaches_m = pose.reaches_m(_edge_rays(camera))
        furthest_m = _MAX_RUN * pose.height_m
        reaches_m *= furthest_m / np.maximum(np.hypot(*reaches_m.T), furthest_m)[:, None]
        corners_m = reaches_m.min(axis=0), reaches_m.max(axis=0)
        west, south, east, north = (pose.position_m[:2] + corners_m).ravel().tolist()
        return cls((west, south, east, north), cv2.contourArea(reaches_m.astype(np.float32)))


def rectify_level(frame: FramePyramid, pose: Pose, pixel_m: float) -> RectifiedImage:
    """The whole footprint, on level ground at height 0."""
    window = Window.covering(Footprint.of(frame.camera, pose).bounds_m, pixel_m)
    return rectify(frame, pose, window, np.zeros((window.height, window.width), np.float32))


def rectify(
    frame: FramePyramid, pose: Pose, window: Window, heights_m: np.ndarray
) -> RectifiedImage:
    drops_m = pose.position_m[2] - heights_m[::8, ::8]
    drop_m = drops_m[drops_m > 0].mean() if (drops_m > 0).any() else 1.0
    # Averaging down to a little finer than the result first keeps the warp from aliasing.
    tilt_cosine = max(pose.tilt_cosine, 0.5)
    small = frame.near(1.2 * float(drop_m) / window.pixel_m / tilt_cosine)
    west_m, north_m = window.east_north_m(np.zeros(2))
    image = kernels.render(
        small.image,
        small.camera,
        pose.parameters,
        west_m,
        north_m,
        window.pixel_m,
        heights_m,
        _MAX_RUN,
    )
    return RectifiedImage(image, window, pose, heights_m)


@lru_cache(4)
def _edge_rays(camera: Camera) -> np.ndarray:
    """Unit rays around the image's border, or around the lens model's reach if that ends first."""
    right, bottom = camera.width_px, camera.height_px
    corners = np.array([(-1, -1), (right, -1), (right, bottom), (-1, bottom)])
    border_px = np.linspace(corners, np.roll(corners, 1, axis=0), 500, False).reshape(-1, 2)
    x, y, z = camera.unproject(border_px).T
    outward = (border_px - (camera.cx_px, camera.cy_px)) / (camera.fx_px, camera.fy_px)
    azimuths = np.where(np.isnan(z), np.arctan2(*outward.T[::-1]), np.arctan2(y, x))
    off_axis = np.fmin(np.arccos(z), math.atan(camera.largest_radius))

    around = np.radians(range(0, 360, 3))
    off_axis = np.interp(around, azimuths, off_axis, period=2 * math.pi)
    sine = np.sin(off_axis)
    return np.c_[sine * np.cos(around), sine * np.sin(around), np.cos(off_axis)]
