import math
from dataclasses import replace

import numpy as np
import pytest

from support import CAMERA, ORIGIN, Film, circling, landscape, shoot
from tracking import KNOWN, fly, statuses
from uav_matcher import Fix, Frame, Localizer, Prior, Reason, Settings, State, Tracker, build_map
from uav_matcher.config import LocalizeSettings, TrackerSettings


def test_every_frame_gets_a_position_and_a_velocity_within_their_sigmas(localizer, film):
    tracker, found = Tracker(localizer), []
    assert tracker.state is State.SEARCHING
    for time_s in np.arange(150) / 30:
        position_m, angles_deg, m_s = circling(time_s)
        fix = tracker.locate(film.frame(position_m, angles_deg), time_s=time_s)
        found.append(fix.status)
        assert math.dist(fix.position_m, position_m) < 3
        assert min(fix.sigma_east_m, fix.sigma_north_m) > localizer.map.header.georeference_sigma_m
        if time_s > 1:
            sigma_m_s = math.sqrt(np.linalg.eigvalsh(fix.velocity.covariance)[-1])
            assert math.dist(fix.velocity.m_s, m_s) < min(3 * sigma_m_s, 0.7)
            assert sigma_m_s < 1
    assert tracker.state is State.TRACKING
    assert 4 <= found.count("fix") <= 10


@pytest.mark.slow
def test_off_the_map_it_coasts_ever_less_surely_to_its_limit_and_recovers(tmp_path):
    ground = landscape(size_m=(1200, 120))
    replace(ground, image=ground.image[:, 2000:2800].copy()).write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    localizer, film = Localizer(tmp_path / "a.uavmap"), Film(ground)
    tracker = Tracker(localizer)
    fly(tracker, film, range(60, 180, 10))
    coasted = fly(tracker, film, range(180, 500, 10))
    assert (set(statuses(coasted)), tracker.state) == ({"tracked"}, State.COASTING)
    assert (np.diff([fix.sigma_east_m for fix in coasted]) > 0).all()
    fly(tracker, film, range(480, 60, -10))
    assert tracker.state is State.TRACKING

    localizer.settings = Settings(localize=LocalizeSettings(max_sigma_m=5))
    tracker = Tracker(localizer)
    assert fly(tracker, film, range(60, 500, 10))[-1].reason is Reason.LOST
    assert tracker.state is State.LOST


def test_ground_that_matches_from_too_high_is_uncertain_and_not_lost(site_map, film):
    tracker = Tracker(Localizer(site_map, Settings(localize=LocalizeSettings(max_sigma_m=4))))
    heights_m = np.geomspace(60, 200, 24)
    outcomes = [
        tracker.locate(film.frame((2 * second, 0, height_m)), Prior(agl_m=height_m), second)
        for second, height_m in enumerate(heights_m)
    ]
    assert outcomes[0].status == "fix"
    assert set(statuses(outcomes[-5:])) == {"uncertain"}
    assert "lost" not in statuses(outcomes)


@pytest.mark.parametrize("step_s", [None, 0.04, 1])
def test_a_jump_needs_a_second_fix(localizer, film, step_s):
    easts_m = [-160, -159.5, -159, 160, 160.5, 161, 161.5, 162]
    outcomes = fly(Tracker(localizer), film, easts_m, step_s and step_s * np.arange(8))
    first = next(index for index in range(3, 8) if isinstance(outcomes[index], Fix))
    assert first <= 5
    assert outcomes[first - 1].reason is Reason.UNCONFIRMED
    assert all(isinstance(outcome, Fix) for outcome in outcomes[first:])


def test_a_stray_or_blank_frame_costs_only_itself(localizer, film):
    tracker = Tracker(localizer)
    fly(tracker, film, [-160, -159], [0, 0.1])
    blank = tracker.locate(Frame(np.zeros((360, 640), np.uint8), CAMERA), KNOWN, 0.2)
    assert (blank.reason, tracker.state) == (Reason.FEW_FEATURES, State.COASTING)
    stray, after = fly(tracker, film, [160, -156], [0.3, 0.4])
    assert stray.reason is Reason.UNCONFIRMED
    assert isinstance(after, Fix)


def test_photos_that_do_not_overlap_are_each_matched(localizer, film):
    assert statuses(fly(Tracker(localizer), film, [-160, 160, 0])) == ["fix"] * 3


@pytest.mark.slow
def test_over_hills_that_the_map_lacks_sigma_grows_with_the_error(localizer, flown):
    hills = replace(
        flown, height_m=lambda east, north: 30 * np.sin(east / 110) * np.cos(north / 140)
    )
    tracker, shares = Tracker(localizer), []
    for time_s in np.arange(0, 16, 0.5):
        (east_m, north_m, _), (yaw_deg, pitch_deg, roll_deg), _ = circling(time_s)
        pose = (east_m, north_m, 115), (yaw_deg, pitch_deg + 20, roll_deg)
        fix = tracker.locate(shoot(hills, *pose, CAMERA.resized(480, 270)), time_s=time_s)
        if isinstance(fix, Fix):
            own_m = math.sqrt(fix.sigma_m**2 - localizer.map.header.georeference_sigma_m**2)
            shares.append(math.dist(fix.position_m[:2], (east_m, north_m)) / own_m)
    assert len(shares) > 15
    # As rare in two dimensions as 3σ is in one.
    assert max(shares) < 3.44


def test_a_hover_is_neither_frozen_nor_drifting(localizer, film):
    outcomes = fly(Tracker(localizer), film, [0] * 40, np.arange(40) / 10)
    assert np.linalg.norm(outcomes[-1].velocity.m_s) < 0.1


@pytest.mark.parametrize("times_s", [(100, 100.1, 3, 3.1), (5, 5.1, 1.8e9, 1.8e9 + 0.1)])
def test_a_clock_that_jumps_gives_no_false_velocity(localizer, film, times_s):
    *_, jumped, after = fly(Tracker(localizer), film, [0, 1, 2, 3], times_s)
    assert jumped.velocity is None
    assert after.velocity.m_s == pytest.approx([10, 0, 0], abs=1.5)


@pytest.mark.parametrize(
    ("times_s", "warning"),
    [
        ([0, 0.2, 0.2, 0.6, 0.8, 1], None),
        ([0, 0, 0.4, 0.4, 0.8, 0.8], "do not advance"),
        ([0, 0.2, -3.6, 0.6, 0.8, 1], None),
        ([0, 0.2, 0.4, 4.6, 4.8, 5], "did the clock jump"),
        ([0, 0.2, 0.4, 0.9, 1.1, 1.3], "did the clock jump"),
    ],
    ids=["repeated", "rounded", "one early", "long jump", "short jump"],
)
def test_a_bad_time_gives_the_true_velocity_or_none(localizer, film, times_s, warning, caplog):
    fixes = fly(Tracker(localizer), film, range(0, 12, 2), times_s)
    for velocity in [fix.velocity for fix in fixes[:-1] if fix.velocity] + [fixes[-1].velocity]:
        assert velocity.m_s == pytest.approx([10, 0, 0], abs=1.5)
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize(
    ("step_s", "warning"),
    [(200, "in seconds"), (0.2 / 30, "tracker.max_speed_m_s"), (0, "do not advance")],
)
def test_times_in_another_unit_give_one_warning_and_no_velocity(
    localizer, film, step_s, warning, caplog
):
    fixes = fly(Tracker(localizer), film, range(0, 12, 2), step_s * np.arange(6))
    assert [fix.velocity for fix in fixes] == [None] * 6
    assert caplog.text.count(warning) == 1


def test_dropped_frames_keep_the_velocity(localizer, film):
    fixes = fly(Tracker(localizer), film, [0, 1, 2, 9, 10], [0, 0.1, 0.2, 0.9, 1])
    assert [fix.velocity.m_s[0] for fix in fixes[1:]] == pytest.approx([10] * 4, abs=1.5)


def test_the_track_never_leaves_a_given_circle(localizer, film):
    tracker = Tracker(localizer)
    fly(tracker, film, [0, 1])
    elsewhere = Prior(*ORIGIN.to_lat_lon(120.0, 0.0), 10, 90, 0)
    assert tracker.locate(film.frame((2, 0, 90)), elsewhere).reason is Reason.CONTRADICTS_PRIOR


def test_a_wrong_start_only_delays_the_first_fix(site_map, film):
    settings = Settings(tracker=TrackerSettings(start_lat=10, start_lon=10))
    outcomes = fly(Tracker(Localizer(site_map, settings)), film, [0, 1])
    assert statuses(outcomes) == ["off_map", "fix"]
