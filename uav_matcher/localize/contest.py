"""Hypotheses, to candidates: only those that might win, or rival the winner, are registered."""

import math
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.hardnet import HardNet
from uav_matcher.localize.likelihood import Candidate, ranked
from uav_matcher.maps.lookalikes import LOOKALIKE_FROM
from uav_matcher.maps.reader import MapLayers
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.priors import PosePrior
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.register import CHANCE_SIGNIFICANCE, Registrar
from uav_matcher.search.hypothesis import RIVAL_SHARE, Hypothesis
from uav_matcher.search.plan import Area

# So many of a search's hypotheses get a first fit: of all, and of those in the prior's circle.
_MOST_ALIGNED = 5
# So many are registered while none is a match.
_MOST_FAILURES = 2
# Poses of one place whose cameras are nearer than this share of the height converge to one.
_SAME_POSE_HEIGHTS = 0.15


@dataclass(frozen=True)
class Contest:
    """For one frame."""

    prior: PosePrior
    # As in a `Registration`.
    guide: PosePrior
    area: Area
    layers: MapLayers
    dense_network: DenseHardNet
    patch_network: HardNet
    found: list[Candidate] = field(default_factory=list)

    @property
    def leader(self) -> Candidate | None:
        """The best match."""
        return next((candidate for candidate in ranked(self.found) if candidate.is_match), None)

    @property
    def is_settled(self) -> bool:
        """Whether a wider search would be wasted."""
        return bool((leader := self.leader) and leader.is_whole)

    def enter(self, image: FramePyramid, hypotheses: list[Hypothesis]) -> None:
        """Of one search."""
        registrar = Registrar(image, self.prior, self.layers, self.dense_network, self.guide)
        best = sorted(hypotheses, key=attrgetter("score"), reverse=True)
        best = [h for h in best if h.score > RIVAL_SHARE * best[0].score]
        inside = [h for h in best if self.area.holds(h.pose.position_m, h.pose.height_m / 4)]
        chosen = dict.fromkeys(best[:_MOST_ALIGNED] + inside[:_MOST_ALIGNED])
        aligned = [(*registrar.align(h.pose, h.cells), h.method) for h in chosen]
        aligned.sort(key=lambda fit: -fit[1])

        most = len(self.found) + _MOST_FAILURES
        for pose, significance, method in aligned:
            leader = self.leader
            top = leader.registration.significance if leader else aligned[0][1]
            hopeless = significance < max(RIVAL_SHARE * top, CHANCE_SIGNIFICANCE)
            if hopeless or (not leader and len(self.found) == most):
                break
            if not self._known(image, pose) and (fit := registrar.register(pose)):
                searched_m2 = self.area.size_m2(pose.height_m)
                self.found.append(Candidate(fit, method, searched_m2, self.patch_network))

    def enter_lookalikes(self, image: FramePyramid) -> None:
        """The leader's pose, moved to where the map says that most of its ground repeats."""
        if not (leader := self.leader) or leader.registration.is_mirrored:
            return
        fit = leader.registration
        records, window = self.layers.lookalikes(fit.rectified.window.bounds_m)
        x, y = np.rint(window.xy_px(fit.cells.points_m[leader.inliers, :2])).astype(int).T
        under = records[y.clip(0, window.height - 1), x.clip(0, window.width - 1)]
        ways_m = under[under[:, 2] > LOOKALIKE_FROM, :2]
        if len(ways_m) > RIVAL_SHARE * len(under):
            votes = zip(*np.unique(ways_m, axis=0, return_counts=True), strict=True)
            self.enter(image, [Hypothesis(fit.pose.moved(m), n, leader.method) for m, n in votes])

    def _known(self, image: FramePyramid, pose: Pose) -> bool:
        """Whether this image was registered at that pose already."""
        return any(
            fit.frame is image
            and math.dist(pose.position_m, fit.pose.position_m) < _SAME_POSE_HEIGHTS * pose.height_m
            and fit.covers_same_ground(pose)
            for fit in (candidate.registration for candidate in self.found)
        )
