import math
import os
import pty
import signal
import socket
import time
import tty
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

import autopilots
from autopilots import ARDUPILOT, PX4, Autopilot, wait_for
from support import ORIGIN, circling
from uav_matcher import Fix, InputError, Prior, Settings
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.aircraft.vehicle import Vehicle
from uav_matcher.autopilot import positions
from uav_matcher.autopilot.feed import Feed
from uav_matcher.autopilot.link import Link
from uav_matcher.autopilot.listener import BootClock, Listener
from uav_matcher.config import AircraftSettings, MavlinkSettings
from uav_matcher.geometry.geodesy import distance_m, shifted
from uav_matcher.navigation.live.tracker import LiveTracker
from uav_matcher.records import Velocity

VELOCITY = Velocity(np.array([20.0, 0, 1]), np.eye(3) / 4)
VEHICLE = Vehicle(
    ORIGIN.lat, ORIGIN.lon, 90, {}, np.eye(3), np.diag([400.0, 9, 4, 1, 1, 1]), VELOCITY
)


@contextmanager
def linked(endpoint, telemetry=None, **settings):
    link = Link(
        MavlinkSettings(endpoint, **settings), telemetry or Telemetry(AircraftSettings()), time.time
    )
    try:
        yield link
    finally:
        link.stop()


@pytest.mark.slow
def test_every_autopilot_accepts_a_flight_while_matching_stalls_and_hears_of_its_end(
    site_map, film
):
    routes = [(ARDUPILOT, "auto"), (PX4, "auto"), (ARDUPILOT, "odometry"), (PX4, "odometry")]
    with ExitStack() as stack:
        peers = [stack.enter_context(Autopilot(make)) for make, _ in routes]
        links = [
            stack.enter_context(linked(peer.endpoint, message=message))
            for peer, (_, message) in zip(peers, routes, strict=True)
        ]
        fixed_s = []

        def answer(capture_s, outcome):
            if isinstance(outcome, Fix):
                fixed_s.append(time.time())
                for link in links:
                    vehicle = Vehicle.of(outcome, ORIGIN, AircraftSettings(mount="fixed"))
                    link.feed.offer(vehicle, capture_s, tracker.navigator.jumps)

        tracker = LiveTracker(
            site_map, Settings(), Telemetry(AircraftSettings()), answer, pytest.fail
        )
        stack.callback(tracker.stop)
        start_s = time.time()

        def fly(until):
            while not until():
                capture_s = time.time()
                assert capture_s < start_s + 90
                frame = film.frame(*circling(capture_s - start_s)[:2])
                # The camera's own delay, which the feed must make up for.
                time.sleep(0.05)
                tracker.offer(capture_s, frame, Prior(), capture_s)

        fly(lambda: fixed_s and time.time() > fixed_s[0] + 6)
        os.kill(tracker.matcher.pid, signal.SIGSTOP)
        fly(lambda: tracker.busy_s > 5)
        os.kill(tracker.matcher.pid, signal.SIGCONT)
        fly(lambda: time.time() > fixed_s[0] + 15)
        time.sleep(2.5)

    def truth(time_s):
        return circling(time_s - start_s)[::2]

    def flight(peer, kind):
        return [m for m in peer.of(kind) if fixed_s[0] + 1 < m.at_s < fixed_s[-1]]

    def afterwards(peer, kind):
        return [m for m in peer.of(kind) if m.at_s > fixed_s[-1] + 1]

    autopilots.assert_ardupilot_flies_on(flight(peers[0], "GPS_INPUT"), truth)
    autopilots.assert_steady(peers[0].of("GPS_INPUT"))
    assert {m.fix_type for m in afterwards(peers[0], "GPS_INPUT")} == {1}
    autopilots.assert_px4_flies_on(flight(peers[1], "GLOBAL_POSITION_SENSOR"), truth)
    assert peers[1].of("GLOBAL_POSITION_SENSOR")[0].at_s > fixed_s[0]
    assert {(m.flags, m.eph) for m in afterwards(peers[1], "GLOBAL_POSITION_SENSOR")} == {(1, 1e4)}
    assert peers[1].of("GLOBAL_POSITION_SENSOR")[-1].at_s < fixed_s[-1] + 2
    for peer in peers[2:]:
        autopilots.assert_flies_on_odometry(flight(peer, "ODOMETRY"), truth, peer.make)
        assert {(m.quality, math.isnan(m.x)) for m in afterwards(peer, "ODOMETRY")} == {(-1, True)}


def feed_of(vehicle, capture_s, **settings):
    feed = Feed(MavlinkSettings(**settings), Listener(Telemetry(AircraftSettings())))
    feed.offer(vehicle, capture_s, 0)
    return feed


def test_latency_is_made_up_for_and_a_poor_accuracy_is_told():
    message = feed_of(VEHICLE, 1.8e9).message(1.8e9 + 0.3)
    assert autopilots.east_north_m(message) == pytest.approx((6, 0), abs=0.02)
    assert (message.vn, message.ve, message.vd) == (0, 20, -1)
    assert message.horiz_accuracy > 20


@pytest.mark.parametrize("age_s", [0.8, 3600, -5])
def test_a_frame_from_another_time_is_no_fix(age_s):
    feed = feed_of(VEHICLE, 1.8e9 - age_s)
    assert feed.message(1.8e9).fix_type == 1
    assert "from the clock" in feed.problem(1.8e9)


def test_no_fix_without_a_velocity_or_on_a_clock_that_stands_still():
    assert feed_of(replace(VEHICLE, velocity=None), 1.8e9).message(1.8e9).fix_type == 1
    feed = feed_of(VEHICLE, 1.8e9)
    time.sleep(0.75)
    assert feed.message(1.8e9).fix_type == 1


def test_one_frame_without_a_velocity_is_no_gap_unless_the_track_has_jumped():
    feed = feed_of(VEHICLE, 1.8e9)
    for jumps, fix_type in ((0, 3), (1, 1)):
        feed.offer(replace(VEHICLE, velocity=None), 1.8e9 + 0.1, jumps)
        assert feed.message(1.8e9 + 0.1).fix_type == fix_type


def test_odometry_waits_for_the_origin_and_listening_sends_nothing():
    assert feed_of(VEHICLE, 1.8e9, message="odometry").message(1.8e9).quality == -1
    assert feed_of(VEHICLE, 1.8e9, message="none").message(1.8e9) is None


@pytest.mark.parametrize(
    ("datum", "msl_m", "ellipsoid_m"),
    [("unknown", math.nan, math.nan), ("msl", 490, math.nan), ("ellipsoid", math.nan, 490)],
)
def test_a_height_goes_out_only_in_its_own_datum(datum, msl_m, ellipsoid_m):
    vehicle = replace(VEHICLE, zero_altitudes_m={datum: 400})
    gps = positions.gps_input(vehicle, 1.8e9, MavlinkSettings())
    assert (gps.alt, gps.ignore_flags & 129) == ((490, 0) if datum == "msl" else (0, 129))
    sensor = positions.global_position_sensor(vehicle, True, 1.8e9, MavlinkSettings())
    assert (sensor.alt, sensor.alt_ellipsoid) == pytest.approx((msl_m, ellipsoid_m), nan_ok=True)


@pytest.mark.parametrize(
    ("now_s", "week", "week_ms"),
    [
        # Saturday 2027-01-02, at 23:59:41.9 and 23:59:42 UTC; then a clock that was never set.
        (1_798_934_381.9, 2451, 604_799_900),
        (1_798_934_382.0, 2452, 0),
        (259_182.0, 0, 0),
    ],
)
def test_gps_time(now_s, week, week_ms):
    message = positions.gps_input(VEHICLE, now_s, MavlinkSettings())
    assert (message.time_week, message.time_week_ms) == (week, week_ms)


def test_boot_time_follows_the_quickest_message_and_a_reboot():
    clock = BootClock()
    assert clock.time_s(50_000, 1000.02) == pytest.approx(1000.02)
    assert clock.time_s(50_100, 1000.40) == pytest.approx(1000.12)
    assert clock.time_s(300, 1005.0) == pytest.approx(1005.0)


def test_priors_come_from_our_autopilot_alone_and_through_noise():
    telemetry = Telemetry(AircraftSettings(mount="fixed"))
    with Autopilot(ARDUPILOT) as peer, linked(peer.endpoint, telemetry) as link:
        wait_for(lambda: {m.param1 for m in peer.of("COMMAND_LONG")} == {24, 30, 33})
        peer.write(b"\xfd\x05 no packet at all" + bytes(300))
        stranger = mavlink.MAVLink(peer, 2, 1)
        stranger.attitude_send(1000, 0.5, 0.5, 3, 0, 0, 0)
        stranger.global_position_int_send(1000, 1, 1, 0, 5_000, 0, 0, 0, 0)
        # Heading east, nose up 10°: the belly looks ahead.
        peer.coder.attitude_send(1000, 0, math.radians(10), math.pi / 2, 0, 0, 0)
        peer.coder.global_position_int_send(1000, 470000000, 80000000, 0, 80_000, 0, 0, 0, 0)
        peer.coder.timesync_send(0, 77)
        wait_for(lambda: peer.of("TIMESYNC"))
        assert peer.of("TIMESYNC")[0].ts1 == 77
        prior = telemetry.prior(peer.of("TIMESYNC")[0].tc1 / 1e9)
        expected = Prior(agl_m=80, yaw_deg=90, pitch_deg=10, roll_deg=0)
        assert vars(prior) == pytest.approx(vars(expected), abs=1e-4)
        assert (link.autopilot.position, link.problems()) == ((47, 8), [])


def test_only_a_good_gnss_fix_on_the_ground_marks_the_take_off():
    coder, listener = mavlink.MAVLink(None, 1, 1), Listener(Telemetry(AircraftSettings()))

    def standing_at(height_mm, fix_type, accuracy_mm, lat_e7):
        for message in (
            coder.global_position_int_encode(1000, 1, 1, 0, height_mm, 0, 0, 0, 0),
            coder.gps_raw_int_encode(
                0, fix_type, lat_e7, 80000000, 0, 90, 90, 0, 0, 12, 0, accuracy_mm
            ),
        ):
            listener.take(coder.decode(bytearray(message.pack(coder))), 0)
        return listener.standing_at

    assert standing_at(0, 3, 9000, 460000000) is None
    assert standing_at(0, 3, 1500, 470000000) == (47, 8)
    assert standing_at(0, 1, 0, 480000000) == (47, 8)
    assert standing_at(30_000, 3, 1500, 490000000) is None


@pytest.mark.parametrize(("flags", "yaw_deg"), [(0, 120), (32, 120), (48, 120), (16, 30), (64, 30)])
def test_a_gimbals_yaw_is_from_the_nose_or_from_north(flags, yaw_deg):
    telemetry = Telemetry(AircraftSettings(mount="gimbal"))
    # 30° to the right, and 70° below the horizon.
    (cy, cp), (sy, sp) = np.cos(np.radians([15, -35])), np.sin(np.radians([15, -35]))
    coder, listener = mavlink.MAVLink(None, 1, 1), Listener(telemetry)
    for message in (
        coder.attitude_encode(1000, 0.2, 0.1, math.pi / 2, 0, 0, 0),
        coder.gimbal_device_attitude_status_encode(
            0, 0, 1000, flags, [cy * cp, -sy * sp, cy * sp, sy * cp], 0, 0, 0, 0
        ),
        coder.distance_sensor_encode(1000, 50, 20000, 7000, 0, 0, 25, 0),
        coder.distance_sensor_encode(1010, 50, 20000, 300, 0, 1, 0, 0),
    ):
        listener.take(coder.decode(bytearray(message.pack(coder))), 5 + message.time_boot_ms / 1e3)
    prior = telemetry.prior(6.01)
    assert (prior.yaw_deg, prior.pitch_deg, prior.roll_deg) == pytest.approx(
        (yaw_deg, 20, 0), abs=0.01
    )
    assert prior.agl_m == pytest.approx(70 * math.cos(0.2) * math.cos(0.1), abs=0.01)


@pytest.mark.parametrize("make", [ARDUPILOT, PX4])
@pytest.mark.parametrize(("lat", "lon"), [(-29.4, -51.9), (0.01, 179.99), (68, 20)])
def test_odometry_puts_the_aircraft_where_it_is_by_the_firmwares_own_sphere(make, lat, lon):
    coder, listener = mavlink.MAVLink(None, 1, 1), Listener(Telemetry(AircraftSettings()))
    for message in (
        coder.heartbeat_encode(mavlink.MAV_TYPE_QUADROTOR, make, 0, 0, 0),
        coder.gps_global_origin_encode(round(1e7 * lat), round(1e7 * lon), 0),
    ):
        listener.take(coder.decode(bytearray(message.pack(coder))), 0)
    for east_m, north_m in np.random.default_rng(0).uniform(-20_000, 20_000, (20, 2)):
        place = shifted(lat, lon, east_m, north_m)
        sent = positions.odometry(replace(VEHICLE, lat=place[0], lon=place[1]), 0, listener, 0)
        assert distance_m(*autopilots.place_of(sent, make, (lat, lon)), *place) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("rate_hz", "asked"), [(1, {30, 285}), (50, set())])
def test_a_slow_stream_is_sped_up_and_a_fast_one_left_alone(rate_hz, asked):
    with Autopilot(ARDUPILOT) as peer, linked(peer.endpoint):
        wait_for(lambda: peer.of("COMMAND_LONG"))
        start_s = time.time()
        while (now_s := time.time()) < start_s + 2.6:
            boot_ms = round(1000 * (now_s - start_s))
            peer.coder.attitude_send(boot_ms, 0, 0, 0, 0, 0, 0)
            peer.coder.gimbal_device_attitude_status_send(
                0, 0, boot_ms, 0, [1, 0, 0, 0], 0, 0, 0, 0
            )
            time.sleep(0.9 / rate_hz)
    late = {m.param1: m.param2 for m in peer.of("COMMAND_LONG") if m.at_s > start_s + 0.5}
    assert late == {24: 500_000, 33: 250_000} | dict.fromkeys(asked, 50_000)


def test_the_documented_parameters_are_those_that_flew_on_the_firmware():
    flown = {"VISO_TYPE": 1, "VISO_VEL_M_NSE": 0.5, "GPS_AUTO_SWITCH": 4, "EK3_CHECK_SCALE": 200}
    assert {name: autopilots.documented(name) for name in flown} == flown
    # ArduPilot takes 0 for 200 ms.
    assert all(0 < autopilots.documented(f"GPS{n}_DELAY_MS") < 50 for n in (1, 2))


def test_another_vehicle_is_named():
    with Autopilot(PX4, system=7) as peer, linked(peer.endpoint) as link:
        wait_for(lambda: "only from system 7" in link.problems()[0])
        assert link.autopilot.make is None


def test_tcp_reconnects():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        with linked(f"tcp:127.0.0.1:{server.getsockname()[1]}") as link:
            wait_for(lambda: "is down" in link.problems()[0])
            server.listen()
            for _ in range(2):
                with Autopilot(ARDUPILOT, server.accept()[0]) as peer:
                    wait_for(lambda peer=peer: peer.of("GPS_INPUT") and not link.problems())


def test_a_serial_port_is_unplugged_and_plugged_in_again(tmp_path):
    # As in /dev/serial/by-path.
    device = tmp_path / "pci-0000:00:14.0-usb-0:2:1.0"
    with linked(f"{device},921600") as link:
        for _ in range(2):
            wait_for(lambda: "is down" in "".join(link.problems()))
            ours, theirs = pty.openpty()
            tty.setraw(theirs)
            device.symlink_to(os.ttyname(theirs))
            with Autopilot(ARDUPILOT, os.fdopen(ours, "r+b", 0)) as peer:
                wait_for(lambda peer=peer: peer.of("GPS_INPUT") and not link.problems())
            os.close(theirs)
            device.unlink()


@pytest.mark.parametrize("endpoint", ["/bin/true", "flight.tlog", "udpin:14540", "tcp:host:99999"])
def test_only_a_link_is_an_endpoint(endpoint):
    with pytest.raises(InputError, match="udpin:HOST:PORT"):
        MavlinkSettings(endpoint)
