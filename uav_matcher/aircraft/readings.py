"""The attitude of what holds the camera, from telemetry or else from the frames' priors."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.aircraft.mounting import as_airframe
from uav_matcher.aircraft.series import Series
from uav_matcher.aircraft.telemetry import Height, Telemetry
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import map_from_camera
from uav_matcher.records import Prior

# How near its readings must be for an accelerometer to be used.
_INERTIAL_S = 0.1


@dataclass(frozen=True)
class Reading:
    """`axes` says which of yaw, pitch and roll are measured."""

    time_s: float
    carrier: np.ndarray
    axes: np.ndarray


class Readings:
    def __init__(self, telemetry: Telemetry | None) -> None:
        self._telemetry, self._priors = telemetry, Series()

    def __bool__(self) -> bool:
        """Whether there has been any attitude."""
        return bool(self._telemetry.carrier(0) if self._telemetry else self._priors)

    def mount(self, settings: AircraftSettings) -> AircraftSettings:
        """A prior's attitude is the camera's own, as a gimbal's is."""
        if self._telemetry and settings.mount != "gimbal":
            return settings
        offset_s = settings.time_offset_s if self._telemetry else 0
        return AircraftSettings(mount="gimbal", time_offset_s=offset_s)

    def note(self, prior: Prior, time_s: float) -> None:
        angles_deg = np.array([prior.yaw_deg, prior.pitch_deg, prior.roll_deg], float)
        if not self._telemetry and len(axes := np.flatnonzero(np.isfinite(angles_deg))):
            camera = map_from_camera(*np.radians(np.nan_to_num(angles_deg)))
            self._priors.add(time_s, (as_airframe(camera), axes))

    def attitude(self, time_s: float) -> Reading | None:
        """The nearest, however far off."""
        if self._telemetry:
            found = self._telemetry.carrier(time_s)
            return found and Reading(*found, np.arange(3))
        found = self._priors.nearest(time_s)
        return found and Reading(found[0], *found[1])

    def inertial(self, time_s: float) -> np.ndarray | None:
        """As `Telemetry.inertial`."""
        if not self._telemetry:
            return None
        return self._telemetry.inertial.at(time_s, _INERTIAL_S, _INERTIAL_S / 2)

    def height(self, prior: Prior, time_s: float | None) -> Height | None:
        if self._telemetry and time_s is not None:
            return self._telemetry.height(time_s)
        return None if prior.agl_m is None else Height(prior.agl_m, None)
