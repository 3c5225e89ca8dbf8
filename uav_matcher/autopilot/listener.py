"""MAVLink messages from one autopilot, to telemetry, its make and its local origin."""

import math
from collections import defaultdict, deque
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from uav_matcher.aircraft.mounting import levelled
from uav_matcher.aircraft.ned import from_ned_angles, swapped
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.autopilot.origin import Origin
from uav_matcher.geometry.rotations import about_up, from_quaternion

_CLOCK_WINDOW_S, _REBOOT_S = 10.0, 1.0
# A fix that can mark the take-off: its accuracy and HDOP, and the aircraft's height and speed.
_GOOD_FIX_M, _GOOD_HDOP, _STANDING_M, _STANDING_M_S = 3.0, 2.0, 2.0, 1.0


class BootClock:
    """A sender's time since boot on our clock. The quickest recent message shows the offset."""

    def __init__(self) -> None:
        self._boot_s = 0.0
        # Arrivals and offsets, both rising.
        self._offsets: deque[tuple[float, float]] = deque()

    def time_s(self, boot_ms: int, now_s: float) -> float:
        boot_s, offsets = boot_ms / 1000, self._offsets
        if boot_s < self._boot_s - _REBOOT_S:
            offsets.clear()
        self._boot_s = boot_s
        while offsets and offsets[-1][1] >= now_s - boot_s:
            offsets.pop()
        offsets.append((now_s, now_s - boot_s))
        while offsets[0][0] < now_s - _CLOCK_WINDOW_S:
            offsets.popleft()
        return boot_s + offsets[0][1]


class Listener:
    """`position` may be an echo of ours, so it serves only as a place to start looking.

    `standing_at` is the receiver's last good fix on the ground, until the aircraft leaves it.
    """

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._clocks: dict[int, BootClock] = defaultdict(BootClock)
        self.make: int | None = None
        self.position: tuple[float, float] | None = None
        self.standing_at: tuple[float, float] | None = None
        self._is_standing = False
        self.origin: Origin | None = None

    def take(self, message: Any, now_s: float) -> None:
        kind, component = message.get_type(), message.get_srcComponent()
        if kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            self._gimbal(message, self._clocks[component].time_s(message.time_boot_ms, now_s))
        elif component != mavlink.MAV_COMP_ID_AUTOPILOT1:
            return
        elif kind == "HEARTBEAT":
            self.make = message.autopilot
        elif kind == "GPS_GLOBAL_ORIGIN":
            if place := _place(message.latitude, message.longitude):
                self.origin = Origin(*place, message.altitude / 1000)
        elif kind == "GPS_RAW_INT":
            # An accuracy of 0 is none given.
            is_good = message.fix_type >= 3 and message.h_acc <= 1000 * _GOOD_FIX_M
            if is_good and self._is_standing and message.eph <= 100 * _GOOD_HDOP:
                self.standing_at = _place(message.lat, message.lon)
        elif kind in ("ATTITUDE", "GLOBAL_POSITION_INT", "DISTANCE_SENSOR"):
            self._reading(
                kind, message, self._clocks[component].time_s(message.time_boot_ms, now_s)
            )

    def _reading(self, kind: str, message: Any, time_s: float) -> None:
        if kind == "ATTITUDE":
            angles = np.array([message.roll, message.pitch, message.yaw])
            if np.isfinite(angles).all():
                self._telemetry.body.add(time_s, from_ned_angles(*angles))
        elif kind == "GLOBAL_POSITION_INT":
            self._telemetry.relative_altitude_m.add(time_s, message.relative_alt / 1000)
            self.position = _place(message.lat, message.lon)
            is_still = math.hypot(message.vx, message.vy, message.vz) < 100 * _STANDING_M_S
            self._is_standing = is_still and abs(message.relative_alt) < 1000 * _STANDING_M
            self.standing_at = self.standing_at if self._is_standing else None
        elif (
            message.orientation == mavlink.MAV_SENSOR_ROTATION_PITCH_270
            and message.min_distance < message.current_distance < message.max_distance
        ):
            self._telemetry.range_m.add(time_s, message.current_distance / 100)

    def _gimbal(self, message: Any, time_s: float) -> None:
        w, x, y, z = message.q
        rotation = from_quaternion(x, y, z, w)
        if rotation is None or message.failure_flags:
            return
        rotation, flags = swapped(rotation), message.flags
        from_north = flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME or (
            flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK
            and not flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        )
        if not from_north:
            if (body := self._telemetry.attitude(time_s)) is None:
                return
            rotation = levelled(body) @ about_up(-math.pi / 2) @ rotation
        self._telemetry.gimbal.add(time_s, rotation)


def _place(lat_e7: int, lon_e7: int) -> tuple[float, float] | None:
    valid = (lat_e7 or lon_e7) and abs(lat_e7) <= 90e7 and abs(lon_e7) <= 180e7
    return (lat_e7 / 1e7, lon_e7 / 1e7) if valid else None
