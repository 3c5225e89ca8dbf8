"""Things break in flight: the node stays up, says nothing wrong, names the cause and recovers."""

import math
import os
import signal
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, Imu, NavSatFix
from std_msgs.msg import String

import autopilots
from autopilots import ARDUPILOT, Autopilot
from peers import node_command, raw, running
from support import ORIGIN, circling
from uav_matcher.geometry.geodesy import distance_m


class Flight:
    """A camera that circles in real time. `change` spoils its messages, or drops them."""

    def __init__(self, peer, film):
        self.peer, self.film, self.start_s = peer, film, time.time()
        self.images = peer.node.create_publisher(Image, "image", 1)
        self.change, self.truths = lambda message: message, {}
        peer.calibrate(film.camera)

    def shoot(self):
        now_s = time.time()
        position_m, angles_deg, _ = circling(now_s - self.start_s)
        message = raw(self.film.frame(position_m, angles_deg).image)
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(int(1e9 * now_s), 10**9)
        message.header.frame_id = f"camera_{len(self.truths)}"
        self.truths[message.header.frame_id] = ORIGIN.to_lat_lon(*position_m[:2])
        if message := self.change(message):
            self.images.publish(message)

    def names(self, cause, change=None):
        self.change = change or self.change
        return self.peer.await_status(cause, self.shoot)

    def recovers(self):
        self.change = lambda message: message
        reports = self.peer.heard[DiagnosticArray]
        reports.clear()
        self.peer.until(
            lambda: reports and reports[-1].status[0].level == DiagnosticStatus.OK, self.shoot
        )
        self.reaches("tracking")

    def reaches(self, state):
        self.peer.until(lambda: self.peer.heard[String][-1:] == [String(data=state)], self.shoot)

    def assert_nothing_wrong(self):
        fixes = [fix for fix in self.peer.heard[NavSatFix] if fix.status.status >= 0]
        errors_m = [
            distance_m(f.latitude, f.longitude, *self.truths[f.header.frame_id]) for f in fixes
        ]
        assert max(errors_m) < 10


def spoiled(**fields):
    def change(message):
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    return change


def frozen(*fields):
    """Those fields stay as they are in the first message."""
    first = {}
    return lambda m: spoiled(**{name: first.setdefault(name, getattr(m, name)) for name in fields})(
        m
    )


def shifted(seconds):
    def change(message):
        message.header.stamp.sec += seconds
        return message

    return change


def unstamped(message):
    message.header.stamp.sec = message.header.stamp.nanosec = 0
    return message


@pytest.mark.slow
def test_the_camera_and_the_clock_fail_and_the_autopilot_is_told(peer, site_map, film):
    with Autopilot(ARDUPILOT) as autopilot:
        flight = Flight(peer, film)

        def told(fix_type):
            since_s = time.time()
            peer.until(lambda: autopilot.of("GPS_INPUT")[-1].at_s > since_s + 1, flight.shoot)
            return autopilot.of("GPS_INPUT")[-1].fix_type == fix_type

        link = f"mavlink.endpoint:={autopilot.endpoint}"
        with running(*node_command(site_map, "-p", link, "-p", "tracker.max_speed_m_s:=40")):
            flight.recovers()
            assert told(3)
            cloud = np.random.default_rng(0).normal(200, 1, (64, 360, 640)).astype(np.uint8)
            for cause, change in (
                ("frozen", frozen("data")),
                ("frozen", frozen("data", "header")),
                ("no images on /image: the camera is silent", lambda message: None),
                ("unreadable_frame", spoiled(height=2**31, step=2**31)),
                (
                    "no_match",
                    lambda m: spoiled(data=raw(cloud[len(flight.truths) % 64]).data)(m),
                ),
                ("the clock jumped by -3", shifted(-3600)),
            ):
                flight.change = change
                assert told(1), cause
                flight.names(cause)
                if "clock" in cause:
                    flight.names("from the clock")
                else:
                    flight.reaches("lost")
                flight.recovers()
            assert told(3)
    flight.assert_nothing_wrong()
    autopilots.assert_steady(autopilot.of("GPS_INPUT"))
    for message in autopilot.of("GPS_INPUT"):
        truth_m = circling(message.time_usec / 1e6 - flight.start_s)[0][:2]
        assert message.fix_type < 3 or math.dist(autopilots.east_north_m(message), truth_m) < 10
    assert peer.heard[String][0].data == "searching"


def matcher_of(process):
    """The process id of the node's child."""
    children = (path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
    (child,) = " ".join(children).split()
    return int(child)


@pytest.mark.slow
def test_the_matcher_and_the_sensors_fail(peer, site_map, film):
    flight = Flight(peer, film)
    attitudes = peer.node.create_publisher(Imu, "imu", qos_profile_sensor_data)

    def with_imu(w):
        def change(message):
            imu = Imu(header=message.header)
            imu.orientation.w = w
            attitudes.publish(imu)
            return message

        return change

    with running(*node_command(site_map)) as process:
        flight.recovers()
        os.kill(matcher_of(process), signal.SIGSTOP)
        assert flight.names("matching has stalled").level == DiagnosticStatus.ERROR
        assert peer.heard[String][-1].data in ("coasting", "lost")
        # The watchdog takes two minutes, and has a test of its own.
        os.kill(matcher_of(process), signal.SIGKILL)
        flight.names("the matcher died")
        flight.recovers()

        def halved(message):
            image = np.reshape(message.data, (360, 640))
            half = raw(cv2.resize(image, (320, 180), interpolation=cv2.INTER_AREA))
            return spoiled(header=message.header)(half)

        flight.names("fix: tracking", halved)
        flight.names("no stamps", unstamped)
        flight.recovers()
        flight.names("no valid orientation", with_imu(math.nan))
        # A heading that is wrong, and then none.
        status = flight.names("fix: tracking", with_imu(1.0))
        assert "fitted_mount" in {pair.key for pair in status.values}
        flight.names("stale attitude", lambda message: message)
        # Ctrl-C comes in the middle of a match.
        os.kill(matcher := matcher_of(process), signal.SIGSTOP)
        until_s = time.time() + 1.5
        peer.until(lambda: time.time() > until_s, flight.shoot)
    flight.assert_nothing_wrong()
    assert not Path(f"/proc/{matcher}").exists()


def test_a_qos_mismatch_and_a_wrong_topic_are_named(peer, site_map):
    with running(*node_command(site_map, "-p", "image_reliability:=reliable")):
        peer.node.create_publisher(Image, "/camera/image_raw", 1)
        peer.await_status("nobody publishes them; /camera/image_raw has some")
        peer.node.create_publisher(Image, "image", qos_profile_sensor_data)
        peer.await_status("a QoS mismatch")


def test_a_start_off_the_map_is_named(peer, site_map, film):
    flight, starts = Flight(peer, film), peer.node.create_publisher(NavSatFix, "start", 1)
    start = NavSatFix(latitude=10.0, longitude=10.0)
    blank = spoiled(data=raw(np.zeros((360, 640), np.uint8)).data)
    with running(*node_command(site_map)):
        flight.names("off_map", lambda message: starts.publish(start) or blank(message))
        flight.recovers()
    flight.assert_nothing_wrong()


@pytest.mark.parametrize("arguments", [("-p", "use_sim_time:=true"), ("--", "--no-mavlink")])
def test_a_replay_never_reaches_the_autopilot(peer, site_map, arguments):
    with Autopilot(ARDUPILOT) as autopilot:
        link = f"mavlink.endpoint:={autopilot.endpoint}"
        with running(*node_command(site_map, "-p", link, *arguments)):
            # Simulated time never starts here, and the reports come all the same.
            status = peer.await_status("no images")
        assert {pair.key: pair.value for pair in status.values}["mavlink"] == "closed"
        assert not autopilot.heard
