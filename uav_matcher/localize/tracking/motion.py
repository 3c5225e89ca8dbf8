"""Velocity from the way that flow has measured. A map fix's correction is never part of it."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.localize.belief import Belief
from uav_matcher.records import Velocity

_WINDOW_S, _FEWEST_FOR_A_CURVE = 1.0, 7
# What a straight line through few frames misses; and a frame's noise, as a share of the height.
_ACCELERATION_M_S2, _NOISE_HEIGHTS = 1.5, 0.001
# Neighbouring frames err together, which their scatter does not show.
_CORRELATED = 4.0
# Flow over tree tops is faster than over the ground below them.
_CANOPY = 0.02


@dataclass(frozen=True)
class Motion:
    """The latest times, and the way (n, 3) flown by each from any starting point."""

    times_s: np.ndarray
    way_m: np.ndarray

    @classmethod
    def starting(cls, time_s: float | None) -> "Motion":
        times_s = np.array([] if time_s is None else [time_s])
        return cls(times_s, np.zeros((len(times_s), 3)))

    def extended(self, time_s: float | None, step_m: np.ndarray) -> "Motion":
        if time_s is None or not len(self.times_s):
            return self.starting(time_s)
        if time_s <= self.times_s[-1]:
            return self
        first = min(np.searchsorted(self.times_s, time_s - _WINDOW_S), len(self.times_s) - 1)
        way_m = np.vstack([self.way_m[first:], self.way_m[-1] + step_m])
        return Motion(np.r_[self.times_s[first:], time_s], way_m)

    def velocity(self, belief: Belief) -> Velocity | None:
        """At the latest time."""
        if len(self.times_s) < 2:
            return None
        ago_s = self.times_s - self.times_s[-1]
        curved = len(ago_s) >= _FEWEST_FOR_A_CURVE
        powers = np.vander(ago_s, 3 if curved else 2, increasing=True)
        solver = np.linalg.pinv(powers)
        terms = solver @ self.way_m
        scatter_m2 = np.mean((powers @ terms - self.way_m) ** 2, axis=0)
        noise_m2 = _CORRELATED * scatter_m2 + (_NOISE_HEIGHTS * belief.height_m) ** 2
        variances = noise_m2 * (solver[1] @ solver[1])
        if not curved:
            variances += (_ACCELERATION_M_S2 * ago_s[0] / 2) ** 2

        # A wrong height scales the velocity, and a wrong heading turns it.
        m_s, across = terms[1], np.cross((0, 0, 1), terms[1])
        scaled = (belief.covariance[2, 2] / belief.height_m**2 + _CANOPY**2) * np.outer(m_s, m_s)
        turned = belief.covariance[5, 5] * np.outer(across, across)
        return Velocity(m_s, np.diag(variances) + scaled + turned)
