"""The node in its own process, over real DDS."""

import array
import math
import os
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from importlib.util import find_spec

import cv2
import pytest

rclpy = pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix, NavSatStatus

from support import BIN, CAMERA, FLIGHTS, ORIGIN, ROOT, needs_flights, shoot
from uav_matcher import Camera
from uav_matcher.flights.listing import read_listing
from uav_matcher.geodesy import distance_m


class Peer:
    """The rest of the aircraft: a camera, and a listener to all that the node says."""

    def __init__(self):
        self.node, self.heard = rclpy.create_node("peer"), defaultdict(list)
        self.listen(NavSatFix, "/uav_matcher/fix")
        self.listen(Odometry, "/uav_matcher/odometry")
        self.listen(DiagnosticArray, "/diagnostics")

    def listen(self, kind, topic):
        self.node.create_subscription(kind, topic, self.heard[kind].append, 100)

    def until(self, condition, repeat=lambda: None):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.heard[DiagnosticArray][-1:]
            repeat()
            pause = time.monotonic() + 0.1
            while time.monotonic() < pause:
                rclpy.spin_once(self.node, timeout_sec=0.02)

    def await_status(self, text, repeat=lambda: None):
        reports = self.heard[DiagnosticArray]
        reports.clear()
        self.until(lambda: reports and text in reports[-1].status[0].message, repeat)
        return reports[-1].status[0]

    def calibrate(self, camera, topic="camera_info"):
        """Sent once, and latched."""
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        matrix = [camera.fx_px, 0.0, camera.cx_px, 0.0, camera.fy_px, camera.cy_px, 0.0, 0.0, 1.0]
        info = CameraInfo(width=camera.width_px, height=camera.height_px, k=matrix)
        self.node.create_publisher(CameraInfo, topic, latched).publish(info)

    def answer(self, publisher, message, second):
        """Send the image until the NavSatFix with its stamp comes back."""
        message.header.stamp.sec, message.header.stamp.nanosec = second, 250
        message.header.frame_id = "down_optical"

        def replies():
            return [fix for fix in self.heard[NavSatFix] if fix.header == message.header]

        self.until(replies, lambda: publisher.publish(message))
        return replies()[0]


@pytest.fixture
def peer():
    rclpy.init()
    peer = Peer()
    yield peer
    peer.node.destroy_node()
    rclpy.shutdown()


@contextmanager
def running(*command):
    """Ends with a terminal's Ctrl-C, which must be clean."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield
            os.killpg(process.pid, signal.SIGINT)
            output = process.communicate(timeout=30)[0]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output
    assert "Traceback" not in output


def node_command(map_path, *arguments):
    return BIN / "matcher_node", "--ros-args", "-p", f"map:={map_path}", *arguments


def raw(image):
    height, width = image.shape
    data = array.array("B", image.tobytes())
    return Image(height=height, width=width, encoding="mono8", step=width, data=data)


def assert_at_origin(fix):
    assert fix.status.status == NavSatStatus.STATUS_FIX
    assert distance_m(fix.latitude, fix.longitude, ORIGIN.lat, ORIGIN.lon) < 4


@pytest.fixture(scope="module")
def picture(flown):
    return shoot(flown, (0, 0, 90), (90, 0, 0)).image


def test_the_node_names_what_it_lacks_fixes_and_outlives_bad_frames(peer, site_map, picture):
    with running(*node_command(site_map, "-p", "localize.max_sigma_m:=12")):
        assert peer.await_status("no images on /image").level == DiagnosticStatus.ERROR
        images = peer.node.create_publisher(Image, "image", 1)
        peer.await_status("no CameraInfo", lambda: images.publish(raw(picture)))
        assert not peer.heard[NavSatFix]

        peer.calibrate(CAMERA)
        fix = peer.answer(images, raw(picture), 1)
        assert_at_origin(fix)
        assert math.isnan(fix.altitude)
        assert 25 < fix.position_covariance[0] < 100
        peer.until(lambda: peer.heard[Odometry][-1:] and peer.heard[Odometry][-1].header.stamp.sec)
        odometry = peer.heard[Odometry][-1]
        assert odometry.header.stamp == fix.header.stamp
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("map", "down_optical")
        assert odometry.pose.pose.position.z == pytest.approx(90, abs=3)

        truncated = raw(picture)
        truncated.data = truncated.data[:100]
        for second, message in enumerate([truncated, raw(picture[:99]), raw(0 * picture)], 2):
            refusal = peer.answer(images, message, second)
            assert refusal.status.status == NavSatStatus.STATUS_NO_FIX
            assert math.isnan(refusal.latitude)
        assert all(message.header.stamp.sec < 2 for message in peer.heard[Odometry])

        peer.listen(Image, "/uav_matcher/debug_image")
        assert_at_origin(peer.answer(images, raw(picture), 9))
        status = peer.await_status("fix", lambda: images.publish(raw(picture)))
        assert {pair.key: pair.value for pair in status.values}["provider"] == "cpu"
        peer.until(lambda: peer.heard[Image], lambda: images.publish(raw(picture)))
        assert (peer.heard[Image][0].encoding, peer.heard[Image][0].width) == ("bgr8", 640)


@pytest.mark.parametrize("topic", ["/cam", "/cam/compressed"])
def test_compressed_best_effort_images_under_a_remapping(peer, site_map, picture, topic):
    with running(*node_command(site_map, "-r", "image:=/cam")):
        peer.calibrate(CAMERA)
        images = peer.node.create_publisher(CompressedImage, topic, qos_profile_sensor_data)
        message = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", picture)[1].tobytes())
        assert_at_origin(peer.answer(images, message, 1))


def test_a_burst_is_skipped_to_its_newest_frame(peer, site_map, picture):
    with running(*node_command(site_map)):
        peer.calibrate(CAMERA)
        images, message = peer.node.create_publisher(Image, "image", 50), raw(picture)
        peer.answer(images, message, 1)
        for message.header.stamp.sec in range(2, 42):
            images.publish(message)
        peer.until(lambda: peer.heard[NavSatFix][-1].header.stamp.sec == 41)
        assert sum(fix.header.stamp.sec > 1 for fix in peer.heard[NavSatFix]) < 20


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("map:=absent.uavmap", "absent.uavmap: no such file"),
        ("map:=''", "set `map`"),
        ("localize.max_keypoint:=500", "unknown parameter localize.max_keypoint"),
        ("localize.max_keypoints:=3", "localize.max_keypoints: 3 is less than"),
    ],
)
def test_a_bad_parameter_is_one_line(site_map, parameter, cause):
    command = node_command(site_map, "-p", parameter)
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


@needs_flights
def test_a_real_flight_gets_right_fixes_and_no_wrong_one(peer, real_map):
    folder = FLIGHTS / "arroio_1/sequence"
    entries = read_listing(folder / "cold.csv")
    with running(*node_command(real_map("arroio_1"))):
        peer.calibrate(Camera.load(folder / "camera.yaml"))
        images = peer.node.create_publisher(Image, "image", 1)
        for index in range(0, len(entries), 12):
            peer.answer(images, raw(cv2.imread(str(entries[index].path), 0)), index)
    errors_m = {
        fix.header.stamp.sec: distance_m(
            fix.latitude, fix.longitude, *entries[fix.header.stamp.sec].truth
        )
        for fix in peer.heard[NavSatFix]
        if fix.status.status == NavSatStatus.STATUS_FIX
    }
    assert len(errors_m) >= 20
    assert max(errors_m.values()) < 25


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A colcon workspace, built from a clean copy of the sources."""
    folder = tmp_path_factory.mktemp("workspace")
    built = shutil.ignore_patterns(".*", "build", "*.egg-info", "*.so", "kernels.c", "__pycache__")
    shutil.copytree(ROOT, folder / "src/uav_matcher", symlinks=True, ignore=built)
    subprocess.run([BIN / "colcon", "build"], cwd=folder, check=True)
    shutil.rmtree(folder / "src")
    return folder


def sourced(workspace, *command):
    script = 'cd "$0" && source install/setup.bash && exec "$@"'
    return "bash", "-c", script, workspace, *command


def test_the_colcon_build_runs_with_the_shipped_parameters(peer, workspace, site_map, picture):
    script = "import uav_matcher.features.hardnet as h; print(h.model_path('').resolve(True))"
    model = subprocess.check_output(sourced(workspace, BIN / "python", "-c", script), text=True)
    assert model.startswith(str(workspace / "install"))

    _, *arguments = node_command(site_map, "--params-file")
    config = "install/uav_matcher/share/uav_matcher/config/matcher.yaml"
    executable = "install/uav_matcher/lib/uav_matcher/matcher_node"
    with running(*sourced(workspace, executable, *arguments, config)):
        peer.calibrate(CAMERA)
        assert_at_origin(
            peer.answer(peer.node.create_publisher(Image, "image", 1), raw(picture), 1)
        )


@pytest.mark.skipif(not find_spec("launch_ros"), reason="launch and launch_ros are not on PyPI")
def test_the_launch_file(peer, workspace, site_map, picture):
    script = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
service = LaunchService()
arguments = [argument.split(":=") for argument in sys.argv[2:]]
include = IncludeLaunchDescription(sys.argv[1], launch_arguments=arguments)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""
    launch_file = "install/uav_matcher/share/uav_matcher/launch/matcher.launch.py"
    arguments = (f"map:={site_map}", "image:=/down/image_raw", "camera_info:=/down/camera_info")
    with running(*sourced(workspace, BIN / "python", "-c", script, launch_file, *arguments)):
        peer.calibrate(CAMERA, "/down/camera_info")
        images = peer.node.create_publisher(Image, "/down/image_raw", 1)
        assert_at_origin(peer.answer(images, raw(picture), 1))
