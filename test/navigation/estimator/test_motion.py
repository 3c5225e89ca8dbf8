import numpy as np
import pytest

from uav_matcher.navigation.estimator.motion import Motion
from uav_matcher.navigation.estimator.state import SIZE, UP, Estimate

HERE = Estimate(90.0 * (np.arange(SIZE) == UP), np.zeros((SIZE, SIZE)))
TIMES_S, EAST = np.arange(120) / 30, np.array([1, 0, 0])


def velocity(ways_m, inertial=None):
    motion = Motion.starting(100.0)
    for n, step_m in enumerate(np.diff(ways_m), 1):
        sensed = None if inertial is None else np.outer(inertial[n], EAST)
        motion = motion.extended(100 + TIMES_S[n], step_m * EAST, HERE, 50, sensed)
    return motion.verdict.m_s[0]


def test_velocity_does_not_lag_a_steady_acceleration():
    assert velocity(1.5 * TIMES_S**2) == pytest.approx(3 * TIMES_S[-1])
    assert Motion.starting(None).extended(None, np.ones(3), HERE, 50).verdict is None


def test_an_accelerometer_with_a_bias_follows_a_jerk_and_a_dead_one_is_left_out():
    way_m, m_s = np.sin(2.4 * TIMES_S), 2.4 * np.cos(2.4 * TIMES_S)
    biased = np.c_[way_m + 0.2 * TIMES_S**2, m_s + 0.4 * TIMES_S]
    assert abs(velocity(way_m) - m_s[-1]) > 0.3
    assert velocity(way_m, biased) == pytest.approx(m_s[-1])
    assert velocity(way_m, 0 * biased) == velocity(way_m)
