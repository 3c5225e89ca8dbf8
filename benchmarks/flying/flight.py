"""One simulated flight through the tracker, to its errors frame by frame."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from uav_matcher import Fix, Frame, Localizer, Settings, Tracker
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.config import RuntimeSettings, TrackerSettings
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.navigation.estimator.calibration import Calibration
from uav_matcher.simulation.hazards import HazardRenderer, Hazards
from uav_matcher.simulation.route import Trajectory

from flying.airframe import RATE_HZ, Airframe, Plan, Sensors
from flying.scenery import CAMERA, ORIGIN, Scenery

_NOISE_GREYS = 2.0


@dataclass(frozen=True)
class Flight:
    """The map lies `map_error_m` from the truth. Without `sensors` the tracker has only frames."""

    scenery: Scenery
    plan: Plan
    seed: int
    rate_hz: int = 10
    hazards: Hazards = field(default_factory=Hazards)
    map_error_m: tuple[float, float] = (0, 0)
    sensors: bool = True


@dataclass(frozen=True)
class Flown:
    """For each frame, NaN where it has none: errors, and their squares in sigmas."""

    flight: Flight
    statuses: np.ndarray
    errors_m: np.ndarray
    sigmas_m: np.ndarray
    squares: np.ndarray
    velocity_errors_m_s: np.ndarray
    velocity_squares: np.ndarray
    easts_m: np.ndarray
    calibration: Calibration | None

    @property
    def wrong(self) -> int:
        return int((self.errors_m > np.maximum(25, 3 * self.sigmas_m)).sum())


# Each process keeps the pictures of the scenery that it flew over last.
_kept = lru_cache(1)(lambda scenery: scenery)


def fly(flight: Flight) -> Flown:
    rng, plan, scenery = np.random.default_rng(flight.seed), flight.plan, _kept(flight.scenery)
    airframe = Airframe.flying(plan, rng)
    ticks = np.arange(RATE_HZ // 2, len(airframe.bodies) - 1, RATE_HZ // flight.rate_hz)
    positions_m = np.c_[airframe.places_m, airframe.heights_m][ticks]
    truths_m = positions_m[:, :2] - flight.map_error_m
    angles_deg = np.degrees([camera_angles(airframe.camera(tick)) for tick in ticks])
    trajectory = Trajectory(ticks / RATE_HZ, positions_m, positions_m[:, 2], *[angles_deg] * 3)
    camera = flight.hazards.real_camera(CAMERA)
    hazards = HazardRenderer(flight.hazards, trajectory, camera, flight.seed)

    takeoff = ORIGIN.to_lat_lon(*truths_m[0]) if plan.climb_m_s else (0, 0)
    start = TrackerSettings(takeoff_lat=takeoff[0], takeoff_lon=takeoff[1])
    settings = Settings(tracker=start, runtime=RuntimeSettings(threads=1))
    telemetry = Telemetry(settings.aircraft)
    sensors, tracker = (
        Sensors(airframe, telemetry, rng),
        Tracker(Localizer(scenery.map_path, settings), telemetry),
    )

    statuses, rows = [], np.full((len(ticks), 5), np.nan)
    for index, tick in enumerate(ticks):
        greys = hazards.before_exposure(
            index, *scenery.photograph(camera, positions_m[index], angles_deg[index])
        )
        greys *= 1 + 0.1 * np.sin(tick / 70)
        greys += _NOISE_GREYS * rng.standard_normal(greys.shape, np.float32)
        image = hazards.after_exposure(index, greys.clip(0, 255).astype(np.uint8))
        if flight.sensors:
            sensors.send_until(tick + 2)
        stamp_s = tick / RATE_HZ - plan.time_offset_s
        outcome = tracker.locate(Frame(image, CAMERA), telemetry.prior(stamp_s), stamp_s)
        statuses.append(outcome.status)
        if isinstance(outcome, Fix):
            rows[index] = _errors(outcome, truths_m[index], airframe.velocity_m_s(tick))
    return Flown(flight, np.array(statuses), *rows.T, positions_m[:, 0], tracker.calibration)


def _errors(fix: Fix, truth_m: np.ndarray, true_m_s: np.ndarray) -> list[float]:
    def squared(error: np.ndarray, covariance: np.ndarray) -> float:
        return error @ np.linalg.solve(covariance[:2, :2], error)

    error_m = fix.position_m[:2] - truth_m
    row = [np.linalg.norm(error_m), fix.sigma_m, squared(error_m, fix.covariance)]
    if not fix.velocity:
        return [*row, np.nan, np.nan]
    error_m_s = fix.velocity.m_s[:2] - true_m_s
    return [
        *row,
        np.linalg.norm(error_m_s),
        squared(error_m_s, fix.velocity.covariance + 1e-9 * np.eye(3)),
    ]
