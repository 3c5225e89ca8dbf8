"""A belief propagated along optical flow, with a covariance that grows on the way."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.geometry.rays import ground_runs
from uav_matcher.localize.belief import Belief, moved
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.flow import Correspondences
from uav_matcher.registration.rectify import MAX_OFF_NADIR_DEG
from uav_matcher.registration.solver import Equations, gauss_newton, ground_hits

_LEAST_DESCENT = math.cos(math.radians(MAX_OFF_NADIR_DEG + 10))
_FEWEST_POINTS = 12
# Points share the errors of lens and relief, so all of them count as this many.
_WITNESSES = 20
# A point's own error in pixels, and the parallax of unmapped relief as a share of the way flown.
_FLOW_PX, _PARALLAX = 0.3, 0.05
_SLOPE_RUN_HEIGHTS, _LEAST_SHARE = 2.0, 0.02
# Drift after flying one height, in heights or radians. It grows with the root of the way flown.
_DRIFT = np.array([0.03, 0.03, 0.02, 0.01, 0.01, 0.01])
# Water and cloud move, so a picture that stands still vouches only for so long.
_DRIFT_M2_S = 0.1


@dataclass(frozen=True)
class Propagated:
    """`moved_m` is free of the corrections that the flow made to where the move began."""

    belief: Belief
    moved_m: np.ndarray


def propagate(
    key: Belief,
    link: Correspondences,
    elapsed_s: float,
    reference: ReferenceMap,
    slope_sigma: float,
) -> Propagated | None:
    """From a keyframe to a linked frame. None if the link cannot be ground seen from above.

    `slope_sigma` is how far the ground may lean from what the map says, as a rise per metre.
    """
    down = -(link.key_rays @ key.map_from_camera[2]) / np.linalg.norm(link.key_rays, axis=1)
    key_rays, rays = link.key_rays[down > _LEAST_DESCENT], link.rays[down > _LEAST_DESCENT]
    if len(rays) < _FEWEST_POINTS:
        return None
    old, runs = (key.position_m, key.map_from_camera), ground_runs(key_rays @ key.map_from_camera.T)
    drops_m = reference.drops_m(key.position_m, runs, key.height_m)
    points_m, heights_m = key.position_m[:2] + runs * drops_m[:, None], key.position_m[2] - drops_m
    if (new := _resected(np.c_[points_m, heights_m], rays)) is None:
        return None

    # Both poses and the slope are solved for: flow shows the ground's plane, which holds the tilt.
    way_m = math.dist(new[0], old[0])
    noise_m = math.hypot(_FLOW_PX * link.pixel_rad * key.height_m, _PARALLAX * way_m)
    weight = _WITNESSES / len(rays) / noise_m**2
    # One slope lasts for many steps, which together may count on it only once.
    share = min(way_m / (_SLOPE_RUN_HEIGHTS * key.height_m), 1)
    prior = np.diag([0.0] * 12 + [max(share, _LEAST_SHARE) / slope_sigma**2] * 2)
    prior[:6, :6] = np.linalg.inv(key.covariance)
    arms_m, hessians, starts = points_m - points_m.mean(axis=0), [], (old, new)

    def equations(change: np.ndarray) -> Equations:
        sloped_m = heights_m + arms_m @ change[12:]
        old_m, old_rows = ground_hits(*moved(*starts[0], change[:6]), key_rays, sloped_m)
        new_m, new_rows = ground_hits(*moved(*starts[1], change[6:12]), rays, sloped_m)
        slope_rows = (old_rows - new_rows)[:, 2:3] * arms_m.repeat(2, axis=0)
        rows, residuals_m = np.hstack([-old_rows, new_rows, slope_rows]), (new_m - old_m).ravel()
        # Residuals are relative to the height, or sinking to the ground would be the best fit.
        rows[:, 2] -= residuals_m / key.height_m
        hessians.append(prior + weight * rows.T @ rows)
        relative_m = residuals_m * key.height_m / (key.height_m + change[2])
        cost = (change @ prior @ change + weight * relative_m @ relative_m) / 2
        return Equations(cost, prior @ change + weight * rows.T @ residuals_m, hessians[-1])

    change = gauss_newton([np.zeros(14)], equations)
    old, new = moved(*old, change[:6]), moved(*new, change[6:12])
    covariance = np.linalg.inv(hessians[-1])

    ground_m = float(np.median(heights_m))
    if not new[0][2] > ground_m:
        return None
    scales = np.repeat([key.height_m, 1], 3)
    drift = (_DRIFT * scales) ** 2 * way_m / key.height_m
    drift[:2] += _DRIFT_M2_S * elapsed_s
    drift[2] += slope_sigma**2 * way_m * key.height_m
    belief = Belief(*new, covariance[6:12, 6:12] + np.diag(drift), ground_m)
    return Propagated(belief, new[0] - old[0])


def _resected(points_m: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    middle_m = points_m.mean(axis=0)
    try:
        solved, turn, shift_m = cv2.solvePnP(
            points_m - middle_m, rays[:, :2].copy(), np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
        )
    # It asserts that the points are spread out.
    except cv2.error:
        return None
    if not solved:
        return None
    rotation = cv2.Rodrigues(turn)[0].T
    return middle_m - rotation @ shift_m.ravel(), rotation
