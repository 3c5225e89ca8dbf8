"""The one settings schema. Files, maps and ROS parameters are all checked against it."""

import difflib
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import jsonschema

from uav_matcher.errors import InputError
from uav_matcher.files import parse_number, read_yaml

# The first is the default.
SHIPPED_MODELS = ("slim", "full")
DENSE_MODEL = "dense"
POOLINGS = ("mean", "weighted", "asv_1s", "asv_1m")
MOST_SCALES = 20

_SCALE = {"type": "number", "minimum": 0.1, "maximum": 10}
_SCALE_RANGE = {
    "properties": {
        "smallest": _SCALE,
        "largest": _SCALE,
        "count": {"type": "integer", "minimum": 1, "maximum": MOST_SCALES},
    },
    "required": ["smallest", "largest", "count"],
    "additionalProperties": False,
}


def scale_range(smallest: float, largest: float, count: int) -> tuple[float, ...]:
    """ASV's (λs, λl, n): evenly spaced, to three decimals. A single scale lies midway."""
    shares = [step / (count - 1) for step in range(count)] if count > 1 else [0.5]
    return tuple(round(smallest + share * (largest - smallest), 3) for share in shares)


def _check(name: str, value: Any, rule: Mapping[str, Any]) -> None:
    value = list(value) if isinstance(value, tuple) else value
    for error in jsonschema.Draft7Validator(dict(rule)).iter_errors(value):
        raise InputError(f"{name}: {error.message}")
    # NaN slips through any range.
    values = value if isinstance(value, list) else [value]
    if any(isinstance(item, float) and math.isnan(item) for item in values):
        raise InputError(f"{name}: nan is not a number")


def _setting(default: Any, description: str, **rule: Any) -> Any:
    return field(default=default, metadata={"description": description, **rule})


def _number(default: float, minimum: float, maximum: float, description: str) -> Any:
    kind = "integer" if isinstance(default, int) else "number"
    return _setting(default, description, type=kind, minimum=minimum, maximum=maximum)


@dataclass(frozen=True)
class _Section:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if "enum" in setting.metadata and isinstance(value, str):
                value = value.strip().lower()
            elif setting.metadata.get("type") in ("number", "integer") and isinstance(value, str):
                # YAML leaves a number as text if it is quoted, or has a decimal comma.
                value = parse_number(value, f"{setting.name}:")
            _check(setting.name, value, setting.metadata)
            kind: Any = type(setting.default)
            object.__setattr__(self, setting.name, kind(value))


@dataclass(frozen=True)
class DescriptorSettings(_Section):
    """How images become codes. A map stores these, and frames are described the map's way."""

    model: str = _setting(
        "", "For keypoints: slim (also if empty), full, or an ONNX file.", type="string"
    )
    code: str = _setting(
        "three_quantile",
        "three_quantile (256 bits), median (128 bits), or asv_2m (384 bits) of asv_1m's votes.",
        enum=["three_quantile", "median", "asv_2m"],
    )
    patch_scales: tuple[float, ...] = _setting(
        (1.48, 2.83),
        "The scales to describe a keypoint at: a list, or {smallest, largest, count}.",
        type="array",
        minItems=1,
        maxItems=MOST_SCALES,
        items=_SCALE,
    )
    pooling: str = _setting("mean", "How the scales' descriptors become one.", enum=list(POOLINGS))
    base: str = _setting("hardnet", "What describes one scale.", enum=["hardnet", "sift"])
    dense_model: str = _setting(
        "", "For whole images: dense (also if empty), or an ONNX file.", type="string"
    )

    def __post_init__(self) -> None:
        scales: Any = self.patch_scales
        if isinstance(scales, dict):
            _check("patch_scales", scales, _SCALE_RANGE)
            if scales["smallest"] > scales["largest"]:
                raise InputError("patch_scales: the smallest is larger than the largest")
            scales = scale_range(scales["smallest"], scales["largest"], int(scales["count"]))
            object.__setattr__(self, "patch_scales", scales)
        super().__post_init__()
        if self.pooling != "mean" and len(set(self.patch_scales)) < 2:
            raise InputError(f"pooling: {self.pooling} needs two or more different patch_scales")
        if self.code == "asv_2m" and self.pooling != "asv_1m":
            raise InputError("code: asv_2m cuts the votes of `pooling: asv_1m`; set that too")


@dataclass(frozen=True)
class MapSettings(_Section):
    """How imagery becomes a map."""

    pixel_m: float = _number(0.5, 0.02, 1000, "The map's pixel. Coarser imagery keeps its own.")
    georeference_sigma_m: float = _number(
        5.0, 0, 1000, "How far off the imagery may lie (1σ per axis). Part of every covariance."
    )


@dataclass(frozen=True)
class LocalizeSettings(_Section):
    """How a frame is matched, and what counts as a fix."""

    dense_grid: bool = _setting(
        True, "Search the map's dense codes too. False searches by DOG+Rot alone.", type="boolean"
    )
    max_keypoints: int = _number(500, 50, 20_000, "Keypoints described per DOG+Rot search.")
    max_sigma_m: float = _number(
        0.0, 0, 10_000, "Refuse a fix less certain than this. 0 lets the limit grow with height."
    )
    tilt_sigma_deg: float = _number(2.0, 0.01, 30, "The accuracy of a given pitch and roll (1σ).")
    ground_slope_deg: float = _number(
        2.0, 0.01, 45, "The ground's typical slope (1σ), where the map has no terrain model."
    )


@dataclass(frozen=True)
class TrackerSettings(_Section):
    """What the tracker takes for granted."""

    max_speed_m_s: float = _number(
        50.0, 1, 1000, "Over the ground. A fix that would need more counts as a jump."
    )
    start_lat: float = _number(0.0, -90, 90, "Where to look first.")
    start_lon: float = _number(0.0, -180, 360, "Where to look first.")
    start_radius_m: float = _number(300.0, 1, 4e7, "Around a start position from any source.")
    takeoff_lat: float = _number(0.0, -90, 90, "Where the aircraft stands at the first frame.")
    takeoff_lon: float = _number(0.0, -180, 360, "Where the aircraft stands at the first frame.")
    max_sigma_m: float = _number(
        100.0, 1, 10_000, "Between map fixes, positions end when sigma has grown to this."
    )


@dataclass(frozen=True)
class AircraftSettings(_Section):
    """How the camera sits on the aircraft, and what the map's heights mean."""

    mount: str = _setting(
        "unknown",
        "fixed, stabilised, gimbal, or unknown, which the tracker finds out in flight.",
        enum=["unknown", "fixed", "stabilised", "gimbal"],
    )
    # Not lists, since ROS refuses one that mixes 0 and 0.5.
    mount_yaw_deg: float = _number(0.0, -360, 360, "The image's top, clockwise from the nose.")
    mount_pitch_deg: float = _number(0.0, -65, 65, "From straight down toward the image's top.")
    mount_roll_deg: float = _number(0.0, -65, 65, "From straight down toward the image's right.")
    camera_forward_m: float = _number(0.0, -50, 50, "The camera's place, from the autopilot.")
    camera_left_m: float = _number(0.0, -50, 50, "The camera's place, from the autopilot.")
    camera_up_m: float = _number(0.0, -50, 50, "The camera's place, from the autopilot.")
    time_offset_s: float = _number(
        0.0, -10, 10, "Added to an image's stamp to give its capture time."
    )
    height_datum: str = _setting(
        "unknown",
        "What altitudes are above: msl, ellipsoid, or unknown, with which none is sent.",
        enum=["unknown", "msl", "ellipsoid"],
    )
    ground_altitude_m: float = _number(
        0.0,
        -500,
        9000,
        "The altitude of the map's zero: its flat ground, or the terrain model's 0.",
    )


@dataclass(frozen=True)
class MavlinkSettings(_Section):
    """The link to the autopilot."""

    endpoint: str = _setting(
        "", "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/PORT,BAUD.", type="string"
    )
    message: str = _setting(
        "auto",
        "What carries the position. auto goes by the autopilot's make; none only listens.",
        enum=["auto", "gps_input", "global_position_sensor", "odometry", "none"],
    )
    system_id: int = _number(1, 1, 255, "The autopilot's. Other vehicles are ignored.")
    gps_id: int = _number(0, 0, 1, "For GPS_INPUT: 0 is ArduPilot's GPS1, and 1 its GPS2.")
    sensor_id: int = _number(1, 1, 255, "For GLOBAL_POSITION_SENSOR: PX4's EKF2_AGP0_ID.")
    in_simulation: bool = _setting(
        False, "Open the link on simulated time too, for a simulated autopilot.", type="boolean"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # pymavlink would take anything else for a log to read, or a program to run.
        found = re.fullmatch(r"(?:udp|udpin|udpout|tcp):[\w.-]+:(\d+)|/[^,]+,\d+|", self.endpoint)
        if not found or int(found[1] or 0) > 65535:
            forms = self.__dataclass_fields__["endpoint"].metadata["description"]
            raise InputError(f"endpoint: {self.endpoint!r} is not one of {forms}")


@dataclass(frozen=True)
class RuntimeSettings(_Section):
    """Where the network runs."""

    provider: str = _setting(
        "auto",
        "auto, tensorrt, cuda or cpu. A named provider that does not load is an error.",
        enum=["auto", "tensorrt", "cuda", "cpu"],
    )
    threads: int = _number(0, 0, 256, "CPU threads for the network and OpenCV; 0 for all cores.")
    fp16: bool = _setting(True, "Half precision on a GPU.", type="boolean")
    int8: bool = _setting(True, "8-bit integers on a CPU, for speed.", type="boolean")
    engine_cache: str = _setting(
        "~/.cache/uav_matcher", "The folder for TensorRT's engines.", type="string"
    )


@dataclass(frozen=True)
class NodeSettings(_Section):
    """The node's own. As ROS parameters they have no prefix."""

    map_frame: str = _setting("map", "The frame_id of the odometry.", type="string")
    base_frame: str = _setting(
        "base_link", "The frame_id of the fix, once a lever arm is set.", type="string"
    )
    camera: str = _setting("", "A calibration file to use in place of CameraInfo.", type="string")
    image_reliability: str = _setting(
        "auto", "auto, reliable or best_effort.", enum=["auto", "reliable", "best_effort"]
    )


@dataclass(frozen=True)
class Settings:
    descriptor: DescriptorSettings = field(default_factory=DescriptorSettings)
    map: MapSettings = field(default_factory=MapSettings)
    localize: LocalizeSettings = field(default_factory=LocalizeSettings)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    aircraft: AircraftSettings = field(default_factory=AircraftSettings)
    mavlink: MavlinkSettings = field(default_factory=MavlinkSettings)
    runtime: RuntimeSettings = field(default_factory=RuntimeSettings)
    node: NodeSettings = field(default_factory=NodeSettings)

    @classmethod
    def load(cls, path: Path | str) -> "Settings":
        """Read a settings file or a ROS parameter file. What it leaves out keeps its default."""
        path = Path(path)
        tree = read_yaml(path)
        if (parameters := _ros_parameters(tree, str(path))) is not None:
            tree = settings_tree(parameters)
        descriptor = tree.get("descriptor")
        if isinstance(descriptor, dict):
            for name in ("model", "dense_model"):
                model = descriptor.get(name)
                if isinstance(model, str) and model not in ("", *SHIPPED_MODELS, DENSE_MODEL):
                    descriptor[name] = str(path.parent / Path(model).expanduser())
        return cls.from_tree(tree, str(path))

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any], source: str) -> "Settings":
        """Build from `{section: {setting: value}}`; errors name `source`."""
        kinds = {section.name: type(getattr(cls(), section.name)) for section in fields(cls)}
        known = [f"{name}.{item.name}" for name, kind in kinds.items() for item in fields(kind)]
        sections = {}
        for name, values in tree.items():
            if name not in kinds:
                raise _unknown(source, name, [*kinds, *known])
            if not isinstance(values, dict | None):
                raise InputError(f"{source}: {name} must hold indented `setting: value` lines")
            for key in values or {}:
                if f"{name}.{key}" not in known:
                    raise _unknown(source, f"{name}.{key}", known)
            try:
                sections[name] = kinds[name](**(values or {}))
            except InputError as error:
                raise InputError(f"{source}: {name}.{error}") from error
        return cls(**sections)


def settings_tree(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """ROS parameters, by their dotted names, as `Settings.from_tree` takes them."""
    tree: dict[str, Any] = {}
    for name, value in parameters.items():
        if name not in ("map", "use_sim_time") and not name.startswith("qos_overrides."):
            section, _, key = (name if "." in name else f"node.{name}").partition(".")
            values = tree.setdefault(section, {})
            # Only a range of scales has parts of its own.
            if key.startswith("patch_scales.") and isinstance(
                values.setdefault("patch_scales", {}), dict
            ):
                values, key = values["patch_scales"], key.partition(".")[2]
            values[key] = value
    return tree


def _ros_parameters(tree: Mapping[str, Any], source: str) -> dict[str, Any] | None:
    """Those that a ROS parameter file gives the node, by dotted name. None for any other file."""
    nodes: dict[str, dict[str, Any]] = {}
    for name, value in _dotted(tree):
        node, found, parameter = name.partition(".ros__parameters.")
        if found:
            nodes.setdefault(node.replace(".", "/").strip("/"), {})[parameter] = value
    if not nodes:
        return None
    ours = [node for node in nodes if node.rpartition("/")[2] == "uav_matcher"]
    chosen = [node for node in nodes if node in ours or node.endswith("*")] or list(nodes)[:1]
    # A file for a single node may be for ours under another name.
    if len(ours) > 1 or (len(nodes) > 1 and not (ours or chosen[0].endswith("*"))):
        raise InputError(f"{source}: which of the nodes {', '.join(nodes)} is meant? Keep only one")
    return {name: value for node in chosen for name, value in nodes[node].items()}


def _dotted(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _unknown(source: str, name: object, known: Iterable[str]) -> InputError:
    similar = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    hint = "".join(f"; did you mean {' → '.join(match.split('.'))}?" for match in similar)
    return InputError(f"{source}: unknown setting {name}{hint}")
