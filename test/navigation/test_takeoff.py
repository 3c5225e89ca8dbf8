import math

import numpy as np
import pytest

from support import ORIGIN
from uav_matcher import Fix, Localizer, Prior, Settings, Tracker
from uav_matcher.config import TrackerSettings

# Stand, climb at 5 m/s, fly 40 m east, come down and stand.
KNOTS_S, EASTS_M, HEIGHTS_M = (2, 14, 22, 34), (0, 0, 40, 40), (0.3, 60, 60, 0.3)


def flown_from(site_map, film, start_m, yaw_deg, seconds=38):
    """Each frame's outcome and its true place."""
    lat, lon = ORIGIN.to_lat_lon(*start_m)
    settings = Settings(tracker=TrackerSettings(takeoff_lat=lat, takeoff_lon=lon))
    tracker = Tracker(Localizer(site_map, settings))
    for time_s in np.arange(0, seconds, 0.2):
        east_m, height_m = (np.interp(time_s, KNOTS_S, values) for values in (EASTS_M, HEIGHTS_M))
        frame = film.frame((east_m, 0, height_m), (70, math.sin(time_s), 0))
        yield tracker.locate(frame, Prior(agl_m=height_m, yaw_deg=yaw_deg), time_s), (east_m, 0)


@pytest.mark.parametrize("yaw_deg", [70, None])
def test_there_is_a_position_from_the_ground_to_the_ground(site_map, film, yaw_deg):
    flight = list(flown_from(site_map, film, (0.0, 0.0), yaw_deg))
    for fix, truth_m in flight:
        assert math.dist(fix.position_m[:2], truth_m) < min(3 * fix.sigma_m, 5)
    first, last = flight[1][0], flight[-1][0]
    assert first.sigma_m < 3
    assert first.velocity.m_s == pytest.approx([0, 0, 0], abs=0.2)
    assert last.agl_m < 1.5
    assert last.sigma_m < 10


def test_the_map_overrules_a_wrong_start_and_says_so(site_map, film):
    fixes = [
        fix for fix, _ in flown_from(site_map, film, (120.0, 0.0), 70, 14) if isinstance(fix, Fix)
    ]
    assert fixes[0].position_m[0] == pytest.approx(120)
    assert max(abs(fix.position_m[0]) for fix in fixes if fix.agl_m > 50) < 5
    assert any("take-off position is wrong" in text for fix in fixes for text in fix.warnings)
