"""From a voted place to sharp poses, each with the evidence for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.localize.blocks import Blocks, correlate_blocks
from uav_matcher.localize.candidate import LEAST_INLIERS, Candidate
from uav_matcher.localize.estimate import Estimate, estimate
from uav_matcher.localize.finish import finished
from uav_matcher.localize.margin import margin_points
from uav_matcher.localize.overlay import Overlay, Projector
from uav_matcher.localize.places import Place
from uav_matcher.localize.pose import Pose, PosePrior, fit_pose, misses_m
from uav_matcher.localize.recognise import Recognition, glance, recognise
from uav_matcher.localize.restarts import restart
from uav_matcher.localize.rough import rough_poses

# Each round lays the frame on the map anew, and fits at these blurs.
_FIRST_ROUND, _LATER_ROUND, _MOST_LATER_ROUNDS = (3, 2), (2, 1.4), 3
# A pose has settled when a round moves the camera less than this share of its height.
_SETTLED = 0.04
# The recognition below which more rounds are wasted.
_HOPELESS = 2.0
# And the one above which a single start will do, which rises with the tilt that it ends at.
_SOLID, _SOLID_TILTS_RAD = (14.0, 25.0), np.radians([7, 12])
_HELD_TILT = 0.1
# A wrong place would bend the ground to its liking, so it must be recognised as flat ground first.
_WORTH_BENDING = 5.0
# Bending that raises the blocks' fit so much has brought more ground into place.
_MORE_GROUND = 1.3
# A tilt with this many times the expected one's matches is tried in any case.
_CLEAR_GAIN = 1.35
_WORTH_RESTARTING, _BETTER, _MOST_RESTARTS = 7.0, 1.15, 3
# Ground that must be distorted more to fit is other ground, or is seen from elsewhere.
_MOST_STRETCH, _MOST_STRETCH_ON_TERRAIN, _MOST_SLOPE = 0.12, 0.04, 1.0


class _Aligned(NamedTuple):
    overlay: Overlay
    blocks: Blocks
    recognition: Recognition


@dataclass(frozen=True)
class Verifier:
    place: Place
    projector: Projector
    prior: PosePrior
    network: HardNet

    def candidates(self) -> list[Candidate]:
        """One for each plausible pose at this place that settles."""
        found: list[Candidate] = []
        starts = rough_poses(self.place.matches, self.place.core, self.prior)
        for turn, (pose, gain) in enumerate(starts):
            # A view at another tilt still fits one band of the frame at the expected one.
            if turn and gain < _CLEAR_GAIN and not any(c.evidence > _HOPELESS for c in found):
                continue
            if candidate := self._candidate_from(pose):
                found.append(candidate)
                if candidate.beyond_doubt:
                    break
        best = max(found, key=attrgetter("evidence"), default=None)
        return [*found, *self._restarted(best)] if best else []

    def solid_candidates(self) -> list[Candidate]:
        """The short way, for a plain frame at its expected tilt. Empty if there is any doubt."""
        # So few matches say little of the tilt, which is left to the blocks.
        held = replace(self.prior, usual_tilt_rad=_HELD_TILT * self.prior.usual_tilt_rad)
        (start, _), *others = rough_poses(self.place.matches, self.place.core, held)
        if any(gain >= _CLEAR_GAIN for _, gain in others):
            return []
        if not (aligned := self._align(start, thorough=False)):
            return []
        tilt_rad = math.dist(aligned.overlay[0].pose.angles_rad[1:], self.prior.tilt_rad)
        if aligned.recognition.score < np.interp(tilt_rad, _SOLID_TILTS_RAD, _SOLID):
            return []
        found = self._candidate(aligned)
        return [found, *self._restarted(found)] if found and not found.is_band else []

    def _restarted(self, candidate: Candidate) -> Iterator[Candidate]:
        """Rivals at other tilts, for as long as they get better."""
        for _ in range(_MOST_RESTARTS):
            if candidate.evidence < _WORTH_RESTARTING or self.prior.vouches_for(candidate.pose):
                return
            pose = restart(candidate, self.prior, self.network)
            if not (other := pose and self._candidate_from(pose)):
                return
            yield other
            if not (other.outfits(candidate) or other.evidence > _BETTER * candidate.evidence):
                return
            candidate = other

    def _candidate_from(self, start: Pose) -> Candidate | None:
        aligned = self._align(start)
        return aligned and self._candidate(aligned)

    def _candidate(self, aligned: _Aligned) -> Candidate | None:
        (view, picture), blocks, recognition = aligned
        fit = blocks.log_odds(misses_m(view.pose, blocks))
        result = self._estimate(view.pose, blocks, recognition, fit)
        if not self._plausible(result.pose):
            return None
        inliers = self.place.first_matches.inliers(result.pose).rays
        if len(inliers) < LEAST_INLIERS:
            inliers = self.place.matches.inliers(result.pose).rays
        margin = margin_points(view, picture, recognition)
        found = Candidate(
            result,
            view,
            blocks,
            recognition,
            margin,
            fit,
            inliers,
            self.place.method,
            self.projector,
        )
        # Only the finest offsets show a hill's parallax, which tells its slope from a tilt.
        return finished(found) if result.prior.steep else found

    def _align(self, pose: Pose, thorough: bool = True) -> _Aligned | None:
        overlay = self.projector.overlay(pose)
        for turn, blurs in enumerate((_FIRST_ROUND, *[_LATER_ROUND] * _MOST_LATER_ROUNDS)):
            if not (blocks := overlay and correlate_blocks(*overlay)):
                break
            before, pose = pose, fit_pose(pose, blocks, self.prior, blurs)
            overlay = self.projector.overlay(pose)
            if overlay and turn > 0:
                moved_m = math.dist(before.position_m, pose.position_m)
                if moved_m < _SETTLED * (pose.position_m[2] - self.projector.ground_m):
                    return _Aligned(overlay, blocks, recognise(self.network, *overlay, thorough))
                if glance(self.network, *overlay).score < _HOPELESS:
                    break
        return None

    def _estimate(
        self, pose: Pose, blocks: Blocks, recognition: Recognition, fit: float
    ) -> Estimate:
        """Hills draw in more of the frame with every round, and show themselves steeper."""
        prior = self.prior
        if recognition.score < _WORTH_BENDING:
            prior = replace(prior, may_bend=False)
        # Where nothing is recognised, blocks agree only by chance, which would pass for precision.
        result = estimate(pose, blocks, blocks[recognition.covers(blocks.points_m)], prior)
        for _ in range(_MOST_LATER_ROUNDS):
            if not (result.prior.bends and result.prior.slope_sigma > 1.1 * prior.slope_sigma):
                break
            overlay, prior = self.projector.overlay(result.pose), result.prior
            if not (overlay and (more := correlate_blocks(*overlay))):
                break
            pose = fit_pose(result.pose, more, prior, _LATER_ROUND)
            if (better := more.log_odds(misses_m(pose, more))) > _MORE_GROUND * fit:
                recognition, fit = recognise(self.network, *overlay), better
            result = estimate(pose, more, more[recognition.covers(more.points_m)], prior)
        return result

    def _plausible(self, pose: Pose) -> bool:
        has_terrain = self.projector.reference.header.has_terrain
        most_stretch = _MOST_STRETCH_ON_TERRAIN if has_terrain else _MOST_STRETCH
        undistorted = (
            math.hypot(*pose.stretch) < most_stretch and math.hypot(*pose.slope) < _MOST_SLOPE
        )
        return undistorted and self.projector.agl_m(pose) > 0
