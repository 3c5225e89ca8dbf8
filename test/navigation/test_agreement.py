from dataclasses import replace

import numpy as np
import pytest

from support import landscape, shoot
from uav_matcher import Agreement, Fix, Localizer, Prior, Reason, build_map
from uav_matcher.localize.likelihood import LEAST_LOG_ODDS, Candidate

KNOWN = Prior(agl_m=70, yaw_deg=0, pitch_deg=0, roll_deg=0)


def frames(ground, *easts_m):
    return [shoot(ground, (east_m, 0, 70), (0, 0, 0)) for east_m in easts_m]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """From the west: 100 m of its own, then the same 150 m twice."""
    own, twin = landscape(seed=3, size_m=(100, 110)), landscape(size_m=(150, 110))
    ground = replace(twin, image=np.hstack([own.image, twin.image, twin.image]))
    folder = tmp_path_factory.mktemp("twins")
    ground.write_geotiff(folder / "a.tif")
    build_map(folder / "a.tif", folder / "a.uavmap")
    return ground, Localizer(folder / "a.uavmap")


def test_an_overlapping_fix_decides_between_twins(twins):
    ground, localizer = twins
    before, inside = frames(ground, -95, -35)
    assert localizer.locate(inside, KNOWN).reason is Reason.AMBIGUOUS
    agreement = Agreement(localizer)
    agreement.locate(before, KNOWN)
    assert agreement.locate(inside, KNOWN).position_m == pytest.approx([-35, 0, 70], abs=3)


def test_twins_stay_ambiguous_after_a_jump_and_however_often_seen(twins):
    ground, localizer = twins
    agreement = Agreement(localizer)
    first, *later = (agreement.locate(f, KNOWN) for f in frames(ground, -170, 125, 130))
    assert isinstance(first, Fix)
    assert [outcome.reason for outcome in later] == [Reason.AMBIGUOUS] * 2


def test_faint_frames_add_up_only_over_fresh_ground(localizer, flown, monkeypatch):
    flight = frames(flown, -60, -30, 0, 30)
    # Each frame is left short of a match.
    monkeypatch.setattr(Candidate, "log_odds", property(lambda c: 0.6 * LEAST_LOG_ODDS))
    monkeypatch.setattr("uav_matcher.localize.contest._MOST_FAILURES", 1)

    hovering = Agreement(localizer)
    same = (shoot(flown, (-60 + sway_m, 0, 70), (0, 0, 0)) for sway_m in (0, 1, 0.5, 1.5))
    assert not any(isinstance(hovering.locate(frame, KNOWN), Fix) for frame in same)
    moving = Agreement(localizer)
    first, *_, last = (moving.locate(frame, KNOWN) for frame in flight)
    assert first.reason is Reason.NO_MATCH
    assert last.position_m == pytest.approx([30, 0, 70], abs=3)


def test_a_frame_that_decides_alone_is_not_changed(localizer, flown):
    agreement = Agreement(localizer)
    for frame in frames(flown, 0, 20, 150):
        backed, alone = agreement.locate(frame, KNOWN), localizer.locate(frame, KNOWN)
        np.testing.assert_array_equal(backed.covariance, alone.covariance)
