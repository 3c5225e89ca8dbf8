"""From a voted place to a sharp pose, and the evidence for it."""

import math
from dataclasses import dataclass

import numpy as np

from uav_matcher.localize.blocks import Blocks, correlate_blocks
from uav_matcher.localize.pose import Pose, PosePrior, fit_pose, linearise, pose_covariance
from uav_matcher.localize.search import Place
from uav_matcher.localize.view import View, area_m2, footprint_m, looks_down, render
from uav_matcher.maps.grid import TILE_PX, Window
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Frame

_MATCH_SIGMA_PX = 2.5
_INLIER_SIGMAS = 2.5
# Overlapping patches err together, so beyond this many, matches add no precision.
_INDEPENDENT_MATCHES = 12
# Each round lays the frame on the map anew, and fits with less blur than the last.
_ROUNDS = ((3.0, 2.0), (2.0, 1.4), (1.4, 1.0))
_LARGEST_VIEW_PX = 400_000


@dataclass(frozen=True)
class Candidate:
    """A refined pose. `support` and `margin` are those of `Blocks`; inliers are code matches."""

    pose: Pose
    agl_m: float
    covariance: np.ndarray
    support: float
    margin: float
    inlier_rays: np.ndarray


@dataclass(frozen=True)
class _CodeMatches:
    """`Evidence` under a Geman-McClure loss."""

    rays: np.ndarray
    points_m: np.ndarray
    sigma_m: float

    def pull(self, misses_m: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        weights = (1 + (misses_m**2).sum(axis=1) / (2 * self.sigma_m * blur) ** 2) ** -2
        weights *= _INDEPENDENT_MATCHES / max(weights.sum(), _INDEPENDENT_MATCHES)
        weights /= self.sigma_m**2 * blur
        return weights[:, None] * misses_m, weights[:, None, None] * np.eye(2)

    def inlier_rays(self, pose: Pose) -> np.ndarray:
        miss_m = np.linalg.norm(linearise(pose, self)[0], axis=1)
        return self.rays[miss_m < _INLIER_SIGMAS * self.sigma_m]


def verify(
    frame: Frame, view: View, place: Place, reference: ReferenceMap, prior: PosePrior
) -> Candidate | None:
    """None if the pose leaves the map or the possible."""
    ground_m = float(np.median(place.matches.points_m[:, 2]))
    scale = (place.pose.position_m[2] - ground_m) / view.pose.position_m[2]
    sigma_m = _MATCH_SIGMA_PX * max(reference.header.pixel_m, view.window.pixel_m * scale)
    matches = _CodeMatches(view.rays(place.matches.xy_px), place.matches.points_m, sigma_m)
    pose = fit_pose(place.pose, matches, prior, (2, 1))

    for blurs in _ROUNDS:
        blocks = _lay_on_map(frame, pose, ground_m, reference)
        if blocks is None:
            return None
        pose = fit_pose(pose, blocks, prior, blurs)
    assert blocks is not None

    below_m = reference.heights_m(*pose.position_m[:2].reshape(2, 1, 1)).item()
    misses_m = linearise(pose, blocks)[0]
    return Candidate(
        pose=pose,
        agl_m=float(pose.position_m[2] - (ground_m if math.isnan(below_m) else below_m)),
        covariance=pose_covariance(pose, blocks, prior),
        support=blocks.support(misses_m),
        margin=blocks.margin(misses_m),
        inlier_rays=matches.inlier_rays(pose),
    )


def _lay_on_map(
    frame: Frame, pose: Pose, ground_m: float, reference: ReferenceMap
) -> Blocks | None:
    height_m = pose.position_m[2] - ground_m
    if not (height_m > 0 and looks_down(pose)):
        return None
    bounds_m = footprint_m(frame.camera, pose, height_m)
    excess = area_m2(bounds_m) / reference.header.pixel_m**2 / _LARGEST_VIEW_PX
    step = 2 ** math.ceil(math.log(max(excess, 1), 4))
    if step > TILE_PX:
        return None
    window = Window.covering(bounds_m, reference.header.pixel_m * step)
    view = render(frame, pose, window, reference.heights_m(*np.meshgrid(*window.axes_m())))
    return correlate_blocks(view, reference.picture(window))
