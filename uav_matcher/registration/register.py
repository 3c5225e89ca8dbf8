"""A rough pose, to a registered one: the frame is laid on the map and refitted until it settles."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uav_matcher.features.dense import DenseHardNet
from uav_matcher.maps.reader import MapLayers
from uav_matcher.registration.overlay import overlay
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.priors import PosePrior
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import RectifiedImage, rectify
from uav_matcher.registration.solver import Posterior, fit_pose, measured
from uav_matcher.registration.surfaces import Cells, Surfaces, correlate_blocks, match_cells

# Enough for a pose to grow from a part of the frame to all of it.
_MOST_ROUNDS = 4
# A pose has settled when a round moves the frame less than this, in the root mean square.
_SETTLED_PX = 4.0
# What a fit to unrelated ground usually reaches.
CHANCE_SIGNIFICANCE = 2.0
# Two poses that lay the frame nearer to each other than this show one place.
_SAME_PLACE_CELLS = 2.5
# A view that would be larger on the finer level has enough blocks already.
_LARGEST_FINE_PX = 200_000
# Graduated non-convexity: each fit starts with wide peaks, and narrows them.
_FIRST_SCALES, _FINE_SCALES = (3, 1.5), (2, 1)


@dataclass(frozen=True)
class Registration:
    """The last round's image and measurements, and the pose that was fitted to them."""

    pose: Pose
    rectified: RectifiedImage
    # The map's, on the same window.
    picture: np.ndarray
    cells: Surfaces
    blocks: Surfaces
    prior: PosePrior
    frame: FramePyramid
    layers: MapLayers
    # What the fit leaned on. Unlike `prior`, it has no part in the covariance.
    guide: PosePrior

    @property
    def is_mirrored(self) -> bool:
        return self.frame.is_mirrored

    @cached_property
    def significance(self) -> float:
        return self.cells.significance(self.pose)

    def covers_same_ground(self, pose: Pose) -> bool:
        """Whether another pose lays the frame on the same place, if perhaps from another tilt."""
        residuals_m = pose.residuals_m(self.cells.rays, self.cells.points_m)
        return bool(np.median(np.hypot(*residuals_m.T)) < _SAME_PLACE_CELLS * self.cells.step_m)

    @cached_property
    def agreeing_cells(self) -> Surfaces:
        return self.cells.agreeing(self.pose)

    @cached_property
    def posterior(self) -> Posterior:
        """Of a last fit to blocks on the next finer level, where that adds much."""
        pose, blocks, window = self.pose, self.blocks, self.rectified.window.split(2)
        is_small = self.rectified.area_m2 / window.pixel_m**2 < _LARGEST_FINE_PX
        if is_small and window.pixel_m >= self.layers.header.pixel_m:
            image = rectify(self.frame, pose, window, self.layers.terrain_m(window))
            if finer := correlate_blocks(image, self.layers.picture(window)):
                pose, blocks = fit_pose(pose, [self.cells, finer], self.guide, _FINE_SCALES), finer
        agreeing = self.cells.agreeing(pose), blocks.agreeing(pose)
        return Posterior.of(pose, measured(pose.parameters, agreeing, 1), self.prior)


@dataclass(frozen=True)
class Registrar:
    frame: FramePyramid
    prior: PosePrior
    layers: MapLayers
    network: DenseHardNet
    guide: PosePrior

    def align(self, pose: Pose, cells: Cells | None) -> tuple[Pose, float]:
        """A first fit, and its cells' significance. A search's own cells are reused."""
        if cells:
            cells = cells.seen_from(pose)
        elif rectified := overlay(self.frame, self.layers, pose):
            cells = Cells.of(rectified, self.network)
        if not (cells and (surfaces := match_cells(cells, self.layers))):
            return pose, -math.inf
        pose = fit_pose(pose, [surfaces], self.guide, _FIRST_SCALES)
        return pose, surfaces.significance(pose)

    def register(self, pose: Pose, rounds: int = _MOST_ROUNDS) -> Registration | None:
        """None if the frame leaves the map."""
        if not (rectified := overlay(self.frame, self.layers, pose)):
            return None
        described = Cells.of(rectified, self.network)
        if not (described and (cells := match_cells(described, self.layers))):
            return None
        picture = self.layers.picture(rectified.window)
        if not (blocks := correlate_blocks(rectified, picture)):
            return None
        fitted = fit_pose(pose, [cells, blocks], self.guide, _FINE_SCALES)
        before_m, after_m = (p.residuals_m(cells.rays, cells.points_m) for p in (pose, fitted))
        moved_m = math.sqrt(np.square(after_m - before_m).sum(axis=1).mean())
        settled = moved_m < _SETTLED_PX * blocks.step_m
        if rounds > 1 and not settled and cells.significance(fitted) > 2 * CHANCE_SIGNIFICANCE:
            return self.register(fitted, rounds - 1)
        return Registration(
            fitted,
            rectified,
            picture,
            cells,
            blocks,
            self.prior,
            self.frame,
            self.layers,
            self.guide,
        )
