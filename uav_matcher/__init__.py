"""Locate a drone without GNSS by matching its camera against a map."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uav_matcher.config import Settings as Settings
    from uav_matcher.errors import InputError as InputError
    from uav_matcher.geometry.camera import Camera as Camera
    from uav_matcher.geometry.camera import FieldOfView as FieldOfView
    from uav_matcher.localize.localizer import Localizer as Localizer
    from uav_matcher.maps.build.area import Area as Area
    from uav_matcher.maps.build.builder import build_map as build_map
    from uav_matcher.navigation.tracker import Agreement as Agreement
    from uav_matcher.navigation.tracker import Tracker as Tracker
    from uav_matcher.records import Fix as Fix
    from uav_matcher.records import Frame as Frame
    from uav_matcher.records import Method as Method
    from uav_matcher.records import Prior as Prior
    from uav_matcher.records import Reason as Reason
    from uav_matcher.records import Refusal as Refusal
    from uav_matcher.records import State as State
    from uav_matcher.records import WeightedPose as WeightedPose
    from uav_matcher.reports.run import locate_flight as locate_flight
    from uav_matcher.reports.score import Score as Score

# Loaded on first use, so that the node never imports what only the ground needs.
_HOMES = {
    "Agreement": "navigation.tracker",
    "Area": "maps.build.area",
    "Camera": "geometry.camera",
    "FieldOfView": "geometry.camera",
    "Fix": "records",
    "Frame": "records",
    "InputError": "errors",
    "Localizer": "localize.localizer",
    "Method": "records",
    "Prior": "records",
    "Reason": "records",
    "Refusal": "records",
    "Score": "reports.score",
    "Settings": "config",
    "State": "records",
    "Tracker": "navigation.tracker",
    "WeightedPose": "records",
    "build_map": "maps.build.builder",
    "locate_flight": "reports.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
