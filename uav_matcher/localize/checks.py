"""Whether the evidence amounts to a fix. A wrong fix is worse than none."""

import math

import numpy as np

from uav_matcher.config import LocalizeSettings
from uav_matcher.localize.verify import Candidate
from uav_matcher.maps.format import Header
from uav_matcher.records import Prior, Reason, Refusal

# Set above what frames with no true match reach: see benchmarks/no_match.py.
_LEAST_EVIDENCE = 45.0
_LEAST_MARGIN = 15.0
_LEAST_INLIERS = 5
# Another place with this share of the best one's evidence makes the choice a guess.
_RIVAL_SHARE = 0.6


def evidence(candidate: Candidate) -> float:
    return candidate.recognition


def convincing(candidate: Candidate) -> bool:
    return candidate.recognition >= 9 and len(candidate.inlier_rays) >= 3


def judge(
    candidates: list[Candidate], prior: Prior, header: Header, settings: LocalizeSettings
) -> Candidate | Refusal:
    strongest = max(filter(convincing, candidates), key=evidence, default=None)
    if strongest is None:
        return Refusal(Reason.NO_MATCH, "no place on the map fits better than chance could")

    contenders = [c for c in candidates if evidence(c) >= _RIVAL_SHARE * evidence(strongest)]
    contenders = [c for c in contenders if _fits_position_prior(c, prior, header)]
    best = max(filter(convincing, contenders), key=evidence, default=None)
    if best is None:
        return Refusal(Reason.CONTRADICTS_PRIOR, "the frame matches outside the prior's circle")

    sigma_m = _sigma_m(best)
    limit_m = max(settings.max_sigma_m, 3 * header.pixel_m)
    if not sigma_m <= limit_m:
        return Refusal(Reason.UNCERTAIN, f"σ would be {sigma_m:.1f} m, over {limit_m:g} m")

    apart_m = max(math.dist(c.pose.position_m[:2], best.pose.position_m[:2]) for c in contenders)
    if apart_m > max(3 * sigma_m, 10 * header.pixel_m):
        return Refusal(Reason.AMBIGUOUS, f"two places {apart_m:.0f} m apart both fit")
    return best


def _sigma_m(candidate: Candidate) -> float:
    """The horizontal sigma in the worst direction, without the map's own error."""
    variances = np.linalg.eigvalsh(candidate.covariance[:2, :2])
    return math.sqrt(variances[1]) if variances[0] > 0 else math.inf


def _fits_position_prior(candidate: Candidate, prior: Prior, header: Header) -> bool:
    if prior.lat is None or prior.lon is None or prior.radius_m is None:
        return True
    centre_m = header.origin.to_east_north(prior.lat, prior.lon)
    slack_m = 3 * math.hypot(_sigma_m(candidate), header.georeference_sigma_m)
    return math.dist(candidate.pose.position_m[:2], centre_m) <= prior.radius_m + slack_m
