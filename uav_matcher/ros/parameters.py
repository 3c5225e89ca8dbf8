"""ROS parameters, generated from the settings schema."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from uav_matcher.camera import Camera
from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.ros.subscriptions import RELIABILITIES

# The other sections were fixed when the map was built.
_FLIGHT_SECTIONS = ("localize", "tracker", "aircraft", "mavlink", "runtime")


@dataclass(frozen=True)
class Parameters:
    map: Path
    map_frame: str
    # In place of CameraInfo.
    camera: Camera | None
    image_reliability: str
    settings: Settings


def read_parameters(node: Node) -> Parameters:
    def declare(name: str, default: Any, description: str) -> Any:
        # The schema checks types, and unlike ROS it takes 10 for 10.0.
        about = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        return node.declare_parameter(name, default, about).value

    map_path = declare("map", "", "The map, from `uav-matcher build-map`.")
    map_frame = declare("map_frame", "map", "The frame_id of the odometry.")
    camera = declare("camera", "", "A calibration file to use in place of CameraInfo.")
    reliability = str(declare("image_reliability", "auto", ", ".join(RELIABILITIES))).lower()
    tree = {
        section: {
            item.name: declare(f"{section}.{item.name}", item.default, item.metadata["description"])
            for item in fields(getattr(Settings(), section))
        }
        for section in _FLIGHT_SECTIONS
    }
    # ROS ignores a parameter that nobody declares, so a misspelt one would pass unseen.
    for name in node._parameter_overrides:
        if not node.has_parameter(name) and not name.startswith("qos_overrides."):
            raise InputError(f"parameters: unknown parameter {name}")
    if not map_path:
        raise InputError("parameters: set `map` to a file from `uav-matcher build-map`")
    settings = Settings.from_tree(tree, "parameters")
    if reliability not in RELIABILITIES:
        known = ", ".join(RELIABILITIES)
        raise InputError(f"parameters: image_reliability: {reliability!r} is not one of {known}")
    lens = Camera.load(Path(str(camera)).expanduser()) if camera else None
    return Parameters(Path(str(map_path)).expanduser(), str(map_frame), lens, reliability, settings)
