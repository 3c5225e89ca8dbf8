"""Attitude and height readings, to the `Prior` of a frame at its capture time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.constants import g

from uav_matcher.aircraft.mounting import (
    GIMBAL_FROM_CAMERA,
    as_airframe,
    body_from_camera,
    levelled,
)
from uav_matcher.aircraft.series import Series
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import between_rotations, camera_angles, from_quaternion
from uav_matcher.records import Prior

# How near the capture a reading must be. The fit leans on the tilt; the rest only guide the search.
_TILT_S, _HEADING_S, _HEIGHT_S = 0.1, 1.0, 2.0


def stamp_s(message: Any, arrival_s: float) -> float:
    """The header's time, or the arrival for a message that has none."""
    stamp = hasattr(message, "header") and message.header.stamp
    return (stamp and stamp.sec + 1e-9 * stamp.nanosec) or arrival_s


@dataclass(frozen=True)
class Height:
    """Above the take-off point if it `is_barometric`, or else above the ground. None is unknown."""

    read_m: float
    is_barometric: bool | None


class Telemetry:
    """Rotations are into east, north and up, with true north."""

    def __init__(self, settings: AircraftSettings) -> None:
        self._mount, self._body_from_camera = settings.mount, body_from_camera(settings)
        self.body, self.gimbal = Series(between_rotations), Series(between_rotations)
        # Along the body's down axis, and above the take-off point.
        self.range_m, self.relative_altitude_m = Series(), Series()
        # The accelerometer, less gravity, integrated twice and once (2, 3) from any start.
        self.inertial = Series()
        self._unusable_imu = False

    def take(self, role: str, message: Any, time_s: float) -> None:
        """A ROS message, and its time: `imu`, `gimbal`, `range` or `relative_altitude`."""
        if role == "imu":
            rotation = _rotation(message.orientation)
            self._unusable_imu = rotation is None or message.orientation_covariance[0] == -1
            if not self._unusable_imu:
                self.body.add(time_s, rotation)
                force = message.linear_acceleration
                self.accelerate(time_s, np.array([force.x, force.y, force.z]))
        elif role == "gimbal":
            if (rotation := _rotation(message.quaternion)) is not None:
                self.gimbal.add(time_s, rotation)
        elif role == "range":
            if message.min_range < message.range < (message.max_range or math.inf):
                self.range_m.add(time_s, float(message.range))
        elif math.isfinite(message.data):
            self.relative_altitude_m.add(time_s, float(message.data))

    def accelerate(self, time_s: float, force_m_s2: np.ndarray) -> None:
        """An accelerometer's reading, in the body's axes. Drivers with none send zeros."""
        if not 0 < np.linalg.norm(force_m_s2) < math.inf or (body := self.attitude(time_s)) is None:
            return
        last_s, (way_m, m_s) = self.inertial.nearest(time_s) or (time_s, np.zeros((2, 3)))
        elapsed_s = min(time_s - last_s, _TILT_S)
        gained_m_s = (body @ force_m_s2 - (0, 0, g)) * elapsed_s
        self.inertial.add(
            time_s, np.array([way_m + (m_s + gained_m_s / 2) * elapsed_s, m_s + gained_m_s])
        )

    def attitude(self, time_s: float) -> np.ndarray | None:
        return self.body.at(time_s, _HEADING_S)

    def carrier(self, time_s: float) -> tuple[float, np.ndarray] | None:
        """The nearest attitude of what holds the camera, and its time. A gimbal counts as an
        airframe with a camera that looks straight down."""
        if self._mount != "gimbal":
            return self.body.nearest(time_s)
        reading = self.gimbal.nearest(time_s)
        return reading and (reading[0], as_airframe(reading[1] @ GIMBAL_FROM_CAMERA))

    def height(self, time_s: float) -> Height | None:
        if (range_m := self.range_m.at(time_s, _HEIGHT_S)) is not None:
            body = self.attitude(time_s)
            return Height(range_m if body is None else range_m * float(body[2, 2]), False)
        altitude_m = self.relative_altitude_m.at(time_s, _HEIGHT_S)
        return None if altitude_m is None else Height(altitude_m, True)

    def prior(self, time_s: float) -> Prior:
        yaw_deg = pitch_deg = roll_deg = None
        if (rough := self._camera(time_s, _HEADING_S)) is not None:
            yaw_deg = math.degrees(camera_angles(rough)[0])
        if self._mount != "unknown" and (exact := self._camera(time_s, _TILT_S)) is not None:
            yaw_deg, pitch_deg, roll_deg = map(math.degrees, camera_angles(exact))
        height = self.height(time_s)
        agl_m = height.read_m if height and height.read_m > 0 else None
        return Prior(agl_m=agl_m, yaw_deg=yaw_deg, pitch_deg=pitch_deg, roll_deg=roll_deg)

    def problems(self, time_s: float) -> list[str]:
        """Of the sensors that have been heard, for a frame at this time."""
        problems = ["the Imu holds no valid orientation"] if self._unusable_imu else []
        heard = self.gimbal if self._mount == "gimbal" else self.body
        if (heard or self._mount == "gimbal") and self._camera(time_s, _HEADING_S) is None:
            whose = "gimbal " if self._mount == "gimbal" else ""
            problems.append(f"stale {whose}attitude: none within {_HEADING_S:g} s of the frame")
        # A rangefinder falls silent out of its range, which is no fault.
        if self.relative_altitude_m and self.relative_altitude_m.at(time_s, _HEIGHT_S) is None:
            problems.append(f"stale height: none within {_HEIGHT_S:g} s of the frame")
        return problems

    def _camera(self, time_s: float, within_s: float) -> np.ndarray | None:
        if self._mount == "gimbal":
            gimbal = self.gimbal.at(time_s, within_s)
            return None if gimbal is None else gimbal @ GIMBAL_FROM_CAMERA
        if (body := self.body.at(time_s, within_s)) is None:
            return None
        return (body if self._mount == "fixed" else levelled(body)) @ self._body_from_camera


def position_from(fix: Any) -> tuple[float, float] | None:
    """Latitude and longitude of a NavSatFix that has them. Some send zeros for none."""
    lat, lon = float(fix.latitude), float(fix.longitude)
    valid = fix.status.status != -1 and abs(lat) <= 90 and abs(lon) <= 360 and (lat or lon)
    return (lat, lon) if valid else None


def _rotation(quaternion: Any) -> np.ndarray | None:
    return from_quaternion(quaternion.x, quaternion.y, quaternion.z, quaternion.w)
