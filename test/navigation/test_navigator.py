"""Fixes that come late, or are wrong."""

from dataclasses import replace

import numpy as np
import pytest

from support import CAMERA
from tracking import KNOWN, fly, statuses
from uav_matcher import Fix, Frame, Reason, Tracker
from uav_matcher.navigation.matching import match
from uav_matcher.navigation.navigator import Navigator


@pytest.fixture
def navigator(localizer):
    return Navigator(localizer.map, localizer.settings)


def advance(navigator, film, tick):
    frame = film.frame((tick - 100, 0, 90))
    return frame, navigator.advance(frame, KNOWN, tick / 15)


def test_a_late_fix_is_carried_to_the_newest_frame(navigator, localizer, film):
    for first in (0, 101):
        frame, _ = advance(navigator, film, first)
        request = navigator.search()
        for tick in range(first + 1, first + 101):
            advance(navigator, film, tick)
        answers = navigator.matched(match(localizer, frame, request))
        assert answers[first].position_m == pytest.approx([first - 100, 0, 90], abs=3)
        assert answers[first + 100].position_m == pytest.approx([first, 0, 90], abs=4)
        assert answers[first + 100].velocity.m_s == pytest.approx([15, 0, 0], abs=1)
    assert request.only_expected


def test_a_very_slow_first_fix_is_still_carried(navigator, localizer, film):
    frame, _ = advance(navigator, film, 0)
    request = navigator.search()
    for tick in np.arange(1, 300) / 4:
        advance(navigator, film, tick)
    newest = navigator.matched(match(localizer, frame, request))[299]
    assert newest.position_m == pytest.approx([-25.25, 0, 90], abs=4)


@pytest.mark.parametrize("wrong", [0, 1])
def test_a_confident_wrong_fix_is_outvoted_within_a_few_frames(navigator, localizer, film, wrong):
    outcomes, searches = [], 0
    for tick in range(8):
        frame, outcome = advance(navigator, film, tick)
        if request := navigator.search():
            if searches == wrong:
                frame = film.frame((tick - 100, 150, 90))
                request = replace(request, guide=KNOWN, expected=None, only_expected=False)
            outcome, searches = (
                navigator.matched(match(localizer, frame, request))[tick],
                searches + 1,
            )
        outcomes.append(outcome)
    assert Reason.UNCONFIRMED in statuses(outcomes)
    assert sum(isinstance(o, Fix) and abs(o.position_m[1]) > 25 for o in outcomes) <= 2 * (
        not wrong
    )
    assert outcomes[-1].position_m == pytest.approx([-93, 0, 90], abs=3)


@pytest.mark.parametrize("rate_hz", [1, 2])
def test_after_an_outage_a_far_fix_needs_a_second_and_a_near_one_does_not(localizer, film, rate_hz):
    for east_m, status in ((150, "unconfirmed"), (-100, "fix")):
        tracker = Tracker(localizer)
        fly(tracker, film, [-160, -155, -150], [-2, -1, 0])
        for time_s in np.arange(1, 8, 1 / rate_hz):
            tracker.locate(Frame(np.zeros((360, 640), np.uint8), CAMERA), KNOWN, time_s)
        assert statuses(fly(tracker, film, [east_m], [8])) == [status]
