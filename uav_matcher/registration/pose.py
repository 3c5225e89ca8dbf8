"""What the solver fits: a camera's pose, and the ways in which lens and ground may be other than
the calibration and the map say. docs/method.md gives the model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from uav_matcher.geometry.rotations import map_from_camera
from uav_matcher.registration import kernels

PARAMETERS = 20
POSITION, ANGLES, TILT = slice(0, 3), slice(3, 6), slice(4, 6)
# The ground's rise per metre east and north. It looks almost like a tilt of the camera.
SLOPE = slice(6, 8)
# Along the axes and along the diagonals. A map foreshortens a slope, and so gives it away.
STRETCH = slice(8, 10)
# The quadratic and cubic terms of a surface under the camera, with lengths in camera heights.
RELIEF = slice(10, 17)
# The log of the true focal length over the given one, and the division model's coefficient.
FOCAL, RADIAL = 17, 18
# The terrain's true height differences over the map's, less 1.
TERRAIN = 19


@dataclass(frozen=True)
class Pose:
    """East, north and up; yaw, pitch and roll; and the height of the ground in view."""

    position_m: np.ndarray
    angles_rad: np.ndarray
    ground_m: float = 0.0
    # The parameters from `SLOPE` on.
    corrections: np.ndarray = field(default_factory=lambda: np.zeros(PARAMETERS - SLOPE.start))

    @cached_property
    def parameters(self) -> np.ndarray:
        """As the kernels take them, with the ground's height last."""
        return np.concatenate([self.position_m, self.angles_rad, self.corrections, [self.ground_m]])

    def with_parameters(self, values: np.ndarray) -> "Pose":
        corrections = values[SLOPE.start : PARAMETERS]
        return Pose(values[POSITION], values[ANGLES], self.ground_m, corrections)

    def moved(self, east_north_m: np.ndarray) -> "Pose":
        return replace(self, position_m=self.position_m + np.r_[east_north_m, 0])

    @property
    def height_m(self) -> float:
        return float(self.position_m[2] - self.ground_m)

    @property
    def tilt_cosine(self) -> float:
        return math.cos(self.angles_rad[1]) * math.cos(self.angles_rad[2])

    @cached_property
    def map_from_camera(self) -> np.ndarray:
        return map_from_camera(*self.angles_rad)

    @property
    def rotation_axes(self) -> np.ndarray:
        """Rows: the axes in the map about which yaw, pitch and roll turn the camera."""
        yaw = self.angles_rad[0]
        return np.array([[0, 0, -1], [np.cos(yaw), -np.sin(yaw), 0], self.map_from_camera[:, 1]])

    def residuals_m(self, rays: np.ndarray, points_m: np.ndarray) -> np.ndarray:
        """How far east and north (n, 2) of its map point each of the camera's rays hits."""
        return kernels.linearise(self.parameters, rays, points_m, False)[0]

    def reaches_m(self, rays: np.ndarray) -> np.ndarray:
        """How far east and north (n, 2) of the camera its rays hit level ground."""
        below_m = np.tile([*self.position_m[:2], self.ground_m], (len(rays), 1))
        return self.residuals_m(rays, below_m)
