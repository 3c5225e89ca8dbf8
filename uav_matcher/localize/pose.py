"""The camera's pose from rays and evidence of where they hit the ground, with its covariance."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from uav_matcher.geodesy import map_from_camera

_STEPS_PER_STAGE = 3
_PARAMETERS = 10
_POSITION, _ANGLES, _SLOPE, _STRETCH = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 10)
# Lenses and maps stretch by about this much without any slope.
_USUAL_STRETCH = 0.005
# A value this many sigmas from the expected one starts to be believed at face value.
_TAIL_SIGMAS = 2.0
# Between these, a slope's foreshortening goes from invisible to plain.
_SLOPE_SHOWS_RAD = np.radians([10, 16])


@dataclass(frozen=True)
class Pose:
    """East, north, up; yaw, pitch, roll; and two ways in which the ground may differ from the map.

    `slope` is its rise per metre east and north. A slope looks almost like a tilt, and carrying it
    puts that doubt into the covariance. What tells them apart is that a map foreshortens a slope:
    `stretch` measures this, along the axes and along the diagonals.
    """

    position_m: np.ndarray
    angles_rad: np.ndarray
    slope: np.ndarray = field(default_factory=lambda: np.zeros(2))
    stretch: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @property
    def map_from_camera(self) -> np.ndarray:
        return map_from_camera(*self.angles_rad)

    @property
    def ground_from_map(self) -> np.ndarray:
        (axial, diagonal), (east, north) = self.stretch, self.slope
        return np.array([[1 + axial, diagonal, 0], [diagonal, 1 - axial, 0], [east, north, 1]])

    def offsets_m(self, points_m: np.ndarray) -> np.ndarray:
        """From the camera to the ground at map points (n, 3)."""
        dtype = points_m.dtype
        return (points_m - self.position_m.astype(dtype)) @ self.ground_from_map.T.astype(dtype)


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
    # With no terrain model, and pitch or roll unknown.
    slope_may_hide: bool = False

    @property
    def unleaning(self) -> "PosePrior":
        return replace(self, usual_tilt_rad=self.possible_tilt_rad)

    def pull(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """As `Evidence.pull`, over the parameters. Heavy tails let clear evidence through."""
        offsets = np.r_[pose.angles_rad[1:] - self.tilt_rad, pose.slope, pose.stretch]
        sigmas = np.r_[self.usual_tilt_rad, [self.slope_sigma] * 2, [_USUAL_STRETCH] * 2]
        # Position and yaw are free.
        weights = np.r_[np.full(4, 1e-9), 1 / (sigmas**2 + (offsets / _TAIL_SIGMAS) ** 2)]
        return weights * np.r_[np.zeros(4), offsets], np.diag(weights)


def fit_pose(pose: Pose, evidence: Evidence, prior: PosePrior, blurs: tuple[float, ...]) -> Pose:
    """Gauss-Newton in stages, each on a sharper cost than the last."""
    for blur in np.repeat(blurs, _STEPS_PER_STAGE):
        gradient, curvature = _normal_equations(pose, evidence, prior, blur)
        step = -np.linalg.lstsq(curvature, gradient, rcond=1e-14)[0]
        pose = Pose(
            pose.position_m + step[_POSITION],
            pose.angles_rad + step[_ANGLES],
            pose.slope + step[_SLOPE],
            pose.stretch + step[_STRETCH],
        )
    return pose


def implied_slope(pose: Pose, evidence: Evidence, prior: PosePrior) -> float:
    """The rise per metre that would explain the part of the stretch that is beyond doubt."""
    doubt = np.sqrt(_covariance(pose, evidence, prior)[_STRETCH, _STRETCH].diagonal().max())
    # A slope s lengthens one axis by s²/2, which is a stretch of s²/4.
    return 2 * float(np.sqrt(max(np.linalg.norm(pose.stretch) - 2 * doubt, 0)))


def hidden_slope(pose: Pose, prior: PosePrior) -> float:
    """The slope that could be passing for tilt unseen, were the camera at its expected tilt."""
    if not prior.slope_may_hide:
        return 0.0
    apparent = np.linalg.norm(pose.angles_rad[1:] - prior.tilt_rad) + np.linalg.norm(pose.slope)
    unseen = np.interp(apparent, (0, *_SLOPE_SHOWS_RAD), (0, _SLOPE_SHOWS_RAD[0], 0))
    # Ground declared flatter is believed.
    return min(float(unseen), 5 * prior.slope_sigma)


def pose_covariance(pose: Pose, evidence: Evidence, prior: PosePrior) -> np.ndarray:
    """6×6: the position, then rotation about the map's axes."""
    to_map_axes = np.eye(6)
    to_map_axes[_ANGLES, _ANGLES] = _rotation_axes(pose).T
    return to_map_axes @ _covariance(pose, evidence, prior)[:6, :6] @ to_map_axes.T


def lean_covariance(pose: Pose, evidence: Evidence, prior: PosePrior) -> np.ndarray:
    """6×6: the shift that is owed to leaning toward the usual tilt, counted as an error."""
    free = fit_pose(pose, evidence, prior.unleaning, (1.4, 1))
    turn_rad = (free.angles_rad - pose.angles_rad) @ _rotation_axes(pose)
    shift = np.r_[free.position_m - pose.position_m, turn_rad]
    return np.outer(shift, shift)


def linearise(pose: Pose, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """How far east and north (n, 2) of its point each ray hits, and the Jacobian (n, 2, 10)."""
    rays = evidence.rays @ pose.map_from_camera.T
    offsets_m = pose.offsets_m(evidence.points_m)
    east_m, north_m, _ = (evidence.points_m - pose.position_m).T
    # A ray above the horizon is held just below it, where it misses by far.
    descent = np.minimum(rays[:, 2:], -1e-3)
    run = rays[:, :2] / descent

    jacobian = np.empty((len(rays), 2, _PARAMETERS))
    ground_from_map = pose.ground_from_map
    jacobian[:, :, _POSITION] = ground_from_map[:2] - run[:, :, None] * ground_from_map[2]
    turned = np.cross(_rotation_axes(pose), rays[:, None]).transpose(0, 2, 1)
    reach = (offsets_m[:, 2:] / descent)[:, :, None]
    jacobian[:, :, _ANGLES] = reach * (turned[:, :2] - run[:, :, None] * turned[:, 2:])
    jacobian[:, :, _SLOPE] = run[:, :, None] * np.c_[east_m, north_m][:, None]
    jacobian[:, :, _STRETCH] = np.array([[-east_m, north_m], [-north_m, -east_m]]).T
    return run * offsets_m[:, 2:] - offsets_m[:, :2], jacobian


def _covariance(pose: Pose, evidence: Evidence, prior: PosePrior) -> np.ndarray:
    # A floor on the curvature gives what nothing constrains a huge variance, not an error.
    values, vectors = np.linalg.eigh(_normal_equations(pose, evidence, prior.unleaning, 1)[1])
    return vectors / np.maximum(values, 1e-9) @ vectors.T


def _normal_equations(
    pose: Pose, evidence: Evidence, prior: PosePrior, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    misses_m, jacobian = linearise(pose, evidence)
    gradients, curvatures = evidence.pull(misses_m, blur)
    gradient, curvature = prior.pull(pose)
    rows = jacobian.reshape(-1, _PARAMETERS).T
    return (
        gradient + rows @ gradients.ravel(),
        curvature + rows @ (curvatures @ jacobian).reshape(-1, _PARAMETERS),
    )


def _rotation_axes(pose: Pose) -> np.ndarray:
    """Rows: the axes in the map about which yaw, pitch and roll turn the camera."""
    yaw = pose.angles_rad[0]
    return np.array([[0, 0, -1], [np.cos(yaw), -np.sin(yaw), 0], pose.map_from_camera[:, 1]])
