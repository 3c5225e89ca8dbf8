"""A flight as the ROS 2 bag that its aircraft would have recorded."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from uav_matcher.aircraft.mounting import GIMBAL_FROM_CAMERA, body_from_mount
from uav_matcher.config import AircraftSettings
from uav_matcher.files import read_bytes
from uav_matcher.flights.bags.storage import TYPES
from uav_matcher.flights.listing import Entry
from uav_matcher.geometry.camera import Camera
from uav_matcher.geometry.rotations import map_from_camera, to_quaternion

# 2026-01-01, since a stamp of 0 means none.
START_NS = 1_767_225_600 * 10**9


def write_bag(
    entries: Sequence[Entry],
    camera: Camera,
    path: Path,
    aircraft: AircraftSettings | None = None,
    mount_pitches_deg: Sequence[float] | None = None,
) -> None:
    """MCAP, in a new folder. The arguments are those of `messages`."""
    connections: dict[str, Any] = {}
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, time_ns, message in messages(entries, camera, aircraft, mount_pitches_deg):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPES)
            writer.write(connections[topic], time_ns, TYPES.serialize_cdr(message, kind))


def messages(
    entries: Sequence[Entry],
    camera: Camera,
    aircraft: AircraftSettings | None = None,
    mount_pitches_deg: Sequence[float] | None = None,
) -> Iterator[tuple[str, int, Any]]:
    """Each with its topic and the time it is recorded at. The entries need their capture times.

    `aircraft` says whether there is a gimbal, and how far the camera's stamps are off. The pitch of
    the camera on its mount, for each entry, is taken out of the attitude that the IMU reports.
    """
    aircraft = aircraft or AircraftSettings()
    timed = [(START_NS + round(1e9 * (entry.time_s or 0)), entry) for entry in entries]
    sensors = (
        (topic, time_ns, message)
        for (time_ns, entry), pitch_deg in zip(timed, mount_pitches_deg or repeat(0), strict=False)
        for topic, message in _sensors(entry, time_ns, pitch_deg, aircraft.mount == "gimbal")
    )
    late_ns = -round(1e9 * aircraft.time_offset_s)
    images = (
        (topic, time_ns + max(late_ns, 0), message)
        for time_ns, entry in timed
        for topic, message in _camera(entry, time_ns + late_ns, camera)
    )
    return heapq.merge(sensors, images, key=itemgetter(1))


def _sensors(
    entry: Entry, time_ns: int, mount_pitch_deg: float, gimbal: bool
) -> Iterator[tuple[str, Any]]:
    body, prior, unknown = _header(time_ns, "base_link"), entry.prior, np.zeros(9)
    if entry.truth:
        status = _new("sensor_msgs/NavSatStatus", 0, 1)
        fix = _new("sensor_msgs/NavSatFix", body, status, *entry.truth, np.nan, unknown, 0)
        yield "/gnss/fix", fix
    if prior.agl_m is not None:
        yield "/relative_altitude", _new("std_msgs/Float64", prior.agl_m)
    if prior.yaw_deg is None:
        return
    pitch_deg = mount_pitch_deg if prior.pitch_deg is None else prior.pitch_deg
    attitude = map_from_camera(*np.radians([prior.yaw_deg, pitch_deg, prior.roll_deg or 0]))
    airframe = attitude @ body_from_mount(np.radians([0, mount_pitch_deg, 0])).T
    # A covariance that starts with −1 means that the value is not measured.
    absent = _new("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.r_[-1.0, np.zeros(8)]
    yield "/imu", _new("sensor_msgs/Imu", body, _quaternion(airframe), unknown, *absent, *absent)
    if gimbal:
        pointing = _quaternion(attitude @ GIMBAL_FROM_CAMERA.T)
        yield "/gimbal", _new("geometry_msgs/QuaternionStamped", body, pointing)


def _camera(entry: Entry, stamp_ns: int, camera: Camera) -> Iterator[tuple[str, Any]]:
    optical = _header(stamp_ns, "camera")
    matrix = camera.matrix
    info = _new(
        "sensor_msgs/CameraInfo",
        *(optical, camera.height_px, camera.width_px),
        *(camera.distortion_model, np.array(camera.coefficients, float), matrix.ravel()),
        *(np.eye(3).ravel(), np.c_[matrix, np.zeros(3)].ravel(), 0, 0),
        _new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )
    yield "/camera/camera_info", info
    codec = "png" if entry.path.suffix.lower() == ".png" else "jpeg"
    data = np.frombuffer(read_bytes(entry.path), np.uint8)
    yield "/camera/image_raw/compressed", _new("sensor_msgs/CompressedImage", optical, codec, data)


def _header(stamp_ns: int, frame_id: str) -> Any:
    stamp = _new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return _new("std_msgs/Header", stamp, frame_id)


def _quaternion(rotation: np.ndarray) -> Any:
    return _new("geometry_msgs/Quaternion", *to_quaternion(rotation))


def _new(kind: str, *values: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*values)
