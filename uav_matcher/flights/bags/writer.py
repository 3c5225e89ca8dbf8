"""A listing as the ROS 2 bag that its aircraft would have recorded."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from uav_matcher.aircraft.mounting import body_from_camera
from uav_matcher.camera import Camera
from uav_matcher.config import AircraftSettings
from uav_matcher.files import read_bytes
from uav_matcher.flights.bags.storage import TYPES
from uav_matcher.flights.listing import Entry, read_listing
from uav_matcher.geodesy import map_from_camera, to_quaternion

# 2026-01-01, since a stamp of 0 means none.
START_NS = 1_767_225_600 * 10**9


def write_bag(listing: Path, path: Path) -> None:
    """MCAP, in a new folder. The listing needs times."""
    connections: dict[str, Any] = {}
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, time_ns, message in messages(listing):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPES)
            writer.write(connections[topic], time_ns, TYPES.serialize_cdr(message, kind))


def messages(listing: Path) -> Iterator[tuple[str, int, Any]]:
    """Each with its topic and time."""
    camera = Camera.load(listing.with_name("camera.yaml"))
    for entry in read_listing(listing):
        time_ns = START_NS + round(1e9 * (entry.time_s or 0))
        stamp = _new("builtin_interfaces/Time", *divmod(time_ns, 10**9))
        for topic, message in _recorded(entry, camera, stamp):
            yield topic, time_ns, message


def _recorded(entry: Entry, camera: Camera, stamp: Any) -> Iterator[tuple[str, Any]]:
    body, optical = (_new("std_msgs/Header", stamp, name) for name in ("base_link", "camera"))
    prior, unknown = entry.prior, np.zeros(9)
    if entry.truth:
        status = _new("sensor_msgs/NavSatStatus", 0, 1)
        fix = _new("sensor_msgs/NavSatFix", body, status, *entry.truth, np.nan, unknown, 0)
        yield "/gnss/fix", fix
    if prior.agl_m is not None:
        yield "/relative_altitude", _new("std_msgs/Float64", prior.agl_m)
    if prior.yaw_deg is not None:
        angles_rad = np.radians([prior.yaw_deg, prior.pitch_deg or 0, prior.roll_deg or 0])
        attitude = map_from_camera(*angles_rad) @ body_from_camera(AircraftSettings()).T
        orientation = _new("geometry_msgs/Quaternion", *to_quaternion(attitude))
        # A covariance that starts with −1 means that the value is not measured.
        absent = _new("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.r_[-1.0, np.zeros(8)]
        yield "/imu", _new("sensor_msgs/Imu", body, orientation, unknown, *absent, *absent)

    matrix = camera.matrix
    info = _new(
        "sensor_msgs/CameraInfo",
        *(optical, camera.height_px, camera.width_px),
        *(camera.distortion_model, np.array(camera.distortion, float), matrix.ravel()),
        *(np.eye(3).ravel(), np.c_[matrix, np.zeros(3)].ravel(), 0, 0),
        _new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )
    yield "/camera/camera_info", info
    codec = "png" if entry.path.suffix.lower() == ".png" else "jpeg"
    data = np.frombuffer(read_bytes(entry.path), np.uint8)
    yield "/camera/image_raw/compressed", _new("sensor_msgs/CompressedImage", optical, codec, data)


def _new(kind: str, *values: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*values)
