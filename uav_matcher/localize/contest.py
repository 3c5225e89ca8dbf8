"""Hypotheses, to candidates: only those that might win, or rival the winner, are registered."""

import math
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
from scipy.spatial.transform import Rotation

from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.hardnet import HardNet
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.localize.likelihood import Candidate, ranked
from uav_matcher.maps.lookalikes import LOOKALIKE_FROM
from uav_matcher.maps.reader import MapLayers
from uav_matcher.registration.pose import FOCAL, Pose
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
# A doubtful match is tried again at these further tilts: 37°, in each of six directions.
_TURNS = Rotation.from_rotvec(
    [(0.65 * math.cos(a), 0.65 * math.sin(a), 0) for a in np.arange(6) * math.pi / 3]
).as_matrix()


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

    def enter(
        self, image: FramePyramid, hypotheses: list[Hypothesis], most_aligned: int = _MOST_ALIGNED
    ) -> None:
        """Of one search."""
        registrar = Registrar(image, self.prior, self.layers, self.dense_network, self.guide)
        best = sorted(hypotheses, key=attrgetter("score"), reverse=True)
        best = [h for h in best if h.score > RIVAL_SHARE * best[0].score]
        inside = [h for h in best if self.area.holds(h.pose.position_m, h.pose.height_m / 4)]
        chosen = dict.fromkeys(best[:most_aligned] + inside[:most_aligned])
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

    def enter_tilts(self, image: FramePyramid) -> None:
        """The leader's ground, seen from other sides. At a wrong tilt a part of the frame matches,
        and the fit cannot reach the rest."""
        while (leader := self.leader) and not (
            leader.is_beyond_doubt or leader.registration.is_mirrored
        ):
            fit = leader.registration
            middle_m = np.median(fit.cells.points_m[leader.inliers], axis=0)
            way_m = fit.pose.position_m - middle_m
            # Without the lens that was fitted to make up for the tilt, the same view is from here.
            way_m *= math.exp(-fit.pose.parameters[FOCAL])
            poses = (
                Pose(
                    middle_m + turn @ way_m,
                    camera_angles(turn @ fit.pose.map_from_camera),
                    fit.pose.ground_m,
                )
                for turn in _TURNS
            )
            self.enter(image, [Hypothesis(pose, 1, leader.method) for pose in poses], len(_TURNS))
            if self.leader is leader:
                return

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
