"""The localiser's inputs and outputs: frames, priors, fixes and refusals. None holds the truth."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from uav_matcher.errors import InputError
from uav_matcher.geometry.camera import Camera, Lens


@dataclass(frozen=True)
class Frame:
    """A grey image (height, width) of any bit depth, as the camera took it."""

    image: np.ndarray
    camera: Camera

    def __post_init__(self) -> None:
        if self.image.ndim != 2:
            raise InputError(f"a frame must be a grey image, not of shape {self.image.shape}")
        height_px, width_px = self.image.shape
        expected_px = self.camera.height_px * width_px / self.camera.width_px
        # The same picture at another resolution is fine; a crop has another centre and field.
        if not self.image.size or abs(height_px - expected_px) > max(1, 0.01 * height_px):
            raise InputError(
                f"the image is {width_px}×{height_px}, but the calibration is for "
                f"{self.camera.width_px}×{self.camera.height_px}"
            )


@dataclass(frozen=True)
class Prior:
    """What is known beforehand; None is unknown. Angles follow `rotations.map_from_camera`."""

    lat: float | None = None
    lon: float | None = None
    radius_m: float | None = None
    agl_m: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not math.isfinite(value):
                raise InputError(f"the prior's {name} is {value}")
        if (self.lat, self.lon, self.radius_m).count(None) not in (0, 3):
            raise InputError("a position prior needs its latitude, longitude and radius")
        if abs(self.lat or 0) > 90 or abs(self.lon or 0) > 360 or (self.radius_m or 0) < 0:
            raise InputError("the prior's latitude, longitude or radius is out of range")


def worst_sigma(covariance: np.ndarray) -> float:
    """The standard deviation along the covariance's longest axis."""
    return math.sqrt(np.linalg.eigvalsh(covariance)[-1])


class Method(str, Enum):
    """Which search found a fix's place, or that optical flow carried it from an earlier fix."""

    GRID = "grid"
    DOG_ROT = "dog_rot"
    FLOW = "flow"


@dataclass(frozen=True)
class Velocity:
    """East, north and up in the map's frame, and the 3×3 covariance."""

    m_s: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class WeightedPose:
    """A place where a frame may be, with fields as in a `Fix`. Whatever probability a frame's poses
    leave is that of none being right."""

    position_m: np.ndarray
    map_from_camera: np.ndarray
    covariance: np.ndarray
    probability: float


@dataclass(frozen=True)
class Fix:
    """The camera's pose. Yaw is clockwise from true north; pitch and roll are from nadir."""

    lat: float
    lon: float
    agl_m: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    # East, north and up in the map's frame, and the camera's axes in it.
    position_m: np.ndarray
    map_from_camera: np.ndarray
    # 6×6: the position in metres, then rotation about east, north and up in radians.
    covariance: np.ndarray
    # Where in the frame (n, 2) the code matches or flow points lie that agree with the pose.
    inlier_xy_px: np.ndarray
    method: Method
    # From a tracker, for frames with times.
    velocity: Velocity | None = None
    # What the picture contradicts in the calibration, the priors or the map, with the fitted value.
    warnings: tuple[str, ...] = ()
    # From the localiser: the most probable first, which is this fix.
    hypotheses: tuple[WeightedPose, ...] = ()

    @property
    def status(self) -> str:
        return "tracked" if self.method is Method.FLOW else "fix"

    @property
    def inliers(self) -> int:
        return len(self.inlier_xy_px)

    @property
    def sigma_m(self) -> float:
        """Horizontal, in the worst direction."""
        return worst_sigma(self.covariance[:2, :2])

    @property
    def sigma_east_m(self) -> float:
        return math.sqrt(self.covariance[0, 0])

    @property
    def sigma_north_m(self) -> float:
        return math.sqrt(self.covariance[1, 1])

    @property
    def correlation_east_north(self) -> float:
        return float(self.covariance[0, 1]) / (self.sigma_east_m * self.sigma_north_m)


class Reason(str, Enum):
    """Why there is no fix. docs/locating.md says what to do about each."""

    UNREADABLE_FRAME = "unreadable_frame"
    CAMERA_MISMATCH = "camera_mismatch"
    TOO_OBLIQUE = "too_oblique"
    OFF_MAP = "off_map"
    FEW_FEATURES = "few_features"
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    CONTRADICTS_PRIOR = "contradicts_prior"
    UNCERTAIN = "uncertain"
    FROZEN = "frozen"
    OBSCURED = "obscured"
    UNCONFIRMED = "unconfirmed"
    LOST = "lost"
    FAILED = "failed"


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    detail: str
    # The log odds that the best place that was tried is right.
    evidence: float = -math.inf
    # From the localiser: the most probable first.
    hypotheses: tuple[WeightedPose, ...] = ()

    @property
    def status(self) -> str:
        return self.reason.value

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


def frame_through(image: np.ndarray, lens: Lens, source: str = "") -> Frame | Refusal:
    try:
        return Frame(image, lens if isinstance(lens, Camera) else lens.camera(*image.shape[::-1]))
    except InputError as error:
        return Refusal(Reason.CAMERA_MISMATCH, f"{source}{error}")


class State(str, Enum):
    """Of a tracker. It gives positions while tracking or coasting."""

    SEARCHING = "searching"
    TRACKING = "tracking"
    COASTING = "coasting"
    LOST = "lost"
