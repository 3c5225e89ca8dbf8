"""A frame's candidates, to a fix or a named refusal. A wrong fix is worse than none.

"Is this the place?" decides between the two. "How precisely?" only sets sigma.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from uav_matcher.config import LocalizeSettings
from uav_matcher.features.detect import detect
from uav_matcher.localize.belief import Belief
from uav_matcher.localize.faults import fitted_faults
from uav_matcher.localize.likelihood import LEAST_LOG_ODDS, LEAST_PROBABILITY, Candidate, ranked
from uav_matcher.maps.format import Header
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix, Frame, Prior, Reason, Refusal
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.solver import mean_and_scatter
from uav_matcher.search.hypothesis import RIVAL_SHARE
from uav_matcher.search.plan import Area

# Two copies of one ground differ in log odds by a share of them. So all are scaled down until the
# best has no more than this, and a rival with two thirds of its log odds makes a frame ambiguous.
_MOST_LOG_ODDS = 15.0
# Against a place outside the prior's circle: enough to choose between equals, and no more.
_OUTSIDE_LOG_ODDS = 9.0
# By default a fix's sigma may be this share of its height, and any sigma may be this many metres.
SIGMA_PER_HEIGHT, _LEAST_LIMIT_M = 0.25, 10.0
# A frame has no texture if, at this width, it has fewer keypoints.
_SMALL_PX, _FEWEST_KEYPOINTS = 320, 10


def sigma_limit_m(header: Header, settings: LocalizeSettings, default_m: float) -> float:
    return max(settings.max_sigma_m or max(default_m, _LEAST_LIMIT_M), 3 * header.pixel_m)


def in_circle(position_m: np.ndarray, sigma_m: float, prior: Prior, header: Header) -> bool:
    slack_m = 3 * math.hypot(sigma_m, header.georeference_sigma_m)
    return Area.of(prior, header).holds(position_m, slack_m)


@dataclass(frozen=True)
class Place:
    """Candidates that lay the frame on the same ground, best first, and their scaled log odds."""

    candidates: list[Candidate]
    log_odds: list[float]

    @cached_property
    def moments(self) -> tuple[Pose, np.ndarray]:
        """The mean and covariance over every pose that fits here, and each one's prior."""
        fits, weights = [c.registration for c in self.candidates], softmax(self.log_odds)
        poses = [fit.posterior.moments for fit in fits]
        means, covariances = (np.array(part) for part in zip(*poses, strict=True))
        means[:, 3] = np.unwrap(means[:, 3])
        mean, scatter = mean_and_scatter(weights, means)
        covariance = scatter + np.tensordot(weights, covariances, 1)
        return fits[0].pose.with_parameters(mean), covariance

    @cached_property
    def belief(self) -> Belief:
        return Belief.at(*self.moments)


def weighed_places(
    candidates: list[Candidate], prior: Prior, header: Header
) -> list[tuple[Place, float, bool]]:
    """Each place, its probability against the others and against none of them, and whether it is
    in the prior's circle. The most probable is first."""
    possible = [c for c in candidates if c.log_odds > -LEAST_LOG_ODDS]
    places = _places([c for c in possible if not c.registration.is_mirrored])
    inside = [in_circle(p.belief.position_m, p.belief.sigma_m, prior, header) for p in places]
    log_odds = [
        p.log_odds[0] - _OUTSIDE_LOG_ODDS * (not i) for p, i in zip(places, inside, strict=True)
    ]
    weighed = zip(places, softmax([*log_odds, 0]).tolist(), inside, strict=False)
    return sorted(weighed, key=lambda place: -place[1])


def as_fix(place: Place, frame: Frame, reference: ReferenceMap) -> Fix:
    best, camera = place.candidates[0], frame.camera.resized(*frame.image.shape[::-1])
    rays = best.registration.cells.rays[best.inliers]
    fix = place.belief.as_fix(reference, camera, rays, best.method)
    return replace(fix, warnings=fitted_faults(best.registration, frame.camera))


def decide(
    candidates: list[Candidate],
    frame: Frame,
    prior: Prior,
    reference: ReferenceMap,
    settings: LocalizeSettings,
) -> Fix | Refusal:
    if not candidates:
        return _unmatched(frame, prior, reference)
    header, strongest = reference.header, ranked(candidates)[0]
    rivalling = max(RIVAL_SHARE * strongest.log_odds, LEAST_LOG_ODDS)
    if any(c.registration.is_mirrored and c.log_odds >= rivalling for c in candidates):
        return Refusal(Reason.CAMERA_MISMATCH, "the picture matches the map when mirrored")

    odds = f"log odds of {strongest.log_odds:.1f}; a fix needs {LEAST_LOG_ODDS:.1f}"
    no_match = Refusal(Reason.NO_MATCH, f"the best place has {odds}", strongest.log_odds)
    if not (places := weighed_places(candidates, prior, header)):
        return no_match
    hypotheses = tuple(place.belief.weighted(reference, p) for place, p, _ in places)

    def refusal(reason: Reason, detail: str) -> Refusal:
        return Refusal(reason, detail, strongest.log_odds, hypotheses)

    if not strongest.is_match:
        return replace(no_match, hypotheses=hypotheses)
    (place, probability, inside), *others = places
    belief = place.belief
    if not (inside and place.candidates[0].is_match):
        return refusal(Reason.CONTRADICTS_PRIOR, "the frame matches outside the prior's circle")
    if others and probability < LEAST_PROBABILITY:
        apart_m = math.dist(belief.position_m[:2], others[0][0].belief.position_m[:2])
        return refusal(Reason.AMBIGUOUS, f"two places {apart_m:.0f} m apart both fit")
    limit_m = sigma_limit_m(header, settings, SIGMA_PER_HEIGHT * belief.height_m)
    if not belief.sigma_m <= limit_m:
        return refusal(
            Reason.UNCERTAIN, f"sigma would be {belief.sigma_m:.1f} m, over {limit_m:.3g} m"
        )
    return replace(as_fix(place, frame, reference), hypotheses=hypotheses)


def _places(candidates: list[Candidate]) -> list[Place]:
    candidates, places = ranked(candidates), list[Place]()
    scale = max([1, *(candidate.log_odds / _MOST_LOG_ODDS for candidate in candidates)])
    for candidate in candidates:
        pose = candidate.registration.pose
        same = (p for p in places if p.candidates[0].registration.covers_same_ground(pose))
        if not (place := next(same, None)):
            places.append(place := Place([], []))
        place.candidates.append(candidate)
        place.log_odds.append(candidate.log_odds / scale)
    return places


def _unmatched(frame: Frame, prior: Prior, reference: ReferenceMap) -> Refusal:
    bounds_m = Area.of(prior, reference.header).bounds_m(prior.agl_m or 0, np.zeros(2))
    if not (bounds_m and reference.tiles_within(bounds_m)):
        return Refusal(Reason.OFF_MAP, "the map has no imagery near the prior's circle")
    small = FramePyramid(frame).near(frame.camera.fx_px * _SMALL_PX / frame.camera.width_px)
    if (count := len(detect(small.image))) < _FEWEST_KEYPOINTS:
        return Refusal(Reason.FEW_FEATURES, f"the frame has {count} keypoints")
    return Refusal(Reason.NO_MATCH, "no place is worth a closer look")
