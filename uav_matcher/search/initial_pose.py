"""Point matches, to initial poses: at the expected tilt, and at another that fits more of them."""

import cmath

import numpy as np

from uav_matcher.geometry.rotations import maps_from_cameras
from uav_matcher.registration.pose import Pose
from uav_matcher.search import kernels

# Around the expected tilt: two rings of eight directions, out to the 50° that a view may have.
_RINGS_RAD, _DIRECTIONS = np.radians([22, 44]), np.exp(2j * np.pi * np.arange(8) / 8)
_TILTS_RAD = np.r_[0, np.outer(_RINGS_RAD, _DIRECTIONS).ravel()].view(float).reshape(-1, 2)
# A tilt between those moves a match by up to this share of its distance from the others.
_TILT_ERROR = 0.08


def initial_poses(
    rays: np.ndarray, points_m: np.ndarray, core: np.ndarray, tilt_rad: np.ndarray, near_m: float
) -> list[tuple[Pose, int]]:
    """Each with the count of matches that lie near it. `core` indexes those known to agree."""
    # With the tilt fixed, position, height and yaw are one similarity of the complex plane.
    tilts_rad = tilt_rad + _TILTS_RAD
    rotations = maps_from_cameras(np.c_[np.zeros(len(tilts_rad)), tilts_rad])
    east, north, up = (rotations @ rays.T).swapaxes(0, 1)
    mapped, ground_m = points_m[:, 0] + 1j * points_m[:, 1], float(np.median(points_m[core, 2]))
    poses = []
    for tilt, seen in zip(tilts_rad, (east + 1j * north) / np.maximum(-up, 0.05), strict=True):
        similarity, nadir, near = kernels.grow_similarity(
            seen, mapped, core, near_m, _TILT_ERROR, 4
        )
        position_m = np.array([nadir.real, nadir.imag, ground_m + abs(similarity)])
        angles_rad = np.array([-cmath.phase(similarity), *tilt])
        poses.append((Pose(position_m, angles_rad, ground_m), int(near.sum())))
    best = max(poses, key=lambda pair: pair[1])
    return [best] if best is poses[0] else [poses[0], best]
