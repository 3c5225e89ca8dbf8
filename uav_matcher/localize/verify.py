"""From a voted place to a sharp pose, and the evidence for it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.localize.blocks import Blocks, correlate_blocks
from uav_matcher.localize.pose import (
    Pose,
    PosePrior,
    fit_pose,
    hidden_slope,
    implied_slope,
    lean_covariance,
    pose_covariance,
)
from uav_matcher.localize.recognise import Recognition, recognise
from uav_matcher.localize.rough import CodeMatches, rough_poses
from uav_matcher.localize.search import Place
from uav_matcher.localize.view import View, area_m2, footprint_m, looks_down, render
from uav_matcher.maps.grid import Window, coarsening
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Frame

_MATCH_SIGMA_PX = 2.5
_LARGEST_VIEW_PX = 400_000
# In map pixels to a view pixel. A view that needs more comes from a fit that has run away.
_COARSEST_STEP = 32
# Each round lays the frame on the map anew, and fits at these blurs.
_FIRST_ROUND, _LATER_ROUND, _MOST_LATER_ROUNDS = (3, 2), (2, 1.4), 3
# A pose has settled when a round moves the camera less than this share of its height.
_SETTLED = 0.04
# Recognition scores: below the first, more rounds are wasted; above the second, other tilts are.
_HOPELESS, _OVERWHELMING = 2.0, 30.0


@dataclass(frozen=True)
class Candidate:
    """A refined pose. The inliers are the code matches that agree with it."""

    pose: Pose
    agl_m: float
    covariance: np.ndarray
    recognition: float
    inlier_rays: np.ndarray


@dataclass(frozen=True)
class Verifier:
    frame: Frame
    prior: PosePrior
    reference: ReferenceMap
    network: HardNet

    def candidates(self, place: Place) -> list[Candidate]:
        """One for each pose at this place that settles, on the map and looking down."""
        ground_m = float(np.median(place.points_m[place.core, 2]))
        sigma_m = _MATCH_SIGMA_PX * max(self.reference.header.pixel_m, place.pixel_m)
        matches = CodeMatches(place.rays, place.points_m, sigma_m)
        found = []
        for pose in rough_poses(matches, place.core, self.prior):
            if aligned := self._align(pose, ground_m):
                found.append(self._candidate(*aligned, matches, ground_m))
                if found[-1].recognition > _OVERWHELMING:
                    break
        return found

    def _align(self, pose: Pose, ground_m: float) -> tuple[Pose, Blocks, Recognition] | None:
        overlay = self._lay_on_map(pose, ground_m)
        for turn, blurs in enumerate((_FIRST_ROUND, *[_LATER_ROUND] * _MOST_LATER_ROUNDS)):
            if not (blocks := overlay and correlate_blocks(*overlay)):
                break
            before, pose = pose, fit_pose(pose, blocks, self.prior, blurs)
            overlay = self._lay_on_map(pose, ground_m)
            if overlay and turn > 0:
                recognition = recognise(self.network, *overlay)
                moved_m = math.dist(before.position_m, pose.position_m)
                if moved_m < _SETTLED * (pose.position_m[2] - ground_m):
                    return pose, blocks, recognition
                if recognition.score < _HOPELESS:
                    break
        return None

    def _candidate(
        self,
        pose: Pose,
        blocks: Blocks,
        recognition: Recognition,
        matches: CodeMatches,
        ground_m: float,
    ) -> Candidate:
        # Elsewhere blocks agree only by chance, which would pass for precision.
        trusted = blocks[recognition.covers(blocks.points_m)]
        # Ground that proves steeper than expected leaves more of the pose to the attitude.
        slope_sigma = max(self.prior.slope_sigma, implied_slope(pose, trusted, self.prior))
        prior = replace(self.prior, slope_sigma=slope_sigma)
        pose = fit_pose(pose, blocks, prior, (1,))
        # A gentler slope leaves no trace but the tilt, so it is kept within 2.5σ.
        doubting = replace(prior, slope_sigma=max(slope_sigma, hidden_slope(pose, prior) / 2.5))

        below_m = self.reference.heights_m(*pose.position_m[:2].reshape(2, 1, 1)).item()
        return Candidate(
            pose=pose,
            agl_m=float(pose.position_m[2] - (ground_m if math.isnan(below_m) else below_m)),
            covariance=pose_covariance(pose, trusted, doubting)
            + lean_covariance(pose, blocks, prior),
            recognition=recognition.score,
            inlier_rays=matches.inliers(pose).rays,
        )

    def _lay_on_map(self, pose: Pose, ground_m: float) -> tuple[View, np.ndarray] | None:
        """The frame and the map's picture on one pixel grid."""
        height_m, pixel_m = pose.position_m[2] - ground_m, self.reference.header.pixel_m
        if not (height_m > 0 and looks_down(pose)):
            return None
        bounds_m = footprint_m(self.frame.camera, pose, height_m)
        step = coarsening(math.sqrt(area_m2(bounds_m) / _LARGEST_VIEW_PX) / pixel_m)
        if step > _COARSEST_STEP:
            return None
        window = Window.covering(bounds_m, pixel_m * step)
        heights_m = self.reference.heights_m(*np.meshgrid(*window.axes_m()))
        return render(self.frame, pose, window, heights_m), self.reference.picture(window)
