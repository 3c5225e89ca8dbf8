"""What the navigator asks of the localiser, and what it gets back. Both cross between processes."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.localize.decision import Place, as_fix, weighed_places
from uav_matcher.localize.likelihood import LEAST_LOG_ODDS, Candidate
from uav_matcher.localize.localizer import Localizer
from uav_matcher.navigation.estimator.state import SOLVER_FITTED
from uav_matcher.records import Fix, Frame, Prior, Reason, Refusal
from uav_matcher.registration.pose import Pose


@dataclass(frozen=True)
class SearchRequest:
    """`given` came with the frame, and decides. `guide` only says where and how to look."""

    given: Prior
    guide: Prior
    # Is registered first. If it matches, or `only_expected`, there is no search.
    expected: Pose | None = None
    only_expected: bool = False
    # As for `Localizer.candidates`.
    quick: bool = False
    # Whether the guide's tilt is the track's, which must add no certainty to the fix.
    own_tilt: bool = False
    # Whether the guide's circle is a hint, so that a match must hold against the whole map.
    is_hint: bool = False


@dataclass(frozen=True)
class Sighting:
    """A place where the frame may be. The mean and covariance are of the filter's `FITTED`."""

    fix: Fix
    mean: np.ndarray
    covariance: np.ndarray
    ground_m: float
    # Against chance in the area searched, and the part that the area's size accounts for.
    log_odds: float
    area_log_odds: float
    # The log odds before they were scaled down to weigh places against each other.
    strength: float

    @property
    def is_match(self) -> bool:
        return self.strength >= LEAST_LOG_ODDS

    @property
    def height_m(self) -> float:
        return float(self.mean[2]) - self.ground_m


@dataclass(frozen=True)
class Match:
    """The frame's outcome by itself, and its sightings within the given circle, best first."""

    outcome: Fix | Refusal
    sightings: tuple[Sighting, ...] = ()


def match(localizer: Localizer, frame: Frame, request: SearchRequest) -> Match:
    if isinstance(found := _candidates(localizer, frame, request), Refusal):
        return Match(found)
    outcome = localizer.decide(frame, request.given, found)
    if isinstance(outcome, Refusal) and outcome.reason is Reason.CAMERA_MISMATCH:
        return Match(outcome)

    def sighting(place: Place) -> Sighting:
        (pose, covariance), best = place.moments, place.candidates[0]
        return Sighting(
            as_fix(place, frame, localizer.map),
            pose.parameters[SOLVER_FITTED],
            covariance[np.ix_(SOLVER_FITTED, SOLVER_FITTED)],
            pose.ground_m,
            place.log_odds[0],
            best.prior_log_odds,
            best.log_odds,
        )

    places = weighed_places(found, request.given, localizer.map.header)
    return Match(outcome, tuple(sighting(place) for place, _, inside in places if inside))


def _candidates(
    localizer: Localizer, frame: Frame, request: SearchRequest
) -> list[Candidate] | Refusal:
    guide = request.guide
    expected = localizer.candidates_at(frame, guide, request.expected) if request.expected else []
    if request.only_expected or any(candidate.is_match for candidate in expected):
        return expected
    found = localizer.candidates(frame, guide, request.quick, request.own_tilt)
    if isinstance(found, Refusal) or not request.is_hint:
        return found
    if not any(candidate.is_match for candidate in found):
        nothing = localizer.decide(frame, guide, [])
        return nothing if isinstance(nothing, Refusal) else []
    everywhere = localizer.candidates(frame, request.given)
    return everywhere if isinstance(everywhere, Refusal) else found + everywhere
