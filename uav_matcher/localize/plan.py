"""What a prior means for the search: which heights and headings to try, where, and how firmly."""

import math
from dataclasses import dataclass

import numpy as np

from uav_matcher.camera import Camera
from uav_matcher.config import LocalizeSettings
from uav_matcher.localize.pose import Pose, PosePrior
from uav_matcher.localize.view import area_m2, footprint_m
from uav_matcher.maps.format import Header
from uav_matcher.maps.grid import Bounds, Window
from uav_matcher.records import Prior

# Bounds on the true height over a logged one.
_LOGGED_HEIGHT_SCALES = (0.6, 1.6)
# With no height, guess those at which the frame covers so many map pixels, each with its bounds.
# A 94° lens over a 0.5 m map does so at 95, 165 and 50 m.
_GUESSES = ((70_000, (0.35, 3.0)), (210_000, (0.5, 8.0)), (20_000, (0.35, 2.0)))
_SMALLEST_VIEW_PX, _LARGEST_VIEW_PX = 1_000, 220_000
# With no tilt given, the fit leans toward nadir, but the covariance does not count on it.
_USUAL_TILT_DEG, _POSSIBLE_TILT_DEG = 5.0, 20.0
_TERRAIN_MODEL_SLOPE_DEG = 0.2


@dataclass(frozen=True)
class Attempt:
    """One search. The frame is laid on `window` under `pose`, which has no heading yet."""

    pose: Pose
    window: Window
    scales: tuple[float, float]
    yaw_rad: float | None
    # Where on the map to look; None is everywhere.
    bounds_m: Bounds | None


def levelling_pose(prior: Prior, height_m: float) -> Pose:
    tilt_deg = [prior.pitch_deg or 0, prior.roll_deg or 0]
    return Pose(np.array([0, 0, height_m], float), np.radians([0, *tilt_deg]))


def plan_attempts(camera: Camera, prior: Prior, header: Header) -> list[Attempt]:
    """Searches in the order to try them. The last ones distrust the given height and heading."""
    unit_bounds = np.array(footprint_m(camera, levelling_pose(prior, 1), 1))
    unit_side = math.sqrt(area_m2(tuple(unit_bounds)))
    centre_m, yaw_rad = None, None
    if prior.lat is not None and prior.lon is not None:
        # A point a quarter of the globe away projects to infinity.
        centre_m = np.clip(header.origin.to_east_north(prior.lat, prior.lon), -1e8, 1e8)
    if prior.yaw_deg is not None:
        yaw_rad = math.radians(prior.yaw_deg)

    def attempt(height_m: float, scales: tuple[float, float], yaw_rad: float | None) -> Attempt:
        pixel_m = max(header.pixel_m, height_m * unit_side / math.sqrt(_LARGEST_VIEW_PX))
        window = Window.covering(tuple(unit_bounds * height_m), pixel_m)
        bounds_m = None
        if centre_m is not None:
            # The footprint's reach, with room for a wrong height and an unknown tilt.
            reach_m = (prior.radius_m or 0) + height_m * (1.5 * np.abs(unit_bounds).max() + 0.5)
            bounds_m = (*(centre_m - reach_m), *(centre_m + reach_m))
        return Attempt(levelling_pose(prior, height_m), window, scales, yaw_rad, bounds_m)

    guesses = [(math.sqrt(px) * header.pixel_m / unit_side, scales) for px, scales in _GUESSES]
    heights = guesses
    if prior.agl_m and prior.agl_m * unit_side / header.pixel_m > math.sqrt(_SMALLEST_VIEW_PX):
        heights = [(prior.agl_m, _LOGGED_HEIGHT_SCALES)]
    attempts = [attempt(*height, yaw_rad) for height in heights]
    if yaw_rad is not None:
        attempts.append(attempt(*heights[0], None))
    if heights is not guesses:
        attempts.append(attempt(*guesses[0], None))
    return attempts


def pose_prior(prior: Prior, header: Header, settings: LocalizeSettings) -> PosePrior:
    known = np.array([prior.pitch_deg is not None, prior.roll_deg is not None])
    slope_deg = _TERRAIN_MODEL_SLOPE_DEG if header.has_terrain else settings.ground_slope_deg
    return PosePrior(
        tilt_rad=levelling_pose(prior, 1).angles_rad[1:],
        usual_tilt_rad=np.radians(np.where(known, settings.tilt_sigma_deg, _USUAL_TILT_DEG)),
        possible_tilt_rad=np.radians(np.where(known, settings.tilt_sigma_deg, _POSSIBLE_TILT_DEG)),
        slope_sigma=math.tan(math.radians(slope_deg)),
        slope_may_hide=not (header.has_terrain or known.all()),
    )
