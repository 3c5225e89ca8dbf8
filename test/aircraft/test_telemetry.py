import math
from dataclasses import replace
from types import SimpleNamespace as Message

import numpy as np
import pytest

from uav_matcher import Fix, Method, Prior
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.aircraft.vehicle import Vehicle
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.geometry.rotations import from_quaternion, map_from_camera, to_quaternion
from uav_matcher.records import Velocity


def header(time_s):
    return Message(stamp=Message(sec=int(time_s), nanosec=round(time_s % 1 * 1e9)))


def quaternion(yaw_deg=0, pitch_deg=0, roll_deg=0):
    """As REP 103 has it: yaw from east to north, pitch nose down, roll left side up."""
    halves = np.radians([yaw_deg, pitch_deg, roll_deg]) / 2
    (cy, cp, cr), (sy, sp, sr) = np.cos(halves), np.sin(halves)
    return Message(
        x=sr * cp * cy - cr * sp * sy,
        y=cr * sp * cy + sr * cp * sy,
        z=cr * cp * sy - sr * sp * cy,
        w=cr * cp * cy + sr * sp * sy,
    )


def imu(time_s, *angles_deg, force=(0, 0, 0)):
    return Message(
        header=header(time_s),
        orientation=quaternion(*angles_deg),
        orientation_covariance=[0],
        linear_acceleration=Message(**dict(zip("xyz", force, strict=True))),
    )


def angles(prior):
    return prior.yaw_deg, prior.pitch_deg, prior.roll_deg


@pytest.mark.parametrize(
    ("settings", "body_deg", "camera_deg"),
    [
        ({"mount": "fixed"}, (90, 0, 0), (0, 0, 0)),
        ({"mount": "fixed"}, (0, 0, 0), (90, 0, 0)),
        # Nose down, the belly looks back. Left side up, it looks left.
        ({"mount": "fixed"}, (0, 10, 0), (90, -10, 0)),
        ({"mount": "fixed"}, (0, 0, 10), (90, 0, -10)),
        ({"mount": "fixed", "mount_pitch_deg": 30}, (0, 10, 0), (90, 20, 0)),
        ({"mount": "fixed", "mount_yaw_deg": 90}, (90, 10, 0), (90, 0, 10)),
        ({"mount": "stabilised", "mount_pitch_deg": 20}, (45, 15, 25), (45, 20, 0)),
        ({}, (45, 15, 25), (45, None, None)),
    ],
)
def test_the_cameras_attitude_follows_the_mount(settings, body_deg, camera_deg):
    telemetry = Telemetry(AircraftSettings(**settings))
    telemetry.take("imu", imu(5, *body_deg), 5)
    assert angles(telemetry.prior(5)) == pytest.approx(camera_deg, abs=1e-6)


def test_the_accelerometer_is_integrated_in_the_world_without_gravity():
    telemetry = Telemetry(AircraftSettings())
    telemetry.take("imu", imu(0), 0)
    assert not telemetry.inertial
    for time_s in np.linspace(1, 3, 101):
        telemetry.take("imu", imu(time_s, 90, force=(1, 0, 9.80665)), time_s)
    assert telemetry.inertial.at(3, 0.1) == pytest.approx(np.array([[0, 2, 0], [0, 2, 0]]))


def test_a_gimbal_speaks_for_itself():
    telemetry = Telemetry(AircraftSettings(mount="gimbal"))
    telemetry.take("imu", imu(5, 10, 20, 30), 5)
    assert "stale gimbal attitude" in telemetry.problems(5)[0]
    telemetry.take("gimbal", Message(header=header(5), quaternion=quaternion(0, 70, 0)), 5)
    assert angles(telemetry.prior(5)) == pytest.approx((90, 20, 0), abs=1e-6)


def test_readings_are_matched_to_the_capture_and_go_stale():
    telemetry = Telemetry(AircraftSettings(mount="fixed"))
    for time_s, yaw_deg in ((5, 170), (5.1, -170), (5.2, 0)):
        telemetry.take("imu", imu(time_s, yaw_deg), time_s)
    assert telemetry.prior(5.05).yaw_deg == pytest.approx(-90)
    assert angles(telemetry.prior(5.7)) == pytest.approx((90, None, None))
    assert not telemetry.problems(5.7)
    assert telemetry.prior(7) == Prior()
    assert "stale attitude" in telemetry.problems(7)[0]
    # The clock goes back, as when a bag loops.
    telemetry.take("imu", imu(1, 90), 1)
    assert (telemetry.prior(1).yaw_deg, telemetry.prior(5.1).yaw_deg) == pytest.approx((0, None))


@pytest.mark.parametrize(
    "fault",
    [
        {"orientation": Message(x=0, y=0, z=0, w=0)},
        {"orientation": Message(x=math.nan, y=0, z=0, w=1)},
        {"orientation_covariance": [-1]},
    ],
)
def test_an_imu_with_no_orientation_is_named_and_not_used(fault):
    telemetry = Telemetry(AircraftSettings(mount="fixed"))
    telemetry.take("imu", Message(**vars(imu(5)) | fault), 5)
    assert telemetry.prior(5) == Prior()
    assert "no valid orientation" in telemetry.problems(5)[0]


def test_a_range_wins_over_the_altitude_while_it_is_in_range():
    telemetry = Telemetry(AircraftSettings())
    for time_s, range_m, altitude_m in ((5, 80, 60), (10, math.inf, 60), (15, 0, -3)):
        telemetry.take("imu", imu(time_s, 0, 0, 30), time_s)
        reading = Message(header=header(time_s), min_range=0.5, max_range=100, range=range_m)
        telemetry.take("range", reading, time_s)
        telemetry.take("relative_altitude", Message(data=altitude_m), time_s)
    heights_m = [telemetry.prior(time_s).agl_m for time_s in (5, 10, 15)]
    assert heights_m == pytest.approx([80 * math.cos(math.radians(30)), 60, None])


def test_quaternions_round_trip():
    for angles_rad in [np.zeros(3), *np.random.default_rng(0).uniform(-3, 3, (20, 3))]:
        rotation = map_from_camera(*angles_rad)
        np.testing.assert_allclose(from_quaternion(*to_quaternion(rotation)), rotation, atol=1e-9)


ORIGIN = LocalFrame(60.0, 10.0)


def fix_at(east_m, yaw_deg):
    position_m, rotation = np.array([east_m, 0, 90]), map_from_camera(math.radians(yaw_deg), 0, 0)
    lat, lon = ORIGIN.to_lat_lon(east_m, 0.0)
    fix = Fix(lat, lon, 90, 0, 0, 0, position_m, rotation, np.eye(6), np.empty((0, 2)), Method.FLOW)
    return replace(fix, velocity=Velocity(np.array([0, 20.0, 0]), np.eye(3) / 4))


def test_the_aircraft_is_behind_its_lever_arm_and_its_height_names_its_datum():
    arm = {"camera_forward_m": 2, "camera_left_m": 1, "camera_up_m": -0.5}
    settings = AircraftSettings(**arm, height_datum="msl", ground_altitude_m=400)
    vehicle = Vehicle.of(fix_at(0.0, 90), ORIGIN, settings)
    assert ORIGIN.to_east_north(vehicle.lat, vehicle.lon) == pytest.approx((-2, -1), abs=1e-3)
    assert vehicle.altitude_m("msl") == pytest.approx(490.5)
    assert math.isnan(vehicle.altitude_m("ellipsoid"))
    assert math.isnan(Vehicle.of(fix_at(0.0, 0), ORIGIN, AircraftSettings()).altitude_m("msl"))


def test_it_is_brought_forward_along_true_axes_and_less_surely():
    # 80 km from the origin, the map's north is 1.2° east of true north.
    vehicle = Vehicle.of(fix_at(80e3, 0), ORIGIN, AircraftSettings())
    assert vehicle.velocity.m_s[0] == pytest.approx(0.43, abs=0.02)
    later = vehicle.after(0.5)
    assert ORIGIN.to_east_north(later.lat, later.lon) == pytest.approx((80e3, 10), abs=0.01)
    assert later.horizontal_sigma_m > vehicle.horizontal_sigma_m
