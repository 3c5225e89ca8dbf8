"""The `bag_player` executable: a bag's inputs for the node, and nothing else, on simulated time.

A recorded command or position is never played, so a replay cannot reach an autopilot.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uav_matcher.aircraft.images import lens_of
from uav_matcher.errors import InputError
from uav_matcher.flights.bags.salvage import Record
from uav_matcher.flights.bags.storage import TYPES, Bag
from uav_matcher.flights.bags.topics import ROLES, choose_topics
from uav_matcher.ros.priors import SENSORS
from uav_matcher.ros.running import run

_KINDS = {kind.__name__: kind for kind in (Image, CompressedImage, CameraInfo, *SENSORS.values())}
# For discovery to finish at the start, and for the last match at the end.
_SETTLE_S, _LINGER_S = 1.0, 3.0
_TICK_S, _RECEIPT_S = 0.01, 10


class BagPlayer(Node):
    def __init__(self) -> None:
        super().__init__("bag_player")
        loose = ParameterDescriptor(dynamic_typing=True)
        self._bag = Bag(Path(str(self.declare_parameter("bag", "", loose).value)).expanduser())
        self._rate = self.declare_parameter("rate", 1.0, loose).value
        if not (isinstance(self._rate, int | float) and self._rate > 0):
            raise InputError(f"rate: {self._rate!r} is not a number above 0")
        asked = {role: self.declare_parameter(role, "").value for role in ROLES}
        asked = {role: topic for role, topic in asked.items() if topic} | {"gnss": ""}
        topics = choose_topics(self._bag, asked)
        self.get_logger().info(", ".join(f"{role}={topic}" for role, topic in topics.items()))
        self._clock_out = self.create_publisher(Clock, "/clock", 10)
        self._outputs = {
            topic: self.create_publisher(_KINDS[self._bag.topics[topic].split("/")[-1]], role, 10)
            for role, topic in topics.items()
        }
        self._topics = topics

    def play(self) -> None:
        while not self._outputs[self._topics["image"]].get_subscription_count():
            rclpy.spin_once(self, timeout_sec=0.1)
        time.sleep(_SETTLE_S)
        start: Any = None
        # The node may find us seconds after we found it, so the clock waits for one receipt.
        unheard = {self._topics["image"], self._topics.get("camera_info")}
        for record in self._bag.records(self._outputs):
            start = start or (record.time_ns, time.monotonic())
            while (now_ns := self._now_ns(*start)) < record.time_ns:
                self._tick(now_ns)
                time.sleep(min(_TICK_S, (record.time_ns - now_ns) / 1e9 / self._rate))
            self._tick(now_ns)
            with suppress(InputError):
                self._outputs[record.topic].publish(self._serialised(record))
            if record.topic in unheard:
                unheard.clear()
                self._outputs[record.topic].wait_for_all_acked(Duration(seconds=_RECEIPT_S))
                start = now_ns, time.monotonic()
        time.sleep(_LINGER_S)
        self.get_logger().info("the bag has ended")

    def _serialised(self, record: Record) -> bytes:
        if record.topic != self._topics.get("camera_info"):
            return self._bag.cdr(record)
        # The node does not see the topic's name, which tells whether images are rectified.
        info = self._bag.message(record)
        info.k, info.distortion_model, info.d = lens_of(info, self._topics["image"])
        return bytes(TYPES.serialize_cdr(info, record.kind))

    def _now_ns(self, first_ns: int, started_s: float) -> int:
        return first_ns + round(1e9 * self._rate * (time.monotonic() - started_s))

    def _tick(self, time_ns: int) -> None:
        seconds, nanoseconds = divmod(time_ns, 10**9)
        self._clock_out.publish(Clock(clock=Time(sec=seconds, nanosec=nanoseconds)))


def main() -> None:
    run(BagPlayer, BagPlayer.play)
