"""Flow that is not of the ground."""

import math

import cv2
import numpy as np
import pytest

from support import CAMERA, DATA, Film, needs_flights
from tracking import KNOWN, fly, statuses
from uav_matcher import (
    Fix,
    Frame,
    Localizer,
    Prior,
    Reason,
    Score,
    Settings,
    State,
    Tracker,
    build_map,
    locate_flight,
)
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.config import AircraftSettings
from uav_matcher.simulation.landscape import fractal_noise


@pytest.mark.parametrize(("noisy", "rate_hz"), [(False, 15), (True, 30), (True, 2)])
def test_a_frozen_picture_is_refused_until_it_moves_again(localizer, film, noisy, rate_hz):
    tracker, times_s = Tracker(localizer), np.arange(30) / rate_hz
    fly(tracker, film, 12 * times_s[:8], times_s[:8])
    frozen = film.frame((12 * times_s[8], 0, 90))
    assert isinstance(tracker.locate(frozen, KNOWN, times_s[8]), Fix)
    for time_s in times_s[9:-1]:
        frame = film.frame((12 * times_s[8], 0, 90)) if noisy else frozen
        assert tracker.locate(frame, KNOWN, time_s).reason is Reason.FROZEN
    assert tracker.state is State.LOST
    assert isinstance(fly(tracker, film, 12 * times_s[-1:], times_s[-1:])[0], Fix)


def test_a_freeze_that_begins_with_a_broken_frame_is_refused(localizer, film):
    tracker = Tracker(localizer)
    fly(tracker, film, range(6), np.arange(6) / 10)
    tracker.locate(Frame(np.zeros((360, 640), np.uint8), CAMERA), KNOWN, 0.6)
    assert set(statuses(fly(tracker, film, [5] * 9, 0.7 + np.arange(9) / 10))) == {"frozen"}


def test_a_picture_that_freezes_in_a_hover_is_given_away_by_the_height(localizer, film):
    tracker, heights_m = Tracker(localizer), np.r_[[90] * 40, np.linspace(90, 130, 30)]
    outcomes = [
        tracker.locate(film.frame((0, 0, 90)), Prior(agl_m=height_m), tick / 5)
        for tick, height_m in enumerate(heights_m)
    ]
    assert all(isinstance(outcome, Fix) for outcome in outcomes[:40])
    assert set(statuses(outcomes[-8:])) == {"frozen"}


@pytest.mark.parametrize(("lean_rad", "m_s2"), [(0, 2), (0.15, 0)])
def test_a_stabilised_picture_that_freezes_is_given_away_by_the_airframe(
    localizer, film, lean_rad, m_s2
):
    telemetry = Telemetry(AircraftSettings())
    tracker, outcomes = Tracker(localizer, telemetry), []
    for tick in range(160):
        telemetry.body.add(
            time_s := tick / 20, cv2.Rodrigues(np.array([0.0, lean_rad * (tick > 100), 0]))[0]
        )
        if m_s2:
            telemetry.accelerate(time_s, np.array([0.2 + m_s2 * (tick > 100), 0, 9.8]))
        if tick % 4 == 0:
            outcomes.append(tracker.locate(film.frame((0, 0, 90)), KNOWN, time_s))
    assert all(isinstance(outcome, Fix) for outcome in outcomes[:25])
    assert set(statuses(outcomes[35:])) == {"frozen"}


@pytest.mark.parametrize("contrast", [4, 30], ids=["faint", "bold"])
@pytest.mark.parametrize("drift_px", [1, 8])
def test_cloud_that_fades_in_under_a_hover_is_named_and_passes(
    localizer, flown, contrast, drift_px
):
    film = Film(flown)
    cloud = 170 + contrast * fractal_noise((360, 1400), (60, 20, 6), np.random.default_rng(0))
    tracker, outcomes = Tracker(localizer), []
    for tick, cover in enumerate(np.interp(range(80), (5, 15, 65, 70), (0, 1, 1, 0))):
        veil = cloud[:, drift_px * tick :][:, :640].clip(0, 255).astype(np.uint8)
        ground = film.frame((0, 0, 90), (0, 0.3 * math.sin(tick / 2), 0))
        image = cv2.addWeighted(ground.image, 1 - cover, veil, cover, 0)
        outcomes.append(tracker.locate(Frame(image, CAMERA), KNOWN, tick / 4))
    fixes = [outcome for outcome in outcomes if isinstance(outcome, Fix)]
    assert max(math.hypot(*fix.position_m[:2]) for fix in fixes) < 20
    assert set(statuses(outcomes[35:60])) == {"obscured"}
    assert isinstance(outcomes[-1], Fix)


@needs_flights
@pytest.mark.parametrize(
    ("hazard", "imagery", "right", "cause"),
    [
        ("cloud_under_a_hover", "fields", 40, "obscured"),
        ("frozen_at_2_hz", "fields", 7, "frozen"),
        ("overlay_text_at_a_shore", "fields", 25, "no_match"),
        ("hint_at_a_lookalike", "fields_with_a_copy", 0, "ambiguous"),
        ("into_identical_houses", "estate", 39, "fix"),
    ],
)
def test_the_stored_hazards_give_no_wrong_position(built_once, hazard, imagery, right, cause):
    folder = DATA / "hazards"
    path = built_once(f"{imagery}.uavmap", lambda p: build_map(folder / f"maps/{imagery}.tif", p))
    hint = folder / hazard / "config.yaml"
    localizer = Localizer(path, Settings.load(hint) if hint.exists() else None)
    results = locate_flight(localizer, folder / hazard / "flight.csv")
    assert Score.of(results).wrong == 0
    assert Score.of(results).right >= right
    assert cause in statuses(results)
