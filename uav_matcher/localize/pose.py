"""The camera's pose from rays and evidence of where they hit the ground, with its covariance."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from uav_matcher.geodesy import map_from_camera

_STEPS_PER_STAGE = 3
_POSITION, _ANGLES, _TILT, _SLOPE = slice(0, 3), slice(3, 6), slice(4, 6), slice(6, 8)
# A tilt this many sigmas from the expected one starts to be believed at face value.
_TILT_TAIL = 2.0


@dataclass(frozen=True)
class Pose:
    """East, north, up; yaw, pitch, roll; and the ground's rise per metre beyond the map's own.

    A slope looks almost like a tilt. Carrying it puts that doubt into the covariance.
    """

    position_m: np.ndarray
    angles_rad: np.ndarray
    slope: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @property
    def map_from_camera(self) -> np.ndarray:
        return map_from_camera(*self.angles_rad)

    def offsets_m(self, points_m: np.ndarray) -> np.ndarray:
        """From the camera to map points (..., 3), with the slope applied."""
        offsets_m = points_m - self.position_m.astype(points_m.dtype)
        offsets_m[..., 2] += offsets_m[..., :2] @ self.slope.astype(points_m.dtype)
        return offsets_m


class Evidence(Protocol):
    """Camera rays (n, 3), map points (n, 3) near which they should hit, and a cost for missing."""

    @property
    def rays(self) -> np.ndarray: ...

    @property
    def points_m(self) -> np.ndarray: ...

    def pull(self, misses_m: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """The cost's gradient (n, 2) and curvature (n, 2, 2), with `blur` times the usual slack."""


@dataclass(frozen=True)
class PosePrior:
    """Soft constraints. Pitch and roll have one sigma for the fit and one for the covariance."""

    tilt_rad: np.ndarray
    usual_tilt_rad: np.ndarray
    possible_tilt_rad: np.ndarray
    slope_sigma: float

    def pull(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """As `Evidence.pull`, over the eight parameters. Heavy tails let a clear tilt through."""
        offsets = np.r_[np.zeros(4), pose.angles_rad[1:] - self.tilt_rad, pose.slope]
        weights = np.r_[np.full(4, 1e-9), self.usual_tilt_rad**-2, [self.slope_sigma**-2] * 2]
        weights[_TILT] /= 1 + (offsets[_TILT] / self.usual_tilt_rad / _TILT_TAIL) ** 2
        return weights * offsets, np.diag(weights)


def fit_pose(pose: Pose, evidence: Evidence, prior: PosePrior, blurs: tuple[float, ...]) -> Pose:
    """Gauss-Newton in stages, each on a sharper cost than the last."""
    for blur in np.repeat(blurs, _STEPS_PER_STAGE):
        gradient, curvature = _normal_equations(pose, evidence, prior, blur)
        step = -np.linalg.lstsq(curvature, gradient, rcond=1e-14)[0]
        pose = Pose(
            pose.position_m + step[_POSITION],
            pose.angles_rad + step[_ANGLES],
            pose.slope + step[_SLOPE],
        )
    return pose


def pose_covariance(pose: Pose, evidence: Evidence, prior: PosePrior) -> np.ndarray:
    """6×6: the position, then rotation about the map's axes."""
    prior = replace(prior, usual_tilt_rad=prior.possible_tilt_rad)
    covariance = np.linalg.inv(_normal_equations(pose, evidence, prior, 1)[1])[:6, :6]
    to_map_axes = np.eye(6)
    to_map_axes[_ANGLES, _ANGLES] = _rotation_axes(pose).T
    return to_map_axes @ covariance @ to_map_axes.T


def linearise(pose: Pose, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """How far east and north (n, 2) of its point each ray hits, and the Jacobian (n, 2, 8)."""
    rays = evidence.rays @ pose.map_from_camera.T
    offsets_m = pose.offsets_m(evidence.points_m)
    # A ray above the horizon is held just below it, where it misses by far.
    descent = np.minimum(rays[:, 2:], -1e-3)
    run = rays[:, :2] / descent

    jacobian = np.empty((len(rays), 2, 8))
    jacobian[:, :, :2] = np.eye(2) - run[:, :, None] * pose.slope
    jacobian[:, :, 2] = -run
    turned = np.cross(_rotation_axes(pose), rays[:, None]).transpose(0, 2, 1)
    reach = (offsets_m[:, 2:] / descent)[:, :, None]
    jacobian[:, :, _ANGLES] = reach * (turned[:, :2] - run[:, :, None] * turned[:, 2:])
    jacobian[:, :, _SLOPE] = run[:, :, None] * offsets_m[:, None, :2]
    return run * offsets_m[:, 2:] - offsets_m[:, :2], jacobian


def _normal_equations(
    pose: Pose, evidence: Evidence, prior: PosePrior, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    misses_m, jacobian = linearise(pose, evidence)
    gradients, curvatures = evidence.pull(misses_m, blur)
    gradient, curvature = prior.pull(pose)
    rows = jacobian.reshape(-1, 8).T
    return (
        gradient + rows @ gradients.ravel(),
        curvature + rows @ (curvatures @ jacobian).reshape(-1, 8),
    )


def _rotation_axes(pose: Pose) -> np.ndarray:
    """Rows: the axes in the map about which yaw, pitch and roll turn the camera."""
    yaw = pose.angles_rad[0]
    return np.array([[0, 0, -1], [np.cos(yaw), -np.sin(yaw), 0], pose.map_from_camera[:, 1]])
