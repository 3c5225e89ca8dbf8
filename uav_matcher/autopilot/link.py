"""The connection to the autopilot, with its own thread and timer. It reopens when it breaks."""

import math
import select
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mavlink

from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.autopilot.feed import Feed
from uav_matcher.autopilot.listener import Listener
from uav_matcher.autopilot.positions import EARLIEST_S
from uav_matcher.config import MavlinkSettings

# Twice the 5 Hz that ArduPilot needs, so that a late message is no gap.
_TICKS_PER_S = 10
_SILENT_S, _RETRY_S = 3.0, 0.5
# The rates that the priors need, by message id. The last two are asked for only once heard.
_WANTED_HZ = {
    mavlink.MAVLINK_MSG_ID_ATTITUDE: 20,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 4,
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 2,
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS: 20,
    mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: 4,
}
_ALWAYS_WANTED = list(_WANTED_HZ)[:3]
# A stream is left alone from this share of its wanted rate, so that a faster one is never slowed.
_FAST_ENOUGH = 0.7


class Link:
    """`clock` gives the time in seconds that frames are stamped by."""

    def __init__(
        self, settings: MavlinkSettings, telemetry: Telemetry, clock: Callable[[], float]
    ) -> None:
        self._settings, self._clock = settings, clock
        self.autopilot = Listener(telemetry)
        self.feed = Feed(settings, self.autopilot)
        self._broken: str | None = None
        self._stranger: int | None = None
        # On the steady clock.
        self._heartbeat_s = -math.inf
        # Messages since the last request, by their sender's component and their id.
        self._counts: Counter[tuple[int, int]] = Counter()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mavlink", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        # A TCP connect cannot be interrupted.
        self._thread.join(1.0)

    def problems(self) -> list[str]:
        settings = self._settings
        if self._broken:
            return [f"the MAVLink link {settings.endpoint} is down: {self._broken}"]
        if not self._has_heartbeat:
            other = f", only from system {self._stranger}" if self._stranger else ""
            return [f"no heartbeat from system {settings.system_id} on {settings.endpoint}{other}"]
        if problem := self.feed.problem(self._clock()):
            return [problem]
        if self.feed.kind == "odometry" and not self.autopilot.origin:
            return ["the autopilot has no origin, which ODOMETRY is measured from"]
        if self.feed.kind == "gps_input" and self._clock() < EARLIEST_S:
            return ["the date is not set, so GPS_INPUT has no GPS week"]
        return []

    @property
    def _has_heartbeat(self) -> bool:
        return time.monotonic() - self._heartbeat_s < _SILENT_S

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(_open(self._settings.endpoint)) as port:
                    self._broken = None
                    self._serve(port)
            # In flight, nothing may end this thread.
            except Exception as error:
                self._broken = str(error)
                self._stopping.wait(_RETRY_S)

    def _serve(self, port: Any) -> None:
        # A coder of our own: the connection's speaks MAVLink 1 unless the environment says so.
        component = mavlink.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY
        coder = mavlink.MAVLink(port, self._settings.system_id, component)
        coder.robust_parsing = True
        stream, tick = not self._settings.endpoint.startswith("udp"), 0
        due_s, read_s = time.monotonic(), math.inf
        while not self._stopping.is_set():
            if select.select([port.fd], [], [], max(due_s - time.monotonic(), 0))[0]:
                if data := port.recv(4096):
                    read_s = time.monotonic()
                    for message in coder.parse_buffer(data) or ():
                        self._take(coder, message)
                elif stream:
                    raise ConnectionError("closed by the other end")
            if (now_s := time.monotonic()) < due_s:
                continue
            if stream and now_s - read_s > _SILENT_S:
                raise ConnectionError("fallen silent")
            if message := self.feed.message(self._clock()):
                coder.send(message)
            if tick % _TICKS_PER_S == 0:
                self._ask(coder)
            tick, due_s = tick + 1, max(due_s + 1 / _TICKS_PER_S, now_s + 0.5 / _TICKS_PER_S)

    def _take(self, coder: Any, message: Any) -> None:
        kind = message.get_type()
        if kind == "BAD_DATA":
            return
        if message.get_srcSystem() != self._settings.system_id:
            if kind == "HEARTBEAT" and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
                self._stranger = message.get_srcSystem()
        else:
            component = message.get_srcComponent()
            if kind == "HEARTBEAT" and component == mavlink.MAV_COMP_ID_AUTOPILOT1:
                self._heartbeat_s = time.monotonic()
            self._counts[component, message.get_msgId()] += 1
            # With an answer, PX4 can put our stamps on its own clock.
            if kind == "TIMESYNC" and not message.tc1:
                coder.timesync_send(round(1e9 * self._clock()), message.ts1)
            self.autopilot.take(message, self._clock())

    def _ask(self, coder: Any) -> None:
        """Once a second, since an autopilot forgets what was asked when it reboots."""
        onboard, none = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
        coder.heartbeat_send(onboard, none, 0, 0, mavlink.MAV_STATE_ACTIVE)
        counts, self._counts = self._counts, Counter()
        if not self._has_heartbeat:
            return
        autopilot = mavlink.MAV_COMP_ID_AUTOPILOT1
        streams = dict.fromkeys([*((autopilot, always) for always in _ALWAYS_WANTED), *counts])
        commands = [
            (component, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, kind, 1e6 / _WANTED_HZ[kind])
            for component, kind in streams
            if counts[component, kind] < _FAST_ENOUGH * _WANTED_HZ.get(kind, 0)
        ]
        if self.feed.kind == "odometry":
            origin = mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN
            commands.append((autopilot, mavlink.MAV_CMD_REQUEST_MESSAGE, origin, 0))
        for component, command, *values in commands:
            coder.command_long_send(
                self._settings.system_id, component, command, 0, *values, *[0] * 5
            )


def _open(endpoint: str) -> Any:
    if not endpoint.startswith("/"):
        return mavutil.mavlink_connection(endpoint, retries=1)
    # Directly, since pymavlink takes a path with a colon for a UDP address.
    device, baud = endpoint.split(",")
    port = mavutil.mavserial(device, int(baud))
    # A device that has stopped reading must not block this thread.
    port.port.write_timeout = _RETRY_S
    return port
