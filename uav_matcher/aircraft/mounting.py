"""The camera on the aircraft. The body's axes are forward, left and up, as in REP 103."""

import math

import numpy as np

from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import about_up, camera_angles, maps_from_cameras

# A gimbal looks along its own forward axis.
GIMBAL_FROM_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_BODY_FROM_MAP = about_up(-math.pi / 2)


def given_mount_rad(settings: AircraftSettings) -> np.ndarray:
    return np.radians([settings.mount_yaw_deg, settings.mount_pitch_deg, settings.mount_roll_deg])


def body_from_camera(settings: AircraftSettings) -> np.ndarray:
    return body_from_mount(given_mount_rad(settings))


def body_from_mount(angles_rad: np.ndarray) -> np.ndarray:
    """The angles are the camera's attitude while the aircraft is level and faces north."""
    return _BODY_FROM_MAP @ maps_from_cameras(angles_rad)


def mount_angles(body_from_camera: np.ndarray) -> np.ndarray:
    """The inverse of `body_from_mount`."""
    return camera_angles(_BODY_FROM_MAP.T @ body_from_camera)


def as_airframe(world_from_camera: np.ndarray) -> np.ndarray:
    """The attitude of an airframe that would hold this camera on a mount with no angles."""
    return world_from_camera @ body_from_mount(np.zeros(3)).T


def lever_arm_m(settings: AircraftSettings) -> tuple[float, float, float]:
    """From the autopilot to the camera."""
    return settings.camera_forward_m, settings.camera_left_m, settings.camera_up_m


def levelled(world_from_body: np.ndarray) -> np.ndarray:
    """The heading alone."""
    return about_up(math.atan2(world_from_body[1, 0], world_from_body[0, 0]))
