"""The keyframe's corners as points on the ground, and where a later frame should see them."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.geometry.rays import ground_runs
from uav_matcher.geometry.rotations import maps_from_cameras
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.estimator.state import (
    ANGLES,
    KEY_POSE,
    LENS,
    POSITION,
    SLOPE,
    TERRAIN,
    Estimate,
)


@dataclass(frozen=True)
class Points:
    """The keyframe's rays (n, 3), and the terrain's height at each and under its camera."""

    rays: np.ndarray
    terrain_m: np.ndarray
    key_ground_m: float

    @classmethod
    def of(cls, estimate: Estimate, rays: np.ndarray, reference: ReferenceMap) -> "Points":
        position_m, runs = estimate.mean[POSITION], runs_of(estimate, rays)
        drops_m = reference.drops_m(position_m, runs, estimate.height_m) if len(rays) else 0
        return cls(rays, position_m[2] - drops_m * np.ones(len(rays)), estimate.ground_m)

    def __getitem__(self, which: np.ndarray) -> "Points":
        return Points(self.rays[which], self.terrain_m[which], self.key_ground_m)

    def from_key_m(self, states: np.ndarray) -> np.ndarray:
        """(states, points, 3): the way from the keyframe's camera to each point."""
        ways = directions(self.rays, states[:, LENS], states[:, KEY_POSE[3:]])
        closing = (ways[..., :2] @ states[:, SLOPE, None])[..., 0] - ways[..., 2]
        heights_m = self.terrain_m + states[:, TERRAIN] * (self.terrain_m - self.key_ground_m)
        drops_m = states[:, KEY_POSE[2:3]] - heights_m
        return ways * (np.maximum(drops_m, 1e-2) / np.maximum(closing, 1e-2))[..., None]

    def seen(self, states: np.ndarray, ground_m: float) -> np.ndarray:
        """(states, points, 2) at a depth of 1, as the calibration has them in the newest frame."""
        moved_m = states[:, POSITION] - states[:, KEY_POSE[:3]]
        # Heights are above the ground under the camera, which rises along the way.
        moved_m[:, 2] += (states[:, SLOPE] * moved_m[:, :2]).sum(axis=1)
        moved_m[:, 2] += states[:, TERRAIN[0]] * (ground_m - self.key_ground_m)
        ways_m = self.from_key_m(states) - moved_m[:, None]
        return _calibrated(ways_m @ maps_from_cameras(states[:, ANGLES]), states[:, LENS])


def directions(rays: np.ndarray, lenses: np.ndarray, angles_rad: np.ndarray) -> np.ndarray:
    """(states, points, 3) in the map, of the calibration's rays (points, 3) at a depth of 1."""
    # The solver's lens: a focal length, and the division model.
    plane = rays[:, :2] * np.exp(-lenses[:, :1, None])
    depths = 1 - lenses[:, 1:] * (plane[..., 0] ** 2 + plane[..., 1] ** 2)
    true_rays = np.concatenate([plane, depths[..., None]], axis=2)
    return true_rays @ maps_from_cameras(angles_rad).transpose(0, 2, 1)


def runs_of(estimate: Estimate, rays: np.ndarray) -> np.ndarray:
    """East and north (n, 2) of the camera's rays, per metre of descent."""
    state = estimate.mean[None]
    return ground_runs(directions(rays, state[:, LENS], state[:, ANGLES])[0])


def _calibrated(rays: np.ndarray, lenses: np.ndarray) -> np.ndarray:
    """The lens the other way. Residuals are taken here, where no state can shrink them."""
    plane = rays[..., :2] / rays[..., 2:]
    bulge = 4 * lenses[:, 1:] * (plane[..., 0] ** 2 + plane[..., 1] ** 2)
    return plane * (2 * np.exp(lenses[:, :1]) / (1 + np.sqrt(np.abs(1 + bulge))))[..., None]
