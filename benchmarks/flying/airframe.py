"""A seed, to the smooth motion of an aircraft that banks into its turns, and to its telemetry."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.constants import g
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from uav_matcher.aircraft.mounting import body_from_mount, levelled
from uav_matcher.aircraft.telemetry import Telemetry

RATE_HZ = 50
_STANDING_M = 0.3
# A multirotor leans by this much for each m/s, against drag.
_DRAG_RAD = 0.008


@dataclass(frozen=True)
class Plan:
    """It circles within `reach_m` of the middle, or else flies east from the west end."""

    seconds: float
    height_m: float
    speed_m_s: float
    reach_m: float
    is_straight: bool = False
    # From and to, in seconds.
    hover_s: tuple[float, float] = (0, 0)
    # With a rate of climb, it stands for 3 s at each end.
    climb_m_s: float = 0
    is_fixed: bool = True
    mount_deg: tuple[float, float, float] = (0, 0, 0)
    time_offset_s: float = 0
    has_rangefinder: bool = False
    has_accelerometer: bool = False


@dataclass(frozen=True)
class Airframe:
    """At `RATE_HZ`. `places_m` are east and north, and `heights_m` are above the start."""

    plan: Plan
    places_m: np.ndarray
    heights_m: np.ndarray
    bodies: np.ndarray

    @classmethod
    def flying(cls, plan: Plan, rng: np.random.Generator) -> "Airframe":
        times_s = np.arange(round(plan.seconds * RATE_HZ)) / RATE_HZ

        def wander(seconds: float, *shape: int) -> np.ndarray:
            noise = rng.normal(size=(len(times_s), *shape))
            width = seconds * RATE_HZ
            return gaussian_filter1d(noise, width, axis=0, mode="wrap") * (3.54 * width) ** 0.5

        heights_m = plan.height_m * (1 + 0.05 * wander(5))
        cruising = ~((plan.hover_s[0] <= times_s) & (times_s < plan.hover_s[1]))
        if plan.climb_m_s:
            aloft_s = np.minimum(times_s, plan.seconds - times_s) - 3
            ramp_m = gaussian_filter1d((plan.climb_m_s * aloft_s).clip(0, plan.height_m), 15)
            heights_m = _STANDING_M + ramp_m
            cruising &= aloft_s > plan.height_m / plan.climb_m_s
        airborne = (heights_m - _STANDING_M).clip(0, 1)[:, None]
        speeds_m_s = plan.speed_m_s * (1 + 0.1 * wander(3)) * gaussian_filter1d(1.0 * cruising, 100)

        weave = 0.25 * np.sin(2 * np.pi * times_s / rng.uniform(6, 12) + rng.uniform(0, 7))
        heading = 0.0 if plan.is_straight else rng.uniform(0, 2 * math.pi)
        place = -plan.reach_m + 0j if plan.is_straight else 0j
        homing, headings, places = 0.0, [], []
        for speed_m_s, turn_rad_s in zip(speeds_m_s, weave, strict=True):
            home = plan.reach_m * 2 if plan.is_straight else 0
            wanted = np.angle((home - place) * np.exp(-1j * heading)).clip(-0.4, 0.4)
            homing += (wanted * (plan.is_straight or abs(place) > plan.reach_m) - homing) / RATE_HZ
            heading += (turn_rad_s + homing) * speed_m_s / plan.speed_m_s / RATE_HZ
            place += speed_m_s * np.exp(1j * heading) / RATE_HZ
            headings.append(heading)
            places.append((place.real, place.imag))
        places_m = np.array(places) + 0.3 * wander(1.5, 2) * airborne

        velocities = np.gradient(places_m @ (1, 1j)) * RATE_HZ
        pushes = np.gradient(velocities) * RATE_HZ / g + _DRAG_RAD * velocities
        leans = gaussian_filter1d(pushes * np.exp(-1j * np.array(headings)), 5)
        tilts = np.arctan(np.c_[leans.real, -leans.imag]) + 0.015 * wander(0.25, 2)
        bodies = Rotation.from_euler("ZYX", np.c_[headings, tilts * airborne]).as_matrix()
        return cls(plan, places_m, heights_m, bodies)

    def camera(self, tick: int) -> np.ndarray:
        body = self.bodies[tick] if self.plan.is_fixed else levelled(self.bodies[tick])
        return body @ body_from_mount(np.radians(self.plan.mount_deg))

    def velocity_m_s(self, tick: int) -> np.ndarray:
        return (self.places_m[tick + 1] - self.places_m[tick - 1]) * RATE_HZ / 2


class Sensors:
    """An autopilot's attitude and barometer, with errors that last."""

    def __init__(self, airframe: Airframe, telemetry: Telemetry, rng: np.random.Generator) -> None:
        count = len(airframe.bodies)
        slow = gaussian_filter1d(rng.normal(size=(count, 4)), 5 * RATE_HZ, axis=0) * 30
        tilts_deg = (0.5, 0.5, 1) * slow[:, :3] + rng.normal(0, 0.1, (count, 3))
        errors = Rotation.from_rotvec(np.radians(np.add(tilts_deg, (0, 0, rng.normal(0, 1)))))
        self._bodies = errors.as_matrix() @ airframe.bodies
        self._heights_m = (airframe.heights_m - _STANDING_M) * rng.normal(1, 0.02)
        self._heights_m += 0.3 * slow[:, 3] + rng.normal(0, 0.1, count)
        self._ranges_m = (
            self._heights_m / airframe.bodies[:, 2, 2] if airframe.plan.has_rangefinder else None
        )
        positions_m = np.c_[airframe.places_m, airframe.heights_m]
        forces = np.gradient(np.gradient(positions_m, axis=0), axis=0) * RATE_HZ**2 + (0, 0, g)
        self._forces = np.einsum("nji,nj->ni", airframe.bodies, forces)
        self._forces += rng.normal(0, 0.05, 3) + rng.normal(0, 0.3, (count, 3))
        self._forces *= airframe.plan.has_accelerometer
        self._telemetry, self._sent = telemetry, 0

    def send_until(self, tick: int) -> None:
        for sent in range(self._sent, min(tick + 1, len(self._bodies))):
            self._telemetry.body.add(sent / RATE_HZ, self._bodies[sent])
            self._telemetry.relative_altitude_m.add(sent / RATE_HZ, self._heights_m[sent])
            self._telemetry.accelerate(sent / RATE_HZ, self._forces[sent])
            if self._ranges_m is not None:
                self._telemetry.range_m.add(sent / RATE_HZ, self._ranges_m[sent])
        self._sent = tick + 1
