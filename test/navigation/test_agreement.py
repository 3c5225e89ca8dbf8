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
    flight = frames(flown, -60, 0, 60)
    # Each frame is left just short of a match.
    monkeypatch.setattr(Candidate, "log_odds", property(lambda c: 0.8 * LEAST_LOG_ODDS + c.support))
    monkeypatch.setattr("uav_matcher.localize.contest._MOST_ALIGNED", 1)

    hovering = Agreement(localizer)
    assert not any(isinstance(hovering.locate(flight[0], KNOWN), Fix) for _ in range(3))
    moving = Agreement(localizer)
    first, _, last = (moving.locate(frame, KNOWN) for frame in flight)
    assert first.reason is Reason.NO_MATCH
    assert last.position_m == pytest.approx([60, 0, 70], abs=3)
