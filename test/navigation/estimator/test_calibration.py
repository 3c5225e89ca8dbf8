import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support import circling
from uav_matcher import Localizer, Settings, Tracker
from uav_matcher.aircraft.mounting import body_from_mount, levelled
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.reports.aircraft import aircraft_yaml


def weaving(time_s):
    angles = 0.15 * time_s + 0.5 * math.sin(0.8 * time_s), 0.1 * math.sin(1.3 * time_s)
    return Rotation.from_euler("ZYX", [*angles, 0.25 * math.cos(0.8 * time_s)]).as_matrix()


def fly(site_map, film, given, mount, mount_deg, offset_s, body=weaving, seconds=16):
    """The calibration, and the positions."""
    tracker = Tracker(Localizer(site_map, Settings(aircraft=given)), telemetry := Telemetry(given))
    fixes, rng = [], np.random.default_rng(0)
    for tick in range(50 * seconds):
        noise = Rotation.from_rotvec(rng.normal(0, 0.003, 3)).as_matrix()
        telemetry.body.add(time_s := tick / 50, noise @ body(time_s))
        if tick % 5 == 0 and tick > 25:
            carrier = body(time_s) if mount == "fixed" else levelled(body(time_s))
            angles = camera_angles(carrier @ body_from_mount(np.radians(mount_deg)))
            frame, stamp_s = film.frame(circling(time_s)[0], np.degrees(angles)), time_s - offset_s
            fixes.append(tracker.locate(frame, telemetry.prior(stamp_s), stamp_s))
            assert math.dist(fixes[-1].position_m, circling(time_s)[0]) < 3 * fixes[-1].sigma_m
    return tracker.calibration, fixes


@pytest.mark.parametrize(
    ("mount", "mount_deg", "offset_s"),
    [("fixed", (130, 25, 3), -0.3), ("fixed", (-60, 0, 0), 0.25), ("stabilised", (90, 20, 0), 0)],
)
def test_an_unknown_mount_is_found_and_makes_the_position_surer(
    site_map, film, tmp_path, mount, mount_deg, offset_s
):
    given = AircraftSettings(camera_forward_m=0.2)
    calibration, fixes = fly(site_map, film, given, mount, mount_deg, offset_s)
    (tmp_path / "a.yaml").write_text(aircraft_yaml(calibration, given))
    fitted = Settings.load(tmp_path / "a.yaml").aircraft
    assert (fitted.mount, fitted.camera_forward_m) == (mount, 0.2)
    angles_deg = fitted.mount_yaw_deg, fitted.mount_pitch_deg, fitted.mount_roll_deg
    assert angles_deg == pytest.approx(mount_deg, abs=1.5)
    assert fitted.time_offset_s == pytest.approx(offset_s, abs=0.03)
    assert fixes[-1].sigma_m ** 2 - 25 < (fixes[0].sigma_m ** 2 - 25) / 3


def test_wrong_settings_are_only_starting_points_and_are_reported(site_map, film):
    given = AircraftSettings(mount="stabilised", mount_pitch_deg=20)
    calibration, fixes = fly(site_map, film, given, "fixed", (0, 0, 0), 0.2)
    subjects = [text.split()[0] for text in calibration.contradictions()]
    assert subjects == ["aircraft.mount", "aircraft.mount_pitch_deg", "aircraft.time_offset_s"]
    assert next(fix for fix in fixes[::-1] if fix.status == "fix").warnings


def test_a_flight_with_no_manoeuvre_says_that_it_shows_nothing(site_map, film):
    given = AircraftSettings(time_offset_s=0.1)
    calibration, _ = fly(site_map, film, given, "fixed", (0, 0, 0), 0, lambda _: np.eye(3), 4)
    lines = aircraft_yaml(calibration, given).splitlines()[2:]
    assert all(line.endswith("# the flight could not show this") for line in lines)
    assert (lines[0].split()[1], lines[-1].split()[1]) == ("unknown", "0.1")
    assert calibration.facts()["fitted_mount"] == "not shown yet"
