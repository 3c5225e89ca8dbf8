"""The hypotheses at one frame, to its position or its named refusal."""

import math
from dataclasses import replace

import numpy as np

from uav_matcher.localize.belief import Belief
from uav_matcher.localize.decision import SIGMA_PER_HEIGHT, sigma_limit_m
from uav_matcher.navigation.estimator.state import EAST_NORTH, MAP_OFFSET, POSE, Estimate
from uav_matcher.navigation.hypotheses import Hypotheses
from uav_matcher.navigation.schedule import Schedule
from uav_matcher.navigation.track import Track
from uav_matcher.records import Fix, Method, Reason, Refusal, Velocity

FROZEN = Refusal(Reason.FROZEN, "the picture has stopped changing")
_OBSCURED = Refusal(
    Reason.OBSCURED, "flow has lost the ground; what it follows now may be cloud or water"
)
# Only these call for better ground. Any other refusal of a search has its own remedy.
_UNMATCHED = (Reason.NO_MATCH, Reason.FEW_FEATURES, Reason.OFF_MAP)


def has_position(track: Track) -> bool:
    """Near the ground, where a camera sees little, it need not have been seen."""
    is_guessed = track.is_low and track.step.time_s is not None and not track.is_frozen
    return track.is_seen or is_guessed


def is_within_limit(track: Track) -> bool:
    settings, estimate = track.filter.world.settings, track.estimate
    default_m = max(settings.tracker.max_sigma_m, SIGMA_PER_HEIGHT * estimate.height_m)
    return track.estimate.sigma_m <= sigma_limit_m(
        track.filter.world.reference.header, settings.localize, default_m
    )


def apart_m(first: Track, second: Track) -> float:
    return math.dist(*(track.estimate.mean[EAST_NORTH] for track in (first, second)))


def outcome(hypotheses: Hypotheses, last_refusal: Refusal, schedule: Schedule) -> Fix | Refusal:
    if not (track := hypotheses.track):
        return last_refusal
    if track.is_frozen:
        return FROZEN
    if rival := hypotheses.rival:
        return Refusal(
            Reason.UNCONFIRMED, f"a jump of {apart_m(track, rival):.0f} m needs a second fix"
        )
    if not has_position(track):
        is_unmatched = last_refusal.reason in (*_UNMATCHED, Reason.LOST)
        return _OBSCURED if track.step.link and is_unmatched else last_refusal
    if is_within_limit(track):
        return _position(track)

    grown, miss = f"sigma has grown to {track.estimate.sigma_m:.1f} m", schedule.miss
    if miss and miss.reason not in _UNMATCHED:
        return miss
    if schedule.unsupported(track.step):
        cause = f" ({miss})" if miss else ""
        return Refusal(Reason.LOST, f"{grown}, for want of a map fix{cause}")
    return Refusal(Reason.UNCERTAIN, f"{grown} between two map fixes")


def _position(track: Track) -> Fix:
    step, reference = track.step, track.filter.world.reference
    estimate = _on_earth(track.estimate)
    belief = Belief.at(estimate.pose, estimate.block(POSE))
    rays = step.link.rays if step.link and track.is_seen else np.empty((0, 3))
    fix = belief.as_fix(reference, step.camera, rays, Method.FLOW)
    # The filter has the map's horizontal error in it already.
    fix.covariance[:2, :2] = belief.covariance[:2, :2]
    velocity = track.velocity
    return replace(fix, velocity=velocity if isinstance(velocity, Velocity) else None)


def _on_earth(estimate: Estimate) -> Estimate:
    """With the map's offset taken out of the position."""
    return estimate.mapped(EAST_NORTH, np.r_[EAST_NORTH, MAP_OFFSET], np.kron([[1, -1]], np.eye(2)))
