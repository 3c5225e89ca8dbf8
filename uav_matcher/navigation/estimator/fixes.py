"""The filter's update by a frame's pose on the map."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from uav_matcher.navigation.estimator.state import (
    FITTED,
    HEIGHT_BIAS,
    LENS,
    POSE,
    POSITION,
    SLOPE,
    TERRAIN,
    UP,
    YAW,
    Estimate,
    wrapped,
)
from uav_matcher.navigation.matching import Sighting
from uav_matcher.registration.pose import Pose

# A pose is the track's if it lies within so many sigmas.
GATE_SIGMAS = 4.0
# What neither covariance knows of, for that test: in heights across and up, and in heading.
_GATE_SLACK = np.array([0.02, 0.02, 0.08, 0.1])
# The least error of a pose on real ground, in heights and radians.
_FLOOR = 0.003
# Flow's ground, with its trees and roofs, is not quite the map's: in heights, and in slope.
_CANOPY = 0.015
# Chi-squared passes this once in a thousand times, for the states that a fix measures.
_USUAL_SURPRISE = 31.3


def admits(estimate: Estimate, sighting: Sighting, states: int) -> bool:
    """By the first few of east, north, up and heading."""
    apart = _innovation(estimate, sighting)[:states]
    slack = _GATE_SLACK * np.r_[[sighting.height_m] * 3, 1]
    joint = (estimate.covariance[:4, :4] + sighting.covariance[:4, :4] + np.diag(slack**2))[
        :states, :states
    ]
    return bool(apart @ np.linalg.solve(joint, apart) < GATE_SIGMAS**2 + states - 2)


def surprise(estimate: Estimate, sighting: Sighting) -> float:
    """Their squared distance in sigmas, over the largest that is usual."""
    estimate = estimate.over(sighting.ground_m)
    apart = _innovation(estimate, sighting)
    return (
        apart @ np.linalg.solve(estimate.block(FITTED) + _noise(sighting), apart) / _USUAL_SURPRISE
    )


def conceded(estimate: Estimate, sighting: Sighting) -> Estimate:
    """Made unsure in the way that it differs from the sighting."""
    apart = _innovation(estimate.over(sighting.ground_m), sighting)
    return estimate.widened(FITTED, np.outer(apart, apart))


def fused(estimate: Estimate, sighting: Sighting, fresh: float) -> Estimate:
    """`fresh` is the share of the frame's ground that no earlier fix has used.

    What the picture shows errs by its ground, so it counts by that share. The rest of a fix is the
    solver's prior, which is the same in every fix, and must count only once.
    """
    noise, ground_m = _noise(sighting), estimate.ground_m
    estimate = estimate.over(sighting.ground_m)
    target = estimate.mean[FITTED] + _innovation(estimate, sighting)

    def measured(estimate: Estimate, rows: np.ndarray) -> Estimate:
        return estimate.updated(lambda states: (states[:, FITTED] - target) @ rows.T, FITTED)

    whitening = np.linalg.inv(np.linalg.cholesky(noise))
    unseen = whitening @ np.c_[_leaning(sighting), noise[:, np.r_[LENS, TERRAIN]]]
    rows = np.linalg.svd(unseen)[0].T @ whitening * math.sqrt(fresh)
    assumed, shown = np.split(rows, [unseen.shape[1]])
    estimate = measured(estimate, shown)
    # Slopes average out, except on a long hillside. So the prior moves the mean, but not sigma.
    estimate = replace(estimate, mean=measured(estimate, assumed).mean)

    # Ellipsoidal intersection: in no direction is the track left less sure than the fix.
    ratios, axes = eigh(estimate.block(FITTED), noise)
    rows = np.sqrt(1 - 1 / np.maximum(ratios, 1))[:, None] * axes.T
    return measured(estimate, rows).over(ground_m)


def relocated(estimate: Estimate, sighting: Sighting, keeps_place: bool) -> Estimate:
    """At a pose that flow did not lead to. The calibration is kept."""
    height_m, states = sighting.height_m, np.arange(UP if keeps_place else 0, SLOPE[-1] + 1)
    if not keeps_place:
        # The ground may have risen meanwhile, unknown to a barometer.
        estimate = estimate.widened(HEIGHT_BIAS, (height_m / 10) ** 2)
    unknown = (10 * np.where(states <= UP, height_m, 1)) ** 2
    estimate = estimate.restarted(states, sighting.mean[states], unknown)
    estimate = replace(estimate, ground_m=sighting.ground_m)
    return fused(
        conceded(estimate, sighting) if surprise(estimate, sighting) > 1 else estimate, sighting, 0
    )


def _noise(sighting: Sighting) -> np.ndarray:
    sigmas = np.zeros(len(FITTED))
    sigmas[POSE], sigmas[UP], sigmas[SLOPE] = _FLOOR, _CANOPY, _CANOPY
    sigmas[POSITION] *= sighting.height_m
    return sighting.covariance + np.diag(sigmas**2)


def _leaning(sighting: Sighting) -> np.ndarray:
    """The two ways (states, 2) to lean camera and ground together, which no picture shows."""
    axes, ways = (
        Pose(sighting.mean[:3], sighting.mean[3:6]).rotation_axes,
        np.zeros((len(FITTED), 2)),
    )
    ways[SLOPE], ways[:2] = np.eye(2), -sighting.height_m * np.eye(2)
    ways[3:6] = np.linalg.solve(axes.T, [[0, 1], [-1, 0], [0, 0]])
    return ways


def _innovation(estimate: Estimate, sighting: Sighting) -> np.ndarray:
    apart = sighting.mean - estimate.mean[FITTED]
    apart[YAW] = wrapped(apart[YAW])
    return apart
