"""The filter's prediction: by flow from the keyframe, or by the velocity where flow fails."""

import math
from dataclasses import replace

import numpy as np

from uav_matcher.navigation.estimator.points import Points, runs_of
from uav_matcher.navigation.estimator.state import (
    ANGLES,
    EAST_NORTH,
    FLOW_ERROR,
    KEY_POSE,
    LAST_POSE,
    LENS,
    MAP_OFFSET,
    POSE,
    POSITION,
    SLOPE,
    TERRAIN,
    UP,
    VELOCITY,
    YAW,
    Estimate,
    wrapped,
)
from uav_matcher.navigation.flow.links import Link
from uav_matcher.registration.rectify import MAX_OFF_NADIR_DEG

_LEAST_DESCENT = math.cos(math.radians(MAX_OFF_NADIR_DEG + 10))
_FEWEST_POINTS = 12
# A fit that leaves the points this far off has diverged.
_WORST_FIT_RAD = 0.02
# Neighbouring points err together, so all of them count as this many.
_WITNESSES = 10
# No point is placed better than this.
_NOISE_PX = 0.05
# The error that all points share: of their scatter, from relief; and of their displacement, from
# lens and shutter.
_SHARED, _FLOW_BIAS = 0.5, 0.005
# That error, and the one from relief, last for this many keyframes.
_FLOW_ERROR_KEYFRAMES = 2.0
# A lens that needs a radial term fits it only to this share, and differently in each view.
_LENS_MISFIT = 0.1
# The map's offset changes over this distance.
_MAP_OFFSET_RUN_M = 10_000
# Unseen, the velocity wanders by this much in a second, and by this share of the speed.
_WANDER_M_S, _WANDER_SHARE = 1.0, 0.2
# And the attitude by this much.
_WANDER_RAD = 0.2


def followed(estimate: Estimate, link: Link, points: Points) -> Estimate | None:
    """At the link's frame. None if the link cannot be ground that is seen from above.

    The new pose has no prior, so that no model of the motion can bias the scale.
    """
    key_m, points = estimate.mean[KEY_POSE[:3]], points[link.corners]
    ways_m = points.from_key_m(estimate.mean[None])[0]
    down = -ways_m[:, 2] > _LEAST_DESCENT * np.linalg.norm(ways_m, axis=1)
    if down.sum() < _FEWEST_POINTS:
        return None
    points, rays = points[down], link.rays[down]
    start = _aligned(estimate, key_m + ways_m[down], rays)

    scatter_rad = math.hypot(link.scatter_rad, _NOISE_PX / link.picture.camera.fx_px)
    noise_rad = scatter_rad * math.sqrt(max(len(rays) / _WITNESSES, 1))
    fields = _error_fields(points, rays[:, :2]) * math.hypot(
        _SHARED * scatter_rad, _FLOW_BIAS * link.displacement_rad
    )

    def residuals(states: np.ndarray) -> np.ndarray:
        apart = (points.seen(states, estimate.ground_m) - rays[:, :2]).reshape(len(states), -1)
        return (apart + states[:, FLOW_ERROR] @ fields) / noise_rad

    free = estimate.widened(POSE, np.repeat([10 * estimate.height_m, 10], 3) ** 2)
    result = free.updated(residuals, np.r_[POSE, KEY_POSE, SLOPE, LENS, TERRAIN, FLOW_ERROR], start)
    fits = np.abs(residuals(result.mean[None])).mean() * noise_rad < _WORST_FIT_RAD
    return result if fits and result.mean[UP] > points.terrain_m.min() else None


def moved(estimate: Estimate) -> np.ndarray:
    """The pose less the last one, with a height that does not follow the slope."""
    change = estimate.mean[POSE] - estimate.mean[LAST_POSE]
    change[UP] += estimate.mean[SLOPE] @ change[EAST_NORTH]
    change[YAW] = wrapped(change[YAW])
    return change


def keyed(estimate: Estimate, slope_sigma: float, map_sigma_m: float) -> Estimate:
    """With this frame as the keyframe. The slope changes by `slope_sigma` over one height."""
    way_m = math.dist(estimate.mean[EAST_NORTH], estimate.mean[KEY_POSE[:2]])
    estimate = estimate.widened(SLOPE, slope_sigma**2 * min(way_m / estimate.height_m, 1))
    estimate = estimate.widened(LENS, (_LENS_MISFIT * estimate.mean[LENS[1]]) ** 2)
    estimate = estimate.decayed(FLOW_ERROR, 1 / _FLOW_ERROR_KEYFRAMES, 1.0)

    # The camera stays where it is, so its place on the map moves with the offset.
    both, spans = np.r_[EAST_NORTH, MAP_OFFSET], way_m / _MAP_OFFSET_RUN_M
    kept = math.exp(-spans)
    estimate = estimate.mapped(both, both, np.kron([[1, kept - 1], [0, kept]], np.eye(2)))
    noise = np.kron(np.ones((2, 2)), np.eye(2)) * (1 - kept**2) * map_sigma_m**2
    return estimate.widened(both, noise).cloned(KEY_POSE)


def coasted(estimate: Estimate, elapsed_s: float, free: np.ndarray) -> Estimate:
    """Along the velocity, under white acceleration on the axes (3) that are `free`."""
    both, speed_m_s = np.r_[POSITION, VELOCITY], np.linalg.norm(estimate.mean[VELOCITY[:2]])
    density = np.diag(free) * (_WANDER_M_S**2 + (_WANDER_SHARE * speed_m_s) ** 2)
    t = elapsed_s
    estimate = estimate.mapped(both, both, np.kron([[1, t], [0, 1]], np.eye(3)))
    estimate = estimate.widened(both, np.kron([[t**3 / 3, t**2 / 2], [t**2 / 2, t]], density))
    estimate = estimate.widened(ANGLES, _WANDER_RAD**2 * t)
    # A descent ends at the ground.
    mean = estimate.mean.copy()
    mean[UP] = estimate.ground_m + estimate.height_m
    return replace(estimate, mean=mean)


def _error_fields(points: Points, plane: np.ndarray) -> np.ndarray:
    """The ways (10, 2n) in which relief can pass for a change of the state: as a homography, a
    lens's distortion or the terrain's scale. With a sigma of 1 each, they add up to about 1."""
    key_plane = points.rays[:, :2]
    x, y = (key_plane - key_plane.mean(axis=0)).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    affine = [(one, zero), (zero, one), (x, y), (-y, x), (x, -y), (y, x)]
    bulges = [(p * np.square(p).sum(axis=1, keepdims=True)).T for p in (plane, key_plane)]
    parallax = (plane - key_plane).T * (points.terrain_m - points.terrain_m.mean())
    ways = [*affine, (x * x, x * y), (x * y, y * y), np.subtract(*bulges), parallax]
    fields = np.array(ways).transpose(0, 2, 1).reshape(len(ways), -1)
    return fields / np.sqrt(len(ways) * np.square(fields).mean(axis=1, keepdims=True) + 1e-12)


def _aligned(estimate: Estimate, points_m: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The state with the position and heading that best lay the rays on the points."""
    runs, points = runs_of(estimate, rays) @ (1, 1j), points_m[:, :2] @ (1, 1j)
    spread = runs - runs.mean()
    # As complex numbers, the points are the camera's place plus the runs times this.
    factor = np.vdot(spread, points) / np.vdot(spread, spread)
    place, state = points.mean() - factor * runs.mean(), estimate.mean.copy()
    state[POSITION] = place.real, place.imag, points_m[:, 2].mean() + abs(factor)
    state[YAW] -= np.angle(factor)
    return state
