"""From a voted place to a sharp pose, and the evidence for it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.localize.blocks import Blocks, correlate_blocks
from uav_matcher.localize.estimate import Estimate, estimate
from uav_matcher.localize.margin import margin_points
from uav_matcher.localize.offsets import measure_offsets
from uav_matcher.localize.places import Place
from uav_matcher.localize.pose import Pose, PosePrior, fit_pose
from uav_matcher.localize.recognise import Recognition, recognise
from uav_matcher.localize.rough import rough_poses
from uav_matcher.localize.view import View, area_m2, footprint_m, looks_down, render
from uav_matcher.maps.grid import Window, coarsening
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Frame, Method

# A frame and the map's picture on one pixel grid.
Overlay = tuple[View, np.ndarray]

_LARGEST_VIEW_PX = 400_000
# In map pixels to a view pixel. A view that needs more comes from a fit that has run away.
_COARSEST_STEP = 32
# Each round lays the frame on the map anew, and fits at these blurs.
_FIRST_ROUND, _LATER_ROUND, _MOST_LATER_ROUNDS = (3, 2), (2, 1.4), 3
_MOST_BENDING_ROUNDS, _FINISHING_ROUNDS = 3, 2
LEAST_INLIERS = 3
_MOST_STRETCH, _MOST_SLOPE = 0.15, 1.0
# A wrong place would bend the ground to its liking, so it must be recognised as flat ground first.
_WORTH_BENDING = 5.0
# A pose has settled when a round moves the camera less than this share of its height.
_SETTLED = 0.04
# Recognition scores: below the first, more rounds are wasted; above the second, other tilts are.
_HOPELESS, OVERWHELMING = 2.0, 30.0
# A tilt with this many times the expected one's matches is tried in any case.
_CLEAR_GAIN = 1.35


@dataclass(frozen=True)
class Candidate:
    """A refined pose. The inliers are the search's code matches that agree with it."""

    estimate: Estimate
    recognition: Recognition
    margin: float
    inlier_rays: np.ndarray
    method: Method
    # The frame that it was fitted to, that frame on the map, and the height of the ground there.
    frame: Frame
    view: View
    ground_m: float
    # What earlier frames that overlap this one add to its recognition.
    support: float = 0.0

    @property
    def pose(self) -> Pose:
        return self.estimate.pose

    @property
    def evidence(self) -> float:
        return self.recognition.score + self.margin + self.support


@dataclass(frozen=True)
class Verifier:
    frame: Frame
    prior: PosePrior
    reference: ReferenceMap
    network: HardNet

    def candidates(self, place: Place) -> list[Candidate]:
        """One for each pose at this place that settles, on the map and looking down."""
        ground_m = float(np.median(place.matches.points_m[place.core, 2]))
        found: list[Candidate] = []
        for turn, (pose, gain) in enumerate(rough_poses(place.matches, place.core, self.prior)):
            # A view at another tilt still fits one band of the frame at the expected one.
            if turn and gain < _CLEAR_GAIN and not any(c.evidence > _HOPELESS for c in found):
                continue
            if aligned := self._align(pose, ground_m):
                found.append(self._candidate(place, ground_m, *aligned))
                if found[-1].evidence > OVERWHELMING:
                    break
        return [candidate for candidate in found if _plausible(candidate.pose)]

    def finished(self, candidate: Candidate) -> Candidate:
        """Fitted to a fraction of a pixel, where enough of the ground is unchanged for that."""
        first = last = candidate.estimate
        for _ in range(_FINISHING_ROUNDS):
            overlay = self._lay_on_map(last.pose, candidate.ground_m)
            if not (offsets := overlay and measure_offsets(*overlay)):
                return candidate
            pose = fit_pose(last.pose, offsets, last.prior, (1,))
            last = estimate(pose, offsets, offsets, last.prior)
        # It is the first pose that was recognised. Only unmapped hills may lead far from it.
        moved_m = (last.pose.position_m - first.pose.position_m)[:2]
        agrees = moved_m @ np.linalg.solve(first.covariance[:2, :2], moved_m) < 9
        steeper = last.prior.slope_sigma > self.prior.slope_sigma
        return replace(candidate, estimate=last) if agrees or steeper else candidate

    def _align(self, pose: Pose, ground_m: float) -> tuple[Overlay, Blocks, Recognition] | None:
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
                    return overlay, blocks, recognition
                if recognition.score < _HOPELESS:
                    break
        return None

    def _candidate(
        self,
        place: Place,
        ground_m: float,
        overlay: Overlay,
        blocks: Blocks,
        recognition: Recognition,
    ) -> Candidate:
        view, margin = overlay[0], margin_points(*overlay, recognition)
        pose, prior, recognised = view.pose, self.prior, recognition
        if recognition.score < _WORTH_BENDING:
            prior = replace(prior, may_bend=False)
        for turn in range(_MOST_BENDING_ROUNDS + 1):
            # Elsewhere blocks agree only by chance, which would pass for precision.
            result = estimate(pose, blocks, blocks[recognised.covers(blocks.points_m)], prior)
            # Hills draw in more of the frame with every round, and show themselves steeper.
            steeper = result.prior.bends and result.prior.slope_sigma > 1.1 * prior.slope_sigma
            if turn == _MOST_BENDING_ROUNDS or not steeper:
                break
            prior = result.prior
            if not (again := self._lay_on_map(result.pose, ground_m)):
                break
            if not (more := correlate_blocks(*again)):
                break
            blocks, recognised = more, recognise(self.network, *again)
            pose = fit_pose(result.pose, blocks, prior, _LATER_ROUND)
        inliers = place.first_matches.inliers(result.pose).rays
        if len(inliers) < LEAST_INLIERS:
            inliers = place.matches.inliers(result.pose).rays
        found = Candidate(
            result, recognition, margin, inliers, place.method, self.frame, view, ground_m
        )
        # Only the finest offsets show a hill's parallax, which tells its slope from a tilt.
        return self.finished(found) if result.prior.slope_sigma > self.prior.slope_sigma else found

    def _lay_on_map(self, pose: Pose, ground_m: float) -> Overlay | None:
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


def _plausible(pose: Pose) -> bool:
    """Ground that must be distorted this much to fit is other ground."""
    return bool(np.hypot(*pose.stretch) < _MOST_STRETCH and np.hypot(*pose.slope) < _MOST_SLOPE)
