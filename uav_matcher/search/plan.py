"""What a prior means for the search: where to look, and at which heights, headings and tilts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.features.cells import CELL_PX
from uav_matcher.geometry.camera import Camera
from uav_matcher.maps.format import CODE_LAYERS, Header
from uav_matcher.maps.grid import Bounds
from uav_matcher.records import Prior
from uav_matcher.registration.overlay import LARGEST_VIEW_PX, level_for
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import Footprint, RectifiedImage, rectify_level

# What one pass of the network tolerates, either way: in log height, and in heading.
_HEIGHT_REACH, _HEADINGS = 0.3, 12
YAW_REACH_RAD = math.pi / _HEADINGS
# Where a level view does not match and no pitch is given: 40° off, in each of six directions.
_TILTS_RAD = [0.7 * np.array([0, math.cos(a), math.sin(a)]) for a in np.arange(6) * math.pi / 3]
# An unknown tilt moves the view by up to this many heights before it needs a search of its own.
_TILT_RUN = 0.5
# A frame that covers fewer map pixels holds too little to match.
_SMALLEST_VIEW_PX = 4_000
# A height above this is a fault of the sensor.
_HIGHEST_M = 1e6
# With no height, keypoints are found on a frame of this many pixels, and on others that are this
# many times as large and as small. A 94° lens over a 0.5 m map covers the first at 95 m.
_GUESSED_VIEW_PX, _GUESS_STEP = 70_000, 3.0
# Dense searches that would score more positions than this, over all their views, are left to the
# keypoints. One view of 300 km² at 0.5 m has this many.
_MOST_POSITIONS = 20e6


@dataclass(frozen=True)
class Area:
    """The map's bounds, and the circle that the camera is in, if there is one."""

    map_bounds_m: Bounds
    centre_m: np.ndarray | None
    radius_m: float

    @classmethod
    def of(cls, prior: Prior, header: Header) -> "Area":
        if prior.lat is None or prior.lon is None:
            return cls(header.bounds_m, None, math.inf)
        # A point a quarter of the globe away projects to infinity.
        centre_m = np.clip(header.origin.to_east_north(prior.lat, prior.lon), -1e8, 1e8)
        return cls(header.bounds_m, centre_m, prior.radius_m or 0)

    def bounds_m(self, height_m: float, ahead_m: np.ndarray, reach_m: float = 0) -> Bounds | None:
        """Where on the map the ground `ahead_m` of the camera may lie, give or take `reach_m`."""
        low_m, high_m = np.reshape(self.map_bounds_m, (2, 2))
        if self.centre_m is not None:
            reach_m += self.radius_m + _TILT_RUN * math.hypot(height_m, *ahead_m)
            low_m = np.maximum(low_m, self.centre_m + ahead_m - reach_m)
            high_m = np.minimum(high_m, self.centre_m + ahead_m + reach_m)
        return (*low_m, *high_m) if (low_m < high_m).all() else None

    def size_m2(self, height_m: float) -> float:
        west, south, east, north = self.bounds_m(height_m, np.zeros(2)) or (0, 0, 0, 0)
        return (east - west) * (north - south)

    def holds(self, position_m: np.ndarray, slack_m: float) -> bool:
        if self.centre_m is None:
            return True
        return math.dist(position_m[:2], self.centre_m) <= self.radius_m + slack_m


@dataclass(frozen=True)
class View:
    """One pass of the dense network, and what is searched around it.

    The pose is for level 0. On level n, the same image stands for 2ⁿ times the height.
    """

    pose: Pose
    levels: range
    log_height_reach: float


@dataclass(frozen=True)
class KeypointView:
    """`scales` bounds the true height over the pose's."""

    pose: Pose
    scales: tuple[float, float]

    def rectified(self, frame: FramePyramid, map_pixel_m: float) -> RectifiedImage:
        area_m2 = Footprint.of(frame.camera, self.pose).area_m2
        largest_px = _GUESSED_VIEW_PX * _GUESS_STEP
        return rectify_level(frame, self.pose, max(map_pixel_m, math.sqrt(area_m2 / largest_px)))


Search = list[View] | KeypointView


def given_pose(prior: Prior, height_m: float, yaw_rad: float = 0) -> Pose:
    tilt_rad = np.radians([prior.pitch_deg or 0, prior.roll_deg or 0])
    return Pose(np.array([0, 0, height_m], float), np.r_[yaw_rad, tilt_rad])


def plan(camera: Camera, prior: Prior, header: Header, dense_grid: bool) -> list[Search]:
    """Searches in the order to try them. The later ones distrust the given height and heading."""
    unit_px = Footprint.of(camera, given_pose(prior, 1)).area_m2 / header.pixel_m**2
    usable = math.sqrt(_SMALLEST_VIEW_PX / unit_px) < (prior.agl_m or 0) < _HIGHEST_M
    given_m = prior.agl_m if usable else None

    def guessed(step: int) -> KeypointView:
        height_m = math.sqrt(_GUESSED_VIEW_PX * _GUESS_STEP**step / unit_px)
        return KeypointView(given_pose(prior, height_m), (1 / 3, _GUESS_STEP ** (1 + max(step, 0))))

    def dense(poses: list[Pose]) -> list[View]:
        """At a height of 1 m. Unless the height is given, every height is searched."""
        if not (dense_grid and poses):
            return []
        views = [view for pose in poses for view in _views(camera, pose, given_m, header.pixel_m)]
        cells = Area.of(prior, header).size_m2(given_m or 0) / (header.pixel_m * CELL_PX) ** 2
        positions = sum(cells / 4**level for view in views for level in view.levels)
        return views if positions < _MOST_POSITIONS else []

    first, *others = guessed(0), guessed(1), guessed(-1)
    if given_m:
        is_usual = 1 / _GUESS_STEP < given_m**2 * unit_px / _GUESSED_VIEW_PX < _GUESS_STEP
        others = [] if is_usual else [first]
        first = KeypointView(given_pose(prior, given_m), (1 / _GUESS_STEP, _GUESS_STEP))

    searches: list[Search]
    if prior.yaw_deg is None:
        yaws_rad = np.arange(_HEADINGS * bool(given_m)) * 2 * math.pi / _HEADINGS
        searches = [first, dense([given_pose(prior, 1, yaw) for yaw in yaws_rad]), *others]
    else:
        headed = given_pose(prior, 1, math.radians(prior.yaw_deg))
        tilts_rad = _TILTS_RAD if given_m and prior.pitch_deg is None else []
        tilted = [replace(headed, angles_rad=headed.angles_rad + turn) for turn in tilts_rad]
        searches = [dense([headed]), dense(tilted), first, *others]
    return [search for search in searches if search]


def _views(camera: Camera, unit: Pose, height_m: float | None, pixel_m: float) -> list[View]:
    def view(height_m: float, levels: range, reach: float) -> View:
        return View(replace(unit, position_m=unit.position_m * height_m), levels, reach)

    unit_m2 = Footprint.of(camera, unit).area_m2
    if height_m:
        level = level_for(height_m**2 * unit_m2, pixel_m)
        served = level < len(CODE_LAYERS)
        return [view(height_m / 2**level, range(level, level + 1), _HEIGHT_REACH)] * served
    # Half an octave apart. The two largest views serve every level, and so every height.
    heights_m = pixel_m * np.sqrt(LARGEST_VIEW_PX / 2 ** np.arange(0.5, 4) / unit_m2)
    return [
        view(height_m, range(len(CODE_LAYERS) if n < 2 else 1), math.log(2) / 4)
        for n, height_m in enumerate(heights_m)
    ]
