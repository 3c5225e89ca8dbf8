"""Velocity from the way that flow has measured. A map fix's correction is never part of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.navigation.estimator.state import ANGLES, UP, Estimate
from uav_matcher.records import Velocity, worst_sigma

# The way is fitted over this time, or over the longer one once an accelerometer has explained it.
_WINDOW_S, _INERTIAL_WINDOW_S, _FEWEST_FOR_A_CURVE = 1.0, 3.0, 7
# What a straight line through few frames misses; and a frame's noise, as a share of the height.
_ACCELERATION_M_S2, _NOISE_HEIGHTS = 1.5, 0.001
# Frames err together for about this long, which their scatter does not show.
_CORRELATED_S = 1.0
# Flow over tree tops is faster than over the ground below them.
_CANOPY = 0.02
# Frames further apart than this say nothing of the speed at the later one.
_LONGEST_STEP_S = 10.0
# A step that is this much longer than the others is dropped frames, or else a jump of the clock.
_GAP_S = 0.05
# A repeated stamp casts doubt on the stamps for this long. After so many steps' way, it is stuck.
_COARSE_S, _STUCK_STEPS = 5.0, 2.5


@dataclass(frozen=True)
class Motion:
    """The latest distinct times, and the way (n, 3) flown by each from any starting point."""

    times_s: np.ndarray
    way_m: np.ndarray
    # The accelerometer's own way and velocity (n, 2, 3) at each; NaN where there is none.
    inertial: np.ndarray
    # The way flown by later frames that repeat the latest time.
    untimed_m: np.ndarray | float = 0.0
    # The last time that was repeated, and how far the aircraft flew under it.
    coarse: tuple[float, float] = (-np.inf, 0.0)
    # Why the earlier times were dropped.
    fault: str | None = None
    # The latest velocity; or what is wrong with the times; or None if there are too few.
    verdict: Velocity | str | None = None

    @classmethod
    def starting(cls, time_s: float | None, fault: str | None = None) -> "Motion":
        times_s = np.array([] if time_s is None else [time_s])
        return cls(
            times_s, np.zeros((len(times_s), 3)), np.full((len(times_s), 2, 3), np.nan), fault=fault
        )

    def extended(
        self,
        time_s: float | None,
        step_m: np.ndarray,
        estimate: Estimate,
        max_speed_m_s: float,
        inertial: np.ndarray | None = None,
    ) -> "Motion":
        motion = self._extended(time_s, step_m, estimate, inertial)
        return replace(motion, verdict=motion._verdict(estimate, max_speed_m_s))

    def _extended(
        self,
        time_s: float | None,
        step_m: np.ndarray,
        estimate: Estimate,
        inertial: np.ndarray | None,
    ) -> "Motion":
        if time_s is None or not len(self.times_s):
            return self.starting(time_s)
        step_s, step_m = time_s - self.times_s[-1], self.untimed_m + step_m
        if step_s <= 0:
            coarse = time_s, max(float(np.linalg.norm(step_m)), self._coarse_m)
            return replace(self, untimed_m=step_m, coarse=coarse)
        if step_s > _LONGEST_STEP_S:
            apart = f"frames that overlap are {step_s:.0f} s apart"
            return self.starting(time_s, f"{apart}; are the times in seconds?")
        if len(self.times_s) > 1 and self._is_stuck(estimate):
            return self.starting(time_s)
        if len(self.times_s) > 1 and self._is_jump(step_s, step_m, estimate):
            short = f"the way flown is too short for a step of {step_s:.2f} s"
            return self.starting(time_s, f"{short}; did the clock jump?")
        first = min(
            np.searchsorted(self.times_s, time_s - _INERTIAL_WINDOW_S), len(self.times_s) - 1
        )
        way_m = np.vstack([self.way_m[first:], self.way_m[-1] + step_m])
        latest = np.full((2, 3), np.nan) if inertial is None else inertial
        inertial = np.vstack([self.inertial[first:], latest[None]])
        return Motion(np.r_[self.times_s[first:], time_s], way_m, inertial, coarse=self.coarse)

    def _verdict(self, estimate: Estimate, max_speed_m_s: float) -> Velocity | str | None:
        if self._is_stuck(estimate):
            return "the times do not advance"
        if len(self.times_s) < 2:
            return self.fault
        velocity = self._fitted(estimate)
        if (speed_m_s := np.linalg.norm(velocity.m_s)) > max_speed_m_s:
            limit = "over tracker.max_speed_m_s; are they in seconds?"
            return f"the times give {speed_m_s:.0f} m/s, which is {limit}"
        return velocity

    @property
    def _coarse_m(self) -> float:
        repeated_s, flown_m = self.coarse
        return flown_m if self.times_s[-1] - repeated_s < _COARSE_S else 0.0

    def _is_stuck(self, estimate: Estimate) -> bool:
        last_step_m = np.linalg.norm(np.diff(self.way_m[-2:], axis=0))
        noise_m = 3 * _NOISE_HEIGHTS * estimate.height_m
        return bool(np.linalg.norm(self.untimed_m) > _STUCK_STEPS * (last_step_m + noise_m))

    def _is_jump(self, step_s: float, step_m: np.ndarray, estimate: Estimate) -> bool:
        """Whether the times have a gap, but the way flown is more like that of a usual step."""
        usual_s = np.median(np.diff(self.times_s))
        if step_s < usual_s + _GAP_S:
            return False
        before = self._fitted(estimate)
        as_stamped_m, as_usual_m = (
            math.dist(step_m, seconds * before.m_s) for seconds in (step_s, usual_s)
        )
        return as_stamped_m > max(as_usual_m, 3 * worst_sigma(before.covariance) * step_s)

    def _fitted(self, estimate: Estimate) -> Velocity:
        ago_s = self.times_s - self.times_s[-1]
        # Stamps that repeat are rounded, which misplaces every frame by up to the way between.
        noise_m2 = (_NOISE_HEIGHTS * estimate.height_m) ** 2 + self._coarse_m**2 / 12
        first = min(np.searchsorted(ago_s, -_WINDOW_S - _GAP_S), len(ago_s) - 2)
        m_s, variances = _end_slope(ago_s[first:], self.way_m[first:], noise_m2)
        if np.isfinite(self.inertial).all():
            # An accelerometer that does not fit the way leaves a wide scatter, and is not used.
            rest_m_s, aided = _end_slope(ago_s, self.way_m - self.inertial[:, 0], noise_m2)
            if aided.sum() < variances.sum():
                m_s, variances = rest_m_s + self.inertial[-1, 1], aided

        # A wrong height scales the velocity, and a wrong attitude turns it.
        scaled = (estimate.covariance[UP, UP] / estimate.height_m**2 + _CANOPY**2) * np.outer(
            m_s, m_s
        )
        turns = np.cross(estimate.pose.rotation_axes, m_s)
        return Velocity(m_s, np.diag(variances) + scaled + turns.T @ estimate.block(ANGLES) @ turns)


def _end_slope(
    ago_s: np.ndarray, way_m: np.ndarray, noise_m2: float
) -> tuple[np.ndarray, np.ndarray]:
    """The slope at time 0 of a polynomial through the way, and its variance on each axis."""
    curved = len(ago_s) >= _FEWEST_FOR_A_CURVE
    powers = np.vander(ago_s, 3 if curved else 2, increasing=True)
    solver = np.linalg.pinv(powers)
    terms = solver @ way_m
    scatter_m2 = np.mean((powers @ terms - way_m) ** 2, axis=0)
    # Frames err together for a time, so a higher frame rate adds little.
    together = max(_CORRELATED_S * (len(ago_s) - 1) / -ago_s[0], 1)
    variances = (together * scatter_m2 + noise_m2) * (solver[1] @ solver[1])
    return terms[1], variances if curved else variances + (_ACCELERATION_M_S2 * ago_s[0] / 2) ** 2
