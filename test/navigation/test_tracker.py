import math
from dataclasses import replace

import numpy as np
import pytest

from support import CAMERA, ORIGIN, Film, circling, landscape, shoot
from uav_matcher import Fix, Frame, Localizer, Prior, Reason, Settings, State, Tracker, build_map
from uav_matcher.config import LocalizeSettings, TrackerSettings
from uav_matcher.navigation.navigator import Navigator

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
def test_off_the_map_it_coasts_ever_less_surely_gives_up_and_recovers(tmp_path):
    ground = landscape(size_m=(1000, 120))
    replace(ground, image=ground.image[:, 1600:2400].copy()).write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    tracker, film = Tracker(Localizer(tmp_path / "a.uavmap")), Film(ground)
    fly(tracker, film, range(60, 180, 10))
    coasted = fly(tracker, film, range(180, 210, 10))
    assert (statuses(coasted), tracker.state) == (["tracked"] * 3, State.COASTING)
    assert (np.diff([fix.sigma_east_m for fix in coasted]) > 0).all()
    assert fly(tracker, film, range(210, 320, 10))[-1].reason is Reason.LOST
    assert tracker.state is State.LOST
    assert fly(tracker, film, range(305, 60, -10))[-1].position_m[0] < 70
    assert tracker.state is State.TRACKING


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


@pytest.mark.parametrize("noisy", [False, True])
def test_a_frozen_picture_is_refused_until_it_moves_again(localizer, film, noisy):
    tracker = Tracker(localizer)
    fly(tracker, film, range(8), np.arange(8) / 15)
    frozen = film.frame((8, 0, 90))
    assert isinstance(tracker.locate(frozen, KNOWN, 8 / 15), Fix)
    for tick in range(9, 24):
        frame = film.frame((8, 0, 90)) if noisy else frozen
        assert tracker.locate(frame, KNOWN, tick / 15).reason is Reason.FROZEN
    assert tracker.state is State.LOST
    assert isinstance(fly(tracker, film, [24], [24 / 15])[0], Fix)


@pytest.mark.slow
def test_a_landing_is_never_wrong_and_the_next_climb_is_found(localizer, film):
    tracker, heights_m = Tracker(localizer), [*np.geomspace(70, 8, 24), 0.3, 0.3, 70]
    for second, height_m in enumerate(heights_m):
        outcome = tracker.locate(film.frame((second / 9, 0, height_m)), time_s=second)
        if isinstance(outcome, Fix):
            assert math.dist(outcome.position_m, (second / 9, 0, height_m)) < 5
        assert isinstance(outcome, Fix) == (height_m > 1) or 1 < height_m < 20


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
            own_m = Belief.of(fix, localizer.map).sigma_m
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


class TestLateFixes:
    @pytest.fixture
    def navigator(self, localizer):
        return Navigator(localizer.map, localizer.settings)

    @staticmethod
    def advance(navigator, film, tick):
        frame = film.frame((tick - 100, 0, 90))
        return frame, navigator.advance(frame, KNOWN, tick / 15)

    def test_a_fix_is_carried_to_the_newest_frame(self, navigator, localizer, film):
        for first in (0, 101):
            frame, _ = self.advance(navigator, film, first)
            search = navigator.search()
            for tick in range(first + 1, first + 101):
                self.advance(navigator, film, tick)
            answers = navigator.matched(localizer.locate(frame, search.prior))
            assert answers[first].position_m == pytest.approx([first - 100, 0, 90], abs=3)
            assert answers[first + 100].position_m == pytest.approx([first, 0, 90], abs=4)
            assert answers[first + 100].velocity.m_s == pytest.approx([15, 0, 0], abs=1)
        # The second search was told where to look, but nothing that its fit could lean on.
        assert search.prior.radius_m < 60
        assert (search.prior.pitch_deg, search.prior.roll_deg) == (None, None)

    def test_a_very_slow_first_fix_is_still_carried(self, navigator, localizer, film):
        frame, _ = self.advance(navigator, film, 0)
        navigator.search()
        for tick in np.arange(1, 300) / 4:
            self.advance(navigator, film, tick)
        newest = navigator.matched(localizer.locate(frame, KNOWN))[299]
        assert newest.position_m == pytest.approx([-25.25, 0, 90], abs=4)

    @pytest.mark.parametrize("wrong", [0, 1])
    def test_a_confident_wrong_fix_is_outvoted(self, navigator, localizer, film, wrong):
        outcomes = []
        for tick in range(3):
            frame, _ = self.advance(navigator, film, tick)
            assert navigator.search()
            fix = localizer.locate(frame, KNOWN)
            if tick == wrong:
                fix = replace(fix, position_m=np.add(fix.position_m, (0, 80, 0)))
            outcomes.append(navigator.matched(fix)[tick])
        assert outcomes[1].reason is Reason.UNCONFIRMED
        assert outcomes[2].position_m == pytest.approx([-98, 0, 90], abs=3)
