"""The filter's state vector, and the Kalman operations on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.records import worst_sigma
from uav_matcher.registration import pose as solver

_SIZES = (6, 2, 2, 1, 6, 6, 3, 10, 2, 3, 1, 1, 3, 1, 1, 1)
SIZE = sum(_SIZES)
(
    # East, north and up in the map; yaw, pitch and roll. These four are as the solver has them.
    POSE,
    SLOPE,
    LENS,
    TERRAIN,
    # Copies of the pose: at the keyframe, and at the last frame that flow followed.
    KEY_POSE,
    LAST_POSE,
    VELOCITY,
    # The error that flow shares over one keyframe, in its own sigmas.
    FLOW_ERROR,
    # Where the map puts a place, less where it is.
    MAP_OFFSET,
    # The mount's yaw, pitch and roll; and the share of the carrier's tilt that the camera follows.
    MOUNT,
    FIXEDNESS,
    # A frame's capture time less the time that came with it.
    TIME_OFFSET,
    # Of the compass, and of the pitch and roll that are read.
    ATTITUDE_BIAS,
    HEIGHT_BIAS,
    HEIGHT_SCALE,
    # The share of the ground's rise that the height sensor misses: 1 for a barometer.
    BAROMETRIC,
) = np.split(np.arange(SIZE), np.cumsum(_SIZES)[:-1])
POSITION, ANGLES = POSE[:3], POSE[3:]
EAST_NORTH, UP, YAW = POSE[:2], POSE[2], POSE[3]
CALIBRATION = np.arange(MOUNT[0], SIZE)

# What a map fix measures, and where the solver keeps it.
FITTED = np.r_[POSE, SLOPE, LENS, TERRAIN]
SOLVER_FITTED = np.r_[: solver.SLOPE.stop, solver.FOCAL, solver.RADIAL, solver.TERRAIN]

_DIFFERENCE_STEP, _MOST_ITERATIONS = 1e-6, 8
# The error of the linear model, in squared sigmas, at which an update has converged or diverged.
_CONVERGED, _DIVERGED = 0.1, 1e16

# States (n, SIZE) to residuals (n, m), in the sigmas of their noise.
Residuals = Callable[[np.ndarray], np.ndarray]


def wrapped(angles_rad: np.ndarray) -> np.ndarray:
    return (angles_rad + math.pi) % (2 * math.pi) - math.pi


def linearised(
    residuals: Residuals, at: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals and their Jacobian by those states, from one call."""
    states = np.tile(at, (len(columns) + 1, 1))
    states[np.arange(len(columns)) + 1, columns] += _DIFFERENCE_STEP
    values = residuals(states)
    return values[0], (values[1:] - values[0]).T / _DIFFERENCE_STEP


@dataclass(frozen=True)
class Estimate:
    """`ground_m` is the terrain's height under the camera: 0 on a map without one."""

    mean: np.ndarray
    covariance: np.ndarray
    ground_m: float = 0.0

    @property
    def height_m(self) -> float:
        """Never under a hand's width, since errors are scaled by it."""
        return max(float(self.mean[UP]) - self.ground_m, 0.1)

    @property
    def sigma_m(self) -> float:
        """Of the place on the map, in the worst horizontal direction."""
        return worst_sigma(self.covariance[:2, :2])

    @property
    def pose(self) -> solver.Pose:
        values = np.zeros(solver.PARAMETERS)
        values[SOLVER_FITTED] = self.mean[FITTED]
        return solver.Pose(values[:3], values[3:6], self.ground_m).with_parameters(values)

    def over(self, ground_m: float) -> "Estimate":
        """Over other ground. Heights agree with the terrain model's at the ground they are over."""
        moved = self.mapped(
            np.r_[UP], np.r_[UP, TERRAIN], np.array([[1, self.ground_m - ground_m]])
        )
        return replace(moved, ground_m=ground_m)

    def block(self, states: np.ndarray) -> np.ndarray:
        return self.covariance[states[:, None], states]

    def sigmas(self, states: np.ndarray) -> np.ndarray:
        return np.sqrt(self.covariance[states, states].clip(0))

    def updated(
        self, residuals: Residuals, columns: np.ndarray, start: np.ndarray | None = None
    ) -> "Estimate":
        """By a measurement that depends on those states, linearised afresh until it settles."""
        at = self.mean if start is None else start
        across = self.covariance[:, columns]
        for _ in range(_MOST_ITERATIONS):
            values, jacobian = linearised(residuals, at, columns)
            information = jacobian.T @ jacobian
            gain = across @ np.linalg.inv(np.eye(len(columns)) + information @ across[columns])
            mean = self.mean - gain @ (jacobian.T @ (values + jacobian @ (self.mean - at)[columns]))
            missed = residuals(mean[None])[0] - values - jacobian @ (mean - at)[columns]
            at = mean
            if not _CONVERGED < missed @ missed < _DIVERGED:
                break
        covariance = self.covariance - gain @ information @ across.T
        return Estimate(at, (covariance + covariance.T) / 2, self.ground_m)

    def holding(self, before: "Estimate", states: np.ndarray) -> "Estimate":
        """As if the update from `before` had only considered those states (Schmidt's filter)."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[states], covariance[states[:, None], states] = (
            before.mean[states],
            before.block(states),
        )
        return Estimate(mean, covariance, self.ground_m)

    def mapped(self, states: np.ndarray, sources: np.ndarray, matrix: np.ndarray) -> "Estimate":
        """With `states` replaced by `matrix` times `sources`."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[states] = matrix @ mean[sources]
        covariance[states] = matrix @ covariance[sources]
        covariance[:, states] = covariance[:, sources] @ matrix.T
        return Estimate(mean, covariance, self.ground_m)

    def cloned(self, copy: np.ndarray) -> "Estimate":
        return self.mapped(copy, POSE, np.eye(len(POSE)))

    def widened(self, states: np.ndarray, noise: np.ndarray | float) -> "Estimate":
        """With process noise: a covariance, or the variances."""
        covariance = self.covariance.copy()
        covariance[states[:, None], states] += _as_matrix(noise, len(states))
        return replace(self, covariance=covariance)

    def decayed(
        self, states: np.ndarray, spans: np.ndarray | float, sigmas: np.ndarray | float
    ) -> "Estimate":
        """Gauss-Markov states with those sigmas, after so many of their correlation lengths."""
        kept = np.exp(-np.asarray(spans)) * np.ones(len(states))
        return self.mapped(states, states, np.diag(kept)).widened(states, (1 - kept**2) * sigmas**2)

    def restarted(
        self, states: np.ndarray, values: np.ndarray | float, noise: np.ndarray | float
    ) -> "Estimate":
        """With all that was known of those states replaced."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[states], covariance[states], covariance[:, states] = values, 0, 0
        return Estimate(mean, covariance, self.ground_m).widened(states, noise)


def _as_matrix(noise: np.ndarray | float, size: int) -> np.ndarray:
    return np.asarray(noise) if np.ndim(noise) == 2 else np.eye(size) * noise
