"""The track of an aircraft that is known to stand at one place."""

from dataclasses import replace

import numpy as np

from uav_matcher.navigation.estimator.filter import Filter, Surroundings
from uav_matcher.navigation.estimator.state import (
    ANGLES,
    EAST_NORTH,
    KEY_POSE,
    LENS,
    MAP_OFFSET,
    POSITION,
    SLOPE,
    TERRAIN,
    VELOCITY,
    Estimate,
)
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.navigation.track import Track

# The accuracy of a place that was surveyed, or read from a GNSS receiver (1σ).
_SIGMA_M = 2.0
# How high a standing aircraft's camera is, give or take as much.
_CAMERA_M = 0.3
# The sigmas of a heading and a tilt that only the sensors can tell, and of a pad's slope.
_ANY_ANGLES_RAD, _PAD_SLOPE = np.radians([100, 25, 25]), 0.035
# Past this sigma, a heading is as good as none.
_HEADED_RAD = 0.3
# Of the lens and the terrain's scale, until a fix shows them.
_AS_GIVEN = 0.05


def standing(
    world: Surroundings, step: Step, estimate: Estimate, place: tuple[float, float]
) -> Track:
    reference, prior = world.reference, step.prior
    # A point a quarter of the globe away projects to infinity.
    place_m = np.clip(reference.header.origin.to_east_north(*place), -1e8, 1e8)
    ground_m, height_m = reference.ground_m(place_m), max(step.prior.agl_m or 0, _CAMERA_M)
    angles_deg = [prior.yaw_deg or 0, prior.pitch_deg or 0, prior.roll_deg or 0]
    for states, mean, sigma in (
        (POSITION, np.r_[place_m, ground_m + height_m], np.r_[_SIGMA_M, _SIGMA_M, height_m]),
        (ANGLES, np.radians(angles_deg), _ANY_ANGLES_RAD),
        (SLOPE, 0, _PAD_SLOPE),
        (np.r_[LENS, TERRAIN], 0, _AS_GIVEN),
        (VELOCITY, 0, 0.2),
    ):
        estimate = estimate.restarted(states, mean, sigma**2)
    # The filter's position is on the map, which has an offset.
    estimate = estimate.mapped(
        EAST_NORTH, np.r_[EAST_NORTH, MAP_OFFSET], np.kron([[1, 1]], np.eye(2))
    )
    estimate = Estimate(estimate.mean, estimate.covariance, ground_m).cloned(KEY_POSE)
    start = Filter.starting(world, step, estimate).sensed()
    if start.estimate.sigmas(ANGLES)[0] < _HEADED_RAD:
        return Track(start).keyed()
    own_north = replace(start, estimate=estimate.restarted(ANGLES[:1], 0, 0), reads_attitude=False)
    return Track(own_north.sensed(), unheaded=start.estimate).keyed()
