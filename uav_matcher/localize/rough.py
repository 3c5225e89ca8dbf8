"""A first pose from code matches, whatever the camera's tilt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.geodesy import map_from_camera
from uav_matcher.localize import kernels
from uav_matcher.localize.pose import Pose, PosePrior, fit_pose, misses_m

_INLIER_SIGMAS = 2.5
# Overlapping patches err together, so beyond this many, matches add no precision.
_INDEPENDENT_MATCHES = 12
# From a single start, a steep view settles on a pose that fits one band of the frame, with the
# camera tens of metres off. So other tilts are tried, in eight directions around the expected one.
DIRECTIONS = np.c_[np.cos(np.arange(8) * np.pi / 4), np.sin(np.arange(8) * np.pi / 4)]
# Each ring: its tilt, how many starts it may add, and the share of the expected tilt's matches that
# they need. Matches in a band fit a steep tilt no better than a level one, so a near tie counts.
_RINGS = ((np.radians(22), 1, 1.1), (np.radians(44), 2, 0.85))
_FEWEST_FOR_ANOTHER_TILT = 10


@dataclass(frozen=True)
class CodeMatches:
    """`Evidence` under a Geman-McClure loss."""

    rays: np.ndarray
    points_m: np.ndarray
    sigma_m: float

    def __getitem__(self, which: np.ndarray) -> "CodeMatches":
        return CodeMatches(self.rays[which], self.points_m[which], self.sigma_m)

    def pull(self, misses_m: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        weights = (1 + (misses_m**2).sum(axis=1) / (2 * self.sigma_m * blur) ** 2) ** -2
        weights *= _INDEPENDENT_MATCHES / max(weights.sum(), _INDEPENDENT_MATCHES)
        weights /= self.sigma_m**2 * blur
        return weights[:, None] * misses_m, weights[:, None, None] * np.eye(2)

    def inliers(self, pose: Pose) -> "CodeMatches":
        miss_m = np.linalg.norm(misses_m(pose, self), axis=1)
        return self[miss_m < _INLIER_SIGMAS * self.sigma_m]


def rough_poses(
    matches: CodeMatches, core: np.ndarray, prior: PosePrior
) -> Iterator[tuple[Pose, float]]:
    """The pose near the expected tilt, and at other tilts that the matches allow.

    Each comes with its count of matches over the first one's.
    `core` indexes the matches that agree in one part of the frame; poses grow from there.
    """

    def fitted(pose: Pose, near: np.ndarray) -> Pose:
        # Each is held to its own tilt, or they would fall together before the blocks can choose.
        return fit_pose(pose, matches[near], replace(prior, tilt_rad=pose.angles_rad[1:]), (2, 1))

    expected, near_expected = pose_at_tilt(matches, core, prior.tilt_rad)
    yield fitted(expected, near_expected), 1.0
    for tilt_rad, most, share in _RINGS:
        needed = max(share * near_expected.sum(), _FEWEST_FOR_ANOTHER_TILT)
        ring = [pose_at_tilt(matches, core, prior.tilt_rad + tilt_rad * way) for way in DIRECTIONS]
        ring.sort(key=lambda start: -start[1].sum())
        for pose, near in ring[:most]:
            if near.sum() >= needed:
                yield fitted(pose, near), near.sum() / max(near_expected.sum(), 1)


def pose_at_tilt(
    matches: CodeMatches, core: np.ndarray, tilt_rad: np.ndarray
) -> tuple[Pose, np.ndarray]:
    """The best pose at this tilt, and which matches lie near it.

    With the tilt fixed, position, height and yaw are one similarity of the complex plane.
    """
    east, north, up = map_from_camera(0, *tilt_rad) @ matches.rays.T
    seen = (east + 1j * north) / np.maximum(-up, 0.05)
    mapped = matches.points_m[:, 0] + 1j * matches.points_m[:, 1]
    tolerance_m = _INLIER_SIGMAS * matches.sigma_m
    similarity, nadir, near = kernels.grow_similarity(seen, mapped, core, tolerance_m, 0.08, 4)
    up_m = np.median(matches.points_m[core, 2]) + abs(similarity)
    return Pose(
        np.array([nadir.real, nadir.imag, up_m]), np.r_[-np.angle(similarity), tilt_rad]
    ), near
