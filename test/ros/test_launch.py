"""The package as colcon installs it, and its launch files."""

import shutil
import subprocess
from importlib.util import find_spec

import pytest

pytest.importorskip("rclpy")
from sensor_msgs.msg import Image, NavSatFix

from autopilots import ARDUPILOT, Autopilot
from peers import assert_at_origin, node_command, raw, running
from support import BIN, CAMERA, ROOT, run
from uav_matcher.flights.listing import read_listing
from uav_matcher.geometry.geodesy import distance_m


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A colcon workspace, built from a clean copy of the sources."""
    folder = tmp_path_factory.mktemp("workspace")
    built = shutil.ignore_patterns(".*", "*.egg-info", "*.so", "kernels.c", "__pycache__")
    shutil.copytree(ROOT, folder / "src/uav_matcher", symlinks=True, ignore=built)
    shutil.rmtree(folder / "src/uav_matcher/build", ignore_errors=True)
    subprocess.run([BIN / "colcon", "build"], cwd=folder, check=True)
    shutil.rmtree(folder / "src")
    return folder


def sourced(workspace, *command):
    script = 'cd "$0" && source install/setup.bash && exec "$@"'
    return "bash", "-c", script, workspace, *command


@pytest.mark.slow
def test_the_colcon_build_runs_with_the_shipped_parameters(peer, workspace, site_map, picture):
    script = "import uav_matcher.features.sessions as h; print(h.model_path('').resolve(True))"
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


needs_launch = pytest.mark.skipif(
    not find_spec("launch_ros"), reason="launch and launch_ros are not on PyPI"
)


def launched(workspace, name, *arguments):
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
    launch_file = f"install/uav_matcher/share/uav_matcher/launch/{name}.launch.py"
    return sourced(workspace, BIN / "python", "-c", script, launch_file, *arguments)


@needs_launch
@pytest.mark.slow
@pytest.mark.parametrize("config", ["matcher", "settings"])
def test_the_matcher_launch_file(peer, workspace, site_map, picture, config):
    topics = "image:=/down/image_raw", "camera_info:=/down/camera_info", "mavros:=/mavros"
    topics += (f"config:={ROOT}/config/{config}.yaml",)
    with Autopilot(ARDUPILOT) as autopilot:
        link = f"mavlink:={autopilot.endpoint}"
        with running(*launched(workspace, "matcher", f"map:={site_map}", link, *topics)):
            peer.calibrate(CAMERA, "/down/camera_info")
            images = peer.node.create_publisher(Image, "/down/image_raw", 1)
            assert_at_origin(peer.answer(images, raw(picture), 1))
            for topic in ("imu/data", "global_position/rel_alt", "global_position/raw/fix"):
                assert peer.node.count_subscribers(f"/mavros/{topic}") == 1
        assert autopilot.of("GPS_INPUT")


@needs_launch
@pytest.mark.slow
def test_the_replay_launch_file_ends_by_itself_and_opens_no_link(
    peer, workspace, site_map, tmp_path
):
    flight = "-o", tmp_path / "f", "--frames", 60, "--speed", 30, "--bag"
    run("simulate", site_map.with_name("map.tif"), *flight)
    with Autopilot(ARDUPILOT) as autopilot:
        link = f"mavlink: {{endpoint: '{autopilot.endpoint}', in_simulation: true}}"
        (tmp_path / "own.yaml").write_text(f"uav_matcher: {{ros__parameters: {{{link}}}}}")
        arguments = f"map:={site_map}", f"bag:={tmp_path}/f/bag", f"config:={tmp_path}/own.yaml"
        with running(*launched(workspace, "replay", *arguments, "rate:=3")) as process:
            peer.until(lambda: process.poll() is not None)
        assert not autopilot.heard
    truths = [entry.truth for entry in read_listing(tmp_path / "f/truth.csv")]
    for fix, truth in zip(peer.heard[NavSatFix], truths, strict=True):
        assert distance_m(fix.latitude, fix.longitude, *truth) < 5
