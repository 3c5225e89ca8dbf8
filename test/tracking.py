"""What the navigator's tests fly with."""

import math

from uav_matcher import Fix, Prior

KNOWN = Prior(agl_m=90, yaw_deg=0)


def fly(tracker, film, easts_m, times_s=None, north_m=0):
    """Each frame's outcome, all of which must be right."""
    times_s, outcomes = times_s if times_s is not None else [None] * len(easts_m), []
    for east_m, time_s in zip(easts_m, times_s, strict=True):
        outcome = tracker.locate(film.frame((east_m, north_m, 90)), KNOWN, time_s)
        if isinstance(outcome, Fix):
            assert math.dist(outcome.position_m, (east_m, north_m, 90)) < 8
        outcomes.append(outcome)
    return outcomes


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]
