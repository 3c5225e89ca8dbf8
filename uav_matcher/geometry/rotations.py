"""Rotation matrices, to and from quaternions and the camera's yaw, pitch and roll."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

# A camera that looks straight down with the image's top to the north. It is its own inverse.
_MAP_FROM_NADIR = np.diag([1.0, -1.0, -1.0])
# From there, about the camera's own axes: its view, then its right, then its down.
_YAW_PITCH_ROLL = "ZXY"

# A camera may look at the horizon, where any split between yaw and roll is right.
warnings.filterwarnings("ignore", "Gimbal lock detected")


def map_from_camera(yaw_rad: float, pitch_rad: float, roll_rad: float) -> np.ndarray:
    """From nadir and north-up: yaw clockwise, pitch toward the image's top, roll to its right."""
    return maps_from_cameras(np.array([yaw_rad, pitch_rad, roll_rad]))


def maps_from_cameras(angles_rad: np.ndarray) -> np.ndarray:
    """`map_from_camera` for angles (n, 3), in one call."""
    return _MAP_FROM_NADIR @ Rotation.from_euler(_YAW_PITCH_ROLL, angles_rad).as_matrix()


def camera_angles(rotation: np.ndarray) -> np.ndarray:
    """Yaw, pitch and roll in radians: the inverse of `map_from_camera`, for a pitch within ±90°."""
    # A fit that has diverged must end in a refusal, and not in SciPy's exception.
    if not np.isfinite(rotation).all():
        return np.full(rotation.shape[:-1], np.nan)
    return Rotation.from_matrix(_MAP_FROM_NADIR @ rotation).as_euler(_YAW_PITCH_ROLL)


def from_quaternion(x: float, y: float, z: float, w: float) -> np.ndarray | None:
    """The rotation; None for what drivers send when they have none, such as zeros or NaN."""
    if not 0.8 < x * x + y * y + z * z + w * w < 1.2:
        return None
    return Rotation.from_quat([x, y, z, w]).as_matrix()


def to_quaternion(rotation: np.ndarray) -> list[float]:
    """x, y, z, w."""
    return list(map(float, Rotation.from_matrix(rotation).as_quat()))


def about_up(angle_rad: float) -> np.ndarray:
    """Counter-clockwise, seen from above."""
    return Rotation.from_rotvec([0, 0, angle_rad]).as_matrix()


def between_rotations(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    return Slerp([0, 1], Rotation.from_matrix([first, second]))(share).as_matrix()
