"""A localiser around a peer's features, with our priors, our rectification and our pose solver."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from uav_matcher import Frame, Prior, Settings
from uav_matcher.features.detect import stretched
from uav_matcher.maps.grid import TILE_PX, Window
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.registration.priors import pose_prior
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import Footprint, RectifiedImage, rectify_level
from uav_matcher.registration.solver import Equations, fit_pose
from uav_matcher.search.initial_pose import initial_poses
from uav_matcher.search.plan import given_pose
from uav_matcher.search.voting import as_complex

from racing.peer_features import Features

_MARGIN_PX, _CLEARANCE_PX = 32, 4
_TOLERANCE_M, _PAIRS, _YAW_DOUBT_RAD = 4.0, 4000, math.radians(30)
# Bounds on the true height over the logged one.
_SCALES = 0.6, 1.6


@dataclass(frozen=True)
class _Matches:
    """A factor for the solver, with a Cauchy loss."""

    rays: np.ndarray
    points_m: np.ndarray

    def derivatives(self, residuals_m: np.ndarray, robust_scale: float) -> Equations:
        variance_m2 = (robust_scale * _TOLERANCE_M / 2) ** 2
        losses = 1 + np.square(residuals_m).sum(axis=1) / variance_m2 / 2
        weights = 1 / (losses * variance_m2)[:, None]
        return Equations(
            np.log(losses).sum(), weights * residuals_m, weights[..., None] * np.eye(2)
        )


def describe_map(peer, reference: ReferenceMap) -> Features:
    """The peer's features on the map's own picture, at positions in pixels of the whole map."""
    parts = []
    for tile in reference.tiles:
        window = Window.of_tile(tile, reference.header.pixel_m, _MARGIN_PX)
        found = _extract(peer, reference.picture(window))
        found = found[(np.abs(found.xy_px - window.width / 2 + 0.5) < TILE_PX / 2).all(axis=1)]
        parts.append(
            vars(replace(found, xy_px=found.xy_px + np.array([window.column, window.row])))
        )
    return Features(*(np.concatenate([part[key] for part in parts]) for key in parts[0]))


class PeerLocalizer:
    def __init__(self, peer, map_path: Path, mapped: Features) -> None:
        self._peer, self._map, self._mapped = peer, ReferenceMap(map_path), mapped
        self._east_north_m = Window(0, 0, 1, 1, self._map.header.pixel_m).east_north_m(mapped.xy_px)

    def locate(self, frame: Frame, prior: Prior) -> tuple[int, tuple[float, float] | None]:
        """The best place's inliers and the camera's latitude and longitude. Nothing is refused."""
        header = self._map.header
        height_m = prior.agl_m
        # Tighter than our own search, which makes the peer both quicker and surer.
        footprint = Footprint.of(frame.camera, given_pose(prior, height_m))
        reach_m = prior.radius_m + np.abs(footprint.bounds_m).max()
        centre_m = header.origin.to_east_north(prior.lat, prior.lon)
        near = np.flatnonzero(np.hypot(*(self._east_north_m - centre_m).T) < reach_m)
        mapped = self._mapped[near]

        headed = prior.yaw_deg is not None
        yaws_deg = [prior.yaw_deg or 0] if headed or self._peer.turns_itself else range(0, 360, 90)
        best, sizes = None, FramePyramid(frame)
        for yaw_deg in yaws_deg:
            pose = given_pose(prior, height_m, math.radians(yaw_deg))
            found = self._inliers(rectify_level(sizes, pose, header.pixel_m), mapped, near, headed)
            if found and (not best or len(found[0]) > len(best[0])):
                best = found
        if not best:
            return 0, None
        core = np.arange(len(best[0]))
        pose, _ = initial_poses(*best, core, pose.angles_rad[1:], _TOLERANCE_M)[0]
        constraints = pose_prior(prior, header, Settings().localize)
        pose = fit_pose(pose, [_Matches(*best)], constraints, (3, 1))
        return len(core), header.origin.to_lat_lon(*pose.position_m[:2].tolist())

    def _inliers(
        self, view: RectifiedImage, mapped: Features, near: np.ndarray, headed: bool
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Their rays and map points."""
        seen = _extract(self._peer, view.image)
        if min(len(seen.xy_px), len(near)) < 2:
            return None
        pairs = self._peer.match(seen, mapped)
        xy_px, east_north_m = seen.xy_px[pairs[:, 0]], self._east_north_m[near[pairs[:, 1]]]
        # Inliers count by distinct place, or a solver collapses onto one busy corner.
        first = np.sort(np.unique(east_north_m // _TOLERANCE_M, axis=0, return_index=True)[1])
        xy_px, east_north_m = xy_px[first], east_north_m[first]
        source = as_complex(view.window.east_north_m(xy_px))
        inliers = _consensus(source, as_complex(east_north_m), headed)
        if len(inliers) < 3:
            return None
        heights_m = self._map.heights_m(*east_north_m[inliers].T[:, None])[0]
        points_m = np.c_[east_north_m[inliers], np.nan_to_num(heights_m)]
        return view.rays(xy_px[inliers]), points_m


def _extract(peer, image: np.ndarray) -> Features:
    """Features clear of the data's edge, at a standard contrast."""
    grey = cv2.resize(stretched(image), None, fx=peer.zoom, fy=peer.zoom)
    # XFeat would otherwise resample the image to a multiple of 32.
    grey = np.pad(grey, [(0, -side % 32) for side in grey.shape], constant_values=128)
    found = peer.extract(grey)
    found = replace(found, xy_px=(found.xy_px + 0.5) / peer.zoom - 0.5)
    found = found[(found.xy_px < np.array(image.shape[::-1]) - 1).all(axis=1)]
    square = np.ones((2 * _CLEARANCE_PX + 1,) * 2, np.uint8)
    clear = cv2.erode(np.isfinite(image).astype(np.uint8), square, borderValue=0)
    x, y = np.rint(found.xy_px).astype(int).T
    return found[clear[y, x] > 0]


def _consensus(source: np.ndarray, target: np.ndarray, headed: bool) -> np.ndarray:
    """RANSAC for a similarity of bounded scale and turn, which favours the first matches."""
    if len(source) < 3:
        return np.empty(0, int)
    a, b = (len(source) * np.random.default_rng(0).random((2, 10 * _PAIRS)) ** 2).astype(int)
    similarity = (target[b] - target[a]) / (source[b] - source[a] + 1e-6)
    allowed = (np.abs(similarity) > _SCALES[0]) & (np.abs(similarity) < _SCALES[1])
    if headed:
        allowed &= np.abs(np.angle(similarity)) < _YAW_DOUBT_RAD
    a, similarity = a[allowed][:_PAIRS, None], similarity[allowed][:_PAIRS, None]
    close = np.abs(target - target[a] - similarity * (source - source[a])) < _TOLERANCE_M
    return np.flatnonzero(close[close.sum(axis=1).argmax()]) if len(close) else np.empty(0, int)
