"""The `matcher_node` executable."""

import contextlib
import signal
import sys

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, NavSatFix

from uav_matcher.camera import Camera
from uav_matcher.errors import InputError
from uav_matcher.localize.agreement import Agreement
from uav_matcher.localize.localizer import Localizer
from uav_matcher.records import Fix, Frame, Reason, Refusal
from uav_matcher.ros import inputs, outputs
from uav_matcher.ros.health import Health
from uav_matcher.ros.parameters import read_parameters
from uav_matcher.ros.subscriptions import CameraSubscriptions
from uav_matcher.ros.worker import NewestOnlyWorker


class MatcherNode(Node):
    def __init__(self) -> None:
        super().__init__("uav_matcher")
        parameters = read_parameters(self)
        self._localizer = Localizer(parameters.map, parameters.settings)
        self._agreement = Agreement(self._localizer)
        self._map_frame = parameters.map_frame
        self._camera: Camera | None = None

        self._fixes = self.create_publisher(NavSatFix, "~/fix", 10)
        self._odometry = self.create_publisher(Odometry, "~/odometry", 10)
        self._debug_images = self.create_publisher(Image, "~/debug_image", 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._worker = NewestOnlyWorker(self._work)
        topics = CameraSubscriptions(self, self._on_image, self._on_info)

        origin = self._localizer.map.header.origin
        facts = {
            "map": str(parameters.map),
            "map_origin": f"{origin.lat:.8f}, {origin.lon:.8f}",
            "provider": self._localizer.provider,
        }
        self._health = Health(topics.image_topic, topics.info_topic, facts)
        # On the steady clock, so that both go on while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, topics.follow, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        self.get_logger().info("ready: " + "; ".join(" ".join(fact) for fact in facts.items()))

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _on_info(self, info: CameraInfo) -> None:
        try:
            self._camera, self._health.camera_problem = inputs.camera_from(info), None
        except InputError as error:
            self._camera, self._health.camera_problem = None, f"CameraInfo: {error}"

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._health.received()
        if self._camera:
            self._worker.offer((message, self._camera))

    def _work(self, job: tuple[Image | CompressedImage, Camera]) -> None:
        self._health.started()
        try:
            self._health.finished(self._locate_and_publish(*job))
        # In flight, one frame must never end the worker.
        except Exception as error:
            self._health.finished(error)
            if self.context.ok():
                self.get_logger().error(f"matching failed: {error!r}", throttle_duration_sec=5)

    def _locate_and_publish(
        self, message: Image | CompressedImage, camera: Camera
    ) -> Fix | Refusal:
        frame = _frame_from(message, camera)
        outcome = self._agreement.locate(frame) if isinstance(frame, Frame) else frame
        self._fixes.publish(outputs.nav_sat_fix(outcome, message.header))
        if isinstance(outcome, Fix):
            self._odometry.publish(outputs.odometry(outcome, message.header, self._map_frame))
        if isinstance(frame, Frame) and self._debug_images.get_subscription_count():
            self._debug_images.publish(outputs.debug_image(frame.image, outcome, message.header))
        return outcome

    def _report(self) -> None:
        report = DiagnosticArray(
            status=[self._health.status(self.get_name(), self._worker.skipped)]
        )
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def _frame_from(message: Image | CompressedImage, camera: Camera) -> Frame | Refusal:
    try:
        image = inputs.grey_from(message)
    except InputError as error:
        return Refusal(Reason.UNREADABLE_FRAME, str(error))
    try:
        return Frame(image, camera)
    except InputError as error:
        return Refusal(Reason.CAMERA_MISMATCH, str(error))


def main() -> None:
    rclpy.init()
    try:
        node = MatcherNode()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    try:
        with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(node)
    # A signal closes the context under whichever call is running, each with its own error.
    except Exception:
        if rclpy.ok():
            raise
    finally:
        # In a terminal, Ctrl-C comes twice: from the shell, and passed on by launch.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        node.destroy_node()
        rclpy.try_shutdown()
