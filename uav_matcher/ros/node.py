"""The `matcher_node` executable."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix
from std_msgs.msg import Header, String

from uav_matcher.aircraft.images import camera_from, frame_from
from uav_matcher.aircraft.mounting import lever_arm_m
from uav_matcher.aircraft.telemetry import Telemetry, stamp_s
from uav_matcher.aircraft.vehicle import Vehicle
from uav_matcher.errors import InputError
from uav_matcher.geometry.camera import Camera
from uav_matcher.navigation.live.tracker import LiveTracker
from uav_matcher.navigation.live.worker import NewestOnlyWorker
from uav_matcher.records import Fix, Frame, Refusal, State
from uav_matcher.ros import outputs
from uav_matcher.ros.health import Health
from uav_matcher.ros.parameters import read_parameters
from uav_matcher.ros.priors import now_s, subscribe_priors
from uav_matcher.ros.running import run
from uav_matcher.ros.subscriptions import LOSSY, CameraSubscriptions

if TYPE_CHECKING:
    from uav_matcher.autopilot.link import Link

_STALLED_S, _ENOUGH_ARRIVING = 10.0, 0.5
# After the first fix, the frames that waited for it are answered together.
_OUTPUT_DEPTH = 100


@dataclass(frozen=True)
class _Taken:
    header: Header
    capture_s: float
    # Kept only while someone wants the debug image.
    frame: Frame | Refusal | None


class MatcherNode(Node):
    def __init__(self) -> None:
        super().__init__("uav_matcher")
        self._given = given = read_parameters(self)
        self._aircraft = given.settings.aircraft
        # The frames' pictures are small, and the other cores are the matcher's.
        cv2.setNumThreads(1)
        self._camera = given.camera
        self._camera_problem: str | None = None
        self._telemetry, self._health = Telemetry(self._aircraft), Health()
        self._tracker = LiveTracker(
            given.map, given.settings, self._telemetry, self._answer, self._failed
        )
        self._state: State | None = None
        self._link = self._open_link()

        self._fixes = self.create_publisher(NavSatFix, "~/fix", _OUTPUT_DEPTH)
        self._odometry = self.create_publisher(Odometry, "~/odometry", _OUTPUT_DEPTH)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._states = self.create_publisher(String, "~/state", latched)
        self._debug_images = self.create_publisher(Image, "~/debug_image", 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._worker = NewestOnlyWorker(self._follow)
        subscribe_priors(self, self._telemetry, self._on_start)
        self._topics = CameraSubscriptions(
            self, self._on_image, self._on_info, given.settings.node.image_reliability
        )

        # On the steady clock, so that they go on while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._topics.follow, clock=steady)
        self.create_timer(0.2, self._publish_state, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        self.get_logger().info("ready: " + "; ".join(f"{k} {v}" for k, v in self._facts().items()))

    def destroy_node(self) -> None:
        if self._link:
            self._link.stop()
        self._worker.stop()
        self._tracker.stop()
        super().destroy_node()

    def _open_link(self) -> "Link | None":
        settings = self._given.settings.mavlink
        if not settings.endpoint or "--no-mavlink" in sys.argv:
            return None
        if self.get_parameter("use_sim_time").value and not settings.in_simulation:
            self.get_logger().warning("MAVLink stays closed: simulated time may be a replay")
            return None
        # Only now, since pymavlink is slow to load.
        from uav_matcher.autopilot.link import Link

        return Link(settings, self._telemetry, lambda: now_s(self))

    def _on_start(self, place: tuple[float, float] | None) -> None:
        schedule = self._tracker.navigator.schedule
        schedule.start = place or schedule.start

    def _on_info(self, info: CameraInfo) -> None:
        if self._given.camera:
            return
        try:
            self._camera = camera_from(info, self._topics.image_topic)
        except InputError as error:
            self._camera, self._camera_problem = None, f"CameraInfo: {error}"

    def _on_image(self, message: Image | CompressedImage) -> None:
        capture_s = stamp_s(message, now_s(self)) + self._aircraft.time_offset_s
        self._health.received(capture_s, stamped=bool(stamp_s(message, 0)))
        if self._camera:
            self._worker.offer((message, self._camera, capture_s))

    def _follow(self, job: tuple[Image | CompressedImage, Camera, float]) -> None:
        message, camera, capture_s = job
        try:
            if self._link:
                navigator, autopilot = self._tracker.navigator, self._link.autopilot
                self._on_start(autopilot.position)
                navigator.takeoff = navigator.takeoff or autopilot.standing_at
            frame = frame_from(message, camera)
            shown = self._debug_images.get_subscription_count()
            taken = _Taken(message.header, capture_s, frame if shown else None)
            self._tracker.offer(taken, frame, self._telemetry.prior(capture_s), capture_s)
        # In flight, one frame must never end the worker.
        except Exception as error:
            self._failed(f"tracking failed: {error!r}")

    def _answer(self, taken: _Taken, outcome: Fix | Refusal) -> None:
        try:
            self._publish(taken, outcome)
        except Exception as error:
            self._failed(f"publishing failed: {error!r}")

    def _publish(self, taken: _Taken, outcome: Fix | Refusal) -> None:
        vehicle, names = None, self._given.settings.node
        stamp = outputs.capture_stamp(taken.header, taken.capture_s, self._aircraft.time_offset_s)
        camera = Header(stamp=stamp, frame_id=taken.header.frame_id)
        # With no lever arm the fix is still the camera's, and a consumer's own transform applies.
        body = (
            Header(stamp=stamp, frame_id=names.base_frame)
            if any(lever_arm_m(self._aircraft))
            else camera
        )
        if isinstance(outcome, Fix):
            origin = self._tracker.map.header.origin
            attitude = self._telemetry.attitude(taken.capture_s)
            vehicle = Vehicle.of(outcome, origin, self._aircraft, attitude)
            if self._link:
                navigator = self._tracker.navigator
                capture_s = taken.capture_s + navigator.time_offset_s
                self._link.feed.offer(vehicle, capture_s, navigator.jumps)
            self._odometry.publish(outputs.odometry(outcome, camera, names.map_frame))
        elif self._link and self._tracker.navigator.state in (State.LOST, State.SEARCHING):
            self._link.feed.withdraw()
        self._fixes.publish(outputs.nav_sat_fix(vehicle, body))
        self._health.answered(outcome, now_s(self) - taken.capture_s)
        if isinstance(taken.frame, Frame):
            self._debug_images.publish(
                outputs.debug_image(taken.frame.image, outcome, taken.header)
            )

    def _failed(self, cause: str) -> None:
        self._health.warn("failed", cause, DiagnosticStatus.ERROR)
        if self.context.ok():
            self.get_logger().error(cause, throttle_duration_sec=5)

    def _publish_state(self) -> State:
        state = self._tracker.state
        if state is not self._state:
            self._state = state
            self._states.publish(String(data=state.value))
        return state

    def _report(self) -> None:
        state, errors = self._publish_state(), []
        if not self._health.has_images:
            errors.append(self._topics.why_no_images())
        elif not self._camera:
            errors.append(self._camera_problem or f"no CameraInfo on {self._topics.info_topic}")
        if self._tracker.busy_s > _STALLED_S:
            errors.append(f"matching has stalled: one frame has taken {self._tracker.busy_s:.0f} s")
        warnings = self._tracker.problems() + self._telemetry.problems(self._health.stamp_s)
        if self._topics.best_effort and self._health.share_arriving < _ENOUGH_ARRIVING:
            warnings.append(f"the camera is uneven, or {LOSSY}")
        warnings = [] if errors else warnings
        warnings += self._link.problems() if self._link else []
        counts = {"skipped": self._worker.skipped, "match_ms": f"{1e3 * self._tracker.match_s:.0f}"}
        fitted = calibration.facts() if (calibration := self._tracker.navigator.calibration) else {}
        facts = self._facts() | fitted | counts
        status = self._health.status(self.get_name(), state, errors, warnings, facts)
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _facts(self) -> dict[str, str]:
        origin = self._tracker.map.header.origin
        return {
            "map": str(self._given.map),
            "map_origin": f"{origin.lat:.8f}, {origin.lon:.8f}",
            "provider": self._tracker.matcher.provider,
            "mount": self._aircraft.mount,
            "mavlink": self._link.feed.kind if self._link else "closed",
        }


def main() -> None:
    run(MatcherNode, rclpy.spin)
