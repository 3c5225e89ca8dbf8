"""The node in its own process, over real DDS."""

import itertools
import math
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import cv2
import pytest
import yaml

pytest.importorskip("rclpy")
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, NavSatFix, NavSatStatus

from peers import assert_at_origin, node_command, raw, running
from support import CAMERA, ORIGIN
from uav_matcher.config import AircraftSettings, NodeSettings, Settings

TESTS = Path(__file__).parents[1]


def test_the_node_names_what_it_lacks_fixes_and_outlives_bad_frames(peer, site_map, picture, film):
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

        def shoot_again(second):
            frame = film.frame((0, 0, 90), (90, 0, 0))
            assert_at_origin(peer.answer(images, raw(frame.image), second))

        # At the pace they are sent, or every fix would be old when it comes.
        seconds = itertools.count(9, 0.1)
        peer.until(lambda: peer.heard[Image], lambda: shoot_again(next(seconds)))
        status = peer.await_status("fix", lambda: shoot_again(next(seconds)))
        assert {pair.key: pair.value for pair in status.values}["provider"] == "cpu"
        assert (peer.heard[Image][0].encoding, peer.heard[Image][0].width) == ("bgr8", 640)


@pytest.mark.parametrize("form", ["settings", "parameters"])
def test_either_form_of_settings_sets_the_outputs_time_and_frame(
    peer, site_map, picture, tmp_path, form
):
    aircraft = AircraftSettings(mount="fixed", camera_forward_m=20.0, time_offset_s=-0.25)
    # All of them, as in effective_settings.yaml.
    tree = asdict(Settings(aircraft=aircraft, node=NodeSettings("world", "body")))
    tree = tree if form == "settings" else {"/**": {"ros__parameters": tree}}
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(tree))
    assert Settings.load(path).aircraft == aircraft

    message = raw(picture)
    message.header.frame_id, message.header.stamp.sec = "down_optical", 1_800_000_000
    # In the order of the launch files: the map comes last.
    with running(*node_command("other.uavmap", "--params-file", path, "-p", f"map:={site_map}")):
        peer.calibrate(CAMERA)
        images = peer.node.create_publisher(Image, "image", 1)
        heard = peer.heard
        peer.until(lambda: heard[Odometry] and heard[NavSatFix], lambda: images.publish(message))
    fix, odometry = heard[NavSatFix][0], heard[Odometry][0]
    assert fix.header.stamp == odometry.header.stamp == Time(sec=1_799_999_999, nanosec=750_000_000)
    frames = fix.header.frame_id, odometry.header.frame_id, odometry.child_frame_id
    assert frames == ("body", "world", "down_optical")
    assert ORIGIN.to_east_north(fix.latitude, fix.longitude) == pytest.approx((-20, 0), abs=4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("localize: {max_sigma: 3}", "did you mean"), ("/**: {ros__parameters: {a: [}}", "a.yaml")],
)
def test_a_bad_settings_file_is_one_line(site_map, tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    command = node_command(site_map, "--params-file", tmp_path / "a.yaml")
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert cause in result.stderr.splitlines()[-1]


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


@pytest.fixture
def node_for_1080p(site_map, picture, tmp_path):
    """A node with a calibration file, and a colour picture for it."""
    CAMERA.save(tmp_path / "camera.yaml")
    with running(*node_command(site_map, "-p", f"camera:={tmp_path / 'camera.yaml'}")):
        yield cv2.cvtColor(cv2.resize(picture, (1920, 1080)), cv2.COLOR_GRAY2BGR)


def test_1080p_colour_from_a_reliable_camera(peer, node_for_1080p):
    images = peer.node.create_publisher(Image, "image", 1)
    assert_at_origin(peer.answer(images, raw(node_for_1080p), 1))


def test_1080p_colour_from_a_best_effort_camera_with_the_shipped_profile(
    peer, node_for_1080p, tmp_path
):
    def positions():
        return [fix for fix in peer.heard[NavSatFix] if fix.status.status >= 0]

    # Without the profile, Fast DDS may lose every frame. A process reads it only at its start.
    cv2.imwrite(str(tmp_path / "a.png"), node_for_1080p)
    profile = f"FASTRTPS_DEFAULT_PROFILES_FILE={TESTS.parent / 'config/fastdds_large_frames.xml'}"
    with running(
        "env", profile, sys.executable, TESTS / "best_effort_camera.py", tmp_path / "a.png"
    ):
        peer.until(positions)
    assert_at_origin(positions()[0])
