"""The filter's updates by attitude and height. Each sensor's noise is learnt in flight."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from uav_matcher.aircraft.mounting import body_from_mount, given_mount_rad, levelled, mount_angles
from uav_matcher.aircraft.telemetry import Height
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import camera_angles, map_from_camera
from uav_matcher.navigation.estimator.state import (
    ANGLES,
    ATTITUDE_BIAS,
    BAROMETRIC,
    FIXEDNESS,
    FLOW_ERROR,
    HEIGHT_BIAS,
    HEIGHT_SCALE,
    LENS,
    MAP_OFFSET,
    MOUNT,
    SIZE,
    SLOPE,
    TERRAIN,
    TIME_OFFSET,
    UP,
    VELOCITY,
    Estimate,
    Residuals,
    linearised,
    wrapped,
)

# The slowly changing errors of compass, pitch and roll, and the times over which they change.
_BIAS_RAD, _BIAS_S = np.radians([4, 1, 1]), np.array([300, 60, 60])
# A compass's error also changes with the heading, over this turn.
_BIAS_TURN_RAD = 4 * math.pi
# White noise of heading, pitch, roll and height (a share): until it is learnt, and at the least.
_NOISE = np.r_[np.radians([5, 2, 2]), 0.1]
_LEAST_NOISE = np.r_[np.radians([0.2, 0.1, 0.1]), 0.01]
# It is the mean over so many readings. Near the ground, a share is of at least this height.
_NOISE_READINGS, _LEAST_HEIGHT_M = 20, 5.0
# A barometer drifts by this much in a second, and jumps by this much in a gust.
_HEIGHT_DRIFT_M, _GUST_M = 0.05, 0.5
# A reading this many sigmas off says that the mount or the height's zero is not as believed.
_CONTRADICTING_SIGMAS = 5.0
# The sigmas of a mount's angles, if given and if not.
_GIVEN_MOUNT_RAD, _ANY_MOUNT_RAD = np.radians([3, 2, 2]), np.radians([100, 25, 25])
# No camera follows the noise in a tilt. So only one this large, in the mean over so many readings,
# shows whether the camera is fixed.
_LEAST_TILT_RAD, _TILT_READINGS = math.radians(4), 5
# The camera's own turning is remembered this long, and its rate is taken over this time.
_HISTORY_S, _RATE_S = 1.5, 0.1
# Slower than this, the rate is mostly flow's noise, and says nothing of the time offset.
_LEAST_RATE_RAD_S = math.radians(2)


def unlocated(mount: AircraftSettings, map_sigma_m: float) -> Estimate:
    """What is known before any frame."""
    # A gimbal's attitude is the camera's. Any other kind of mount may have been set wrongly.
    kinds = {"unknown": (0.5, 0.5), "stabilised": (0, 0.3), "fixed": (1, 0.3), "gimbal": (1, 0.02)}
    mount_rad = given_mount_rad(mount)
    estimate = Estimate(np.zeros(SIZE), np.zeros((SIZE, SIZE)))
    for states, mean, sigma in (
        (np.r_[LENS, TERRAIN], 0, 0.4),
        (FLOW_ERROR, 0, 1),
        (MAP_OFFSET, 0, map_sigma_m),
        (MOUNT, mount_rad, _ANY_MOUNT_RAD if mount.mount == "unknown" else _GIVEN_MOUNT_RAD),
        (FIXEDNESS, *kinds[mount.mount]),
        (TIME_OFFSET, 0, 0.15),
        (ATTITUDE_BIAS, 0, _BIAS_RAD),
        (HEIGHT_BIAS, 0, 10),
        (HEIGHT_SCALE, 0, 0.1),
        (BAROMETRIC, 0.5, 0.5),
    ):
        estimate = estimate.restarted(states, mean, sigma**2)
    return estimate


def unmounted(estimate: Estimate) -> Estimate:
    """With nothing known of the mount's pitch and roll."""
    return estimate.restarted(MOUNT[1:], estimate.mean[MOUNT[1:]], _ANY_MOUNT_RAD[1:] ** 2)


def drifted(estimate: Estimate, elapsed_s: float, moved: np.ndarray, rise_m: float) -> Estimate:
    """The sensors' biases, after the pose has `moved` and the ground under it has risen."""
    spans = np.add(elapsed_s / _BIAS_S, (abs(moved[3]) / _BIAS_TURN_RAD, 0, 0))
    estimate = estimate.decayed(ATTITUDE_BIAS, spans, _BIAS_RAD)

    # The bias gains the rise times the share of it that the sensor misses.
    estimate = estimate.mapped(HEIGHT_BIAS, np.r_[HEIGHT_BIAS, BAROMETRIC], np.array([[1, rise_m]]))
    # The slope's error is only noise here, or a rangefinder would seem to show level ground.
    slope_variance = (estimate.mean[BAROMETRIC[0]] * estimate.sigmas(SLOPE).max()) ** 2
    rise_m2 = slope_variance * math.hypot(*moved[:2]) * estimate.height_m
    return estimate.widened(HEIGHT_BIAS, rise_m2 + _HEIGHT_DRIFT_M**2 * elapsed_s)


@dataclass(frozen=True)
class Turns:
    """The yaw, pitch and roll (n, 3) that flow has added up by each recent time."""

    times_s: np.ndarray = field(default_factory=lambda: np.zeros(1))
    angles_rad: np.ndarray = field(default_factory=lambda: np.zeros((1, 3)))

    def extended(self, elapsed_s: float, turn_rad: np.ndarray) -> "Turns":
        """Times and angles count back from the newest frame."""
        if elapsed_s <= 0:
            return Turns()
        kept = self.times_s > -_HISTORY_S
        return Turns(
            np.append(self.times_s[kept] - elapsed_s, 0),
            np.vstack([self.angles_rad[kept] - turn_rad, np.zeros(3)]),
        )

    def at(self, time_s: float) -> tuple[np.ndarray, np.ndarray] | None:
        """The angles less the newest ones, and their rates. None if that time is out of reach."""
        if not self.times_s[0] - _RATE_S <= time_s <= _RATE_S:
            return None
        # The last two spans before that time, each of a frame at least.
        span_s = max(_RATE_S, -self.times_s[-2] if len(self.times_s) > 1 else 0)
        times_s = min(time_s, 0) - span_s * np.arange(3)
        angles_rad = np.array(
            [np.interp(times_s, self.times_s, axis) for axis in self.angles_rad.T]
        )
        rates, earlier = -np.diff(angles_rad).T / span_s
        # Turning that the frames do not resolve says nothing of the time offset.
        is_steady = np.linalg.norm(rates - earlier) < np.linalg.norm(rates) / 2
        then_rad = angles_rad[:, 0] + rates * max(time_s, 0)
        return then_rad, rates * (is_steady & (np.abs(rates) > _LEAST_RATE_RAD_S))


@dataclass(frozen=True)
class Noise:
    """Of heading, pitch, roll and height, from the differences of successive residuals. A bias
    does not show in those, so a sensor that is wrong cannot pass for a noisy one."""

    variances: np.ndarray = field(default_factory=lambda: _NOISE**2)
    last: np.ndarray = field(default_factory=lambda: np.full(4, np.nan))
    # The carrier's recent tilt as a rotation vector, in which the noise has averaged out.
    tilt: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def sigmas(self, axes: np.ndarray) -> np.ndarray:
        return np.maximum(np.sqrt(self.variances), _LEAST_NOISE)[axes]

    def after(self, axes: np.ndarray, before: np.ndarray, after: np.ndarray) -> "Noise":
        """From the residuals before and after an update."""
        variances, last = self.variances.copy(), self.last.copy()
        sample = np.minimum((before - last[axes]) ** 2 / 2, (3 * self.sigmas(axes)) ** 2)
        variances[axes] += np.nan_to_num(sample - variances[axes]) / _NOISE_READINGS
        last[axes] = after
        return Noise(variances, last, self.tilt)


@dataclass(frozen=True)
class Sensed:
    estimate: Estimate
    noise: Noise
    # Whether a reading contradicted the estimate.
    is_contradicted: bool = False

    def with_attitude(
        self, carrier: np.ndarray, axes: np.ndarray, turned_rad: np.ndarray, rates: np.ndarray
    ) -> "Sensed":
        """`carrier` is the attitude of what holds the camera, of which `axes` are measured. At its
        time the camera was turned by `turned_rad` from now, and turning at those rates."""
        estimate, level = self.estimate, levelled(carrier)
        tilt = Rotation.from_matrix(level.T @ carrier).as_rotvec()
        offset_s = estimate.mean[TIME_OFFSET]

        def residuals(states: np.ndarray) -> np.ndarray:
            bodies = level @ Rotation.from_rotvec(states[:, FIXEDNESS] * tilt).as_matrix()
            read = camera_angles(bodies @ body_from_mount(states[:, MOUNT]))
            then = states[:, ANGLES] + turned_rad - rates * (states[:, TIME_OFFSET] - offset_s)
            return wrapped(read - then - states[:, ATTITUDE_BIAS])[:, axes]

        columns = np.r_[ANGLES, MOUNT, FIXEDNESS, TIME_OFFSET, ATTITUDE_BIAS]
        sigmas, unbiased = (
            self.noise.sigmas(axes),
            estimate.restarted(ATTITUDE_BIAS, 0, _BIAS_RAD**2),
        )
        contradicted = _contradicts(unbiased, residuals, columns, sigmas)
        if (
            contradicted
            or estimate.sigmas(MOUNT)[0] > _ANY_MOUNT_RAD[0] / 2 > estimate.sigmas(ANGLES)[0]
        ):
            # Any yaw is too far for a linear update, so it starts from the mount that fits.
            body = level @ Rotation.from_rotvec(estimate.mean[FIXEDNESS] * tilt).as_matrix()
            fitting = mount_angles(body.T @ map_from_camera(*estimate.mean[ANGLES] + turned_rad))
            estimate = unbiased.restarted(MOUNT[axes], fitting[axes], _ANY_MOUNT_RAD[axes] ** 2)
            estimate = estimate.restarted(FIXEDNESS, estimate.mean[FIXEDNESS].clip(0, 1), 0.5**2)
        sensed = self._updated(estimate, residuals, columns, axes, contradicted)
        noise = replace(
            sensed.noise, tilt=self.noise.tilt + (tilt - self.noise.tilt) / _TILT_READINGS
        )
        if np.linalg.norm(noise.tilt) < _LEAST_TILT_RAD:
            return replace(
                sensed, estimate=sensed.estimate.holding(estimate, FIXEDNESS), noise=noise
            )
        return replace(sensed, noise=noise)

    def with_height(self, height: Height) -> "Sensed":
        estimate, axes = self.estimate, np.array([3])
        if height.is_barometric is not None:
            estimate = estimate.restarted(BAROMETRIC, float(height.is_barometric), 0)
        unit_m, climb_m_s = max(estimate.height_m, _LEAST_HEIGHT_M), estimate.mean[VELOCITY[2]]

        def residuals(states: np.ndarray) -> np.ndarray:
            then_m = states[:, [UP]] - estimate.ground_m - climb_m_s * states[:, TIME_OFFSET]
            return (
                height.read_m - then_m * (1 + states[:, HEIGHT_SCALE]) - states[:, HEIGHT_BIAS]
            ) / unit_m

        columns = np.r_[UP, HEIGHT_SCALE, HEIGHT_BIAS]
        contradicted = _contradicts(
            estimate, residuals, columns, np.hypot(self.noise.sigmas(axes), _GUST_M / unit_m)
        )
        start = estimate.widened(HEIGHT_BIAS, unit_m**2) if contradicted else estimate
        return self._updated(start, residuals, columns, axes, contradicted)

    def _updated(
        self,
        estimate: Estimate,
        residuals: Residuals,
        columns: np.ndarray,
        axes: np.ndarray,
        contradicted: bool,
    ) -> "Sensed":
        sigmas = self.noise.sigmas(axes)
        result = estimate.updated(lambda states: residuals(states) / sigmas, columns)
        noise = self.noise.after(axes, *residuals(np.array([self.estimate.mean, result.mean])))
        return replace(
            self, estimate=result, noise=noise, is_contradicted=self.is_contradicted or contradicted
        )


def _contradicts(
    estimate: Estimate, residuals: Residuals, columns: np.ndarray, sigmas: np.ndarray
) -> bool:
    values, jacobian = linearised(residuals, estimate.mean, columns)
    expected = (jacobian @ estimate.block(columns) * jacobian).sum(axis=1) + sigmas**2
    return bool((values**2 > _CONTRADICTING_SIGMAS**2 * expected).any())
