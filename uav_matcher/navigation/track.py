"""One account of where the camera is: a filter, and what vouches for the flow that moves it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.navigation import checks
from uav_matcher.navigation.checks import Anchor, View
from uav_matcher.navigation.estimator import fixes, odometry
from uav_matcher.navigation.estimator.filter import Filter
from uav_matcher.navigation.estimator.state import EAST_NORTH, UP, Estimate
from uav_matcher.navigation.flow.links import Keyframe
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.navigation.matching import Sighting
from uav_matcher.records import Velocity

# Below this height the ground is too near for the map, and often for flow; and there is no cloud.
LOW_M = 20.0
# Stills, which are further apart than this or have no times, lie about so many heights apart.
_STILLS_S, _STILLS_HEIGHTS = 0.5, 0.6
# The ground's edges are remembered for about this long.
_EDGES_S = 20.0
# So many fixes are remembered, and so many in a row may be set aside for their pose.
_ANCHORS, _MOST_SURPRISES = 20, 2


@dataclass(frozen=True)
class Track:
    filter: Filter
    # The keyframe that an unbroken chain of flow has led to.
    key: Keyframe | None = None
    # The latest fixes, and how many there have been along this chain of flow.
    anchors: tuple[Anchor, ...] = ()
    fix_count: int = 0
    # The strongest of the recent pictures' `edges`.
    edges: float = 0.0
    # The length of the last step that flow measured, if it has ever measured one.
    stride_m: float | None = None
    surprises: int = 0
    # The airframe's tilt when the picture last moved.
    moving_tilt: np.ndarray | None = None
    # Whether a still picture contradicts the motion or the sensors.
    is_frozen: bool = False
    # From a take-off with no heading until the first fix: the estimate at the start. The filter
    # then tells only how far the aircraft has moved.
    unheaded: Estimate | None = None

    @property
    def step(self) -> Step:
        return self.filter.step

    @property
    def is_seen(self) -> bool:
        return self.filter.is_seen

    @property
    def is_proven(self) -> bool:
        """Whether flow has led on from fix to fix."""
        return self.fix_count > 2

    @property
    def is_low(self) -> bool:
        estimate = self.filter.estimate
        return estimate.height_m + math.sqrt(abs(estimate.covariance[UP, UP])) < LOW_M

    @property
    def estimate(self) -> Estimate:
        now = self.filter.estimate
        if not (start := self.unheaded):
            return now
        moved_m2 = math.dist(start.mean[EAST_NORTH], now.mean[EAST_NORTH]) ** 2 / 2
        placed = start.widened(EAST_NORTH, moved_m2 + max(now.sigma_m**2 - start.sigma_m**2, 0))
        return placed.restarted(np.r_[UP], start.ground_m + now.height_m, now.covariance[UP, UP])

    @property
    def velocity(self) -> Velocity | str | None:
        """Or what is wrong with the times."""
        velocity, level = self.filter.velocity, np.array([1, 1, 0])
        if not (self.unheaded and isinstance(velocity, Velocity)):
            return velocity
        any_way = np.diag(level) * np.square(velocity.m_s * level).sum() / 2
        return Velocity(velocity.m_s * (1 - level), velocity.covariance + any_way)

    def advanced(self, step: Step) -> "Track":
        """On to a later step: by flow if that is of this track's ground, or else unseen."""
        before, link, is_still = self.filter, step.link, step.stopped_from_rad_s is not None
        edges = self.edges * math.exp(-before.elapsed_s(step) / _EDGES_S)
        is_own = bool(link and link.key is self.key)
        is_frozen = is_still and (
            self.is_frozen or (is_own and checks.has_stopped_dead(before, step))
        )
        is_veiled = checks.is_veiled(step, edges) and not self.is_low
        if link and is_own and not (is_frozen or is_veiled) and (after := before.followed(step)):
            tilt = (
                self.moving_tilt if is_still and self.moving_tilt is not None else after.noise.tilt
            )
            is_frozen = is_still and (after.is_contradicted or checks.has_flown_off(after, tilt))
            is_suspect = after.is_contradicted or checks.is_impossible(before, after)
            if not (is_frozen or (is_suspect and link.is_doubtful and not self.is_low)):
                stride_m = float(np.linalg.norm(odometry.moved(after.estimate)[:3]))
                edges = max(edges, step.picture.edges)
                return replace(
                    self,
                    filter=after,
                    edges=edges,
                    stride_m=stride_m,
                    moving_tilt=tilt,
                    is_frozen=False,
                ).keyed()
        unseen = before.coasted(step, self._stills_variances(step))
        return replace(self, filter=unseen, is_frozen=is_frozen).keyed()

    def keyed(self) -> "Track":
        """With its step as the keyframe, if that is one. Flow that was broken off may since have
        passed to cloud or water, so at height only a fix takes it up again."""
        if self.step.key in (None, self.key) or not (self.is_seen or self.is_low):
            return self
        return replace(self, filter=self.filter.keyed(), key=self.step.key)

    def admits(self, sighting: Sighting) -> bool:
        return fixes.admits(self.estimate, sighting, 4 if self._is_correctable else 2)

    def fresh_share(self) -> float:
        """Of the ground in view, what no earlier fix has shown."""
        view = View.of(self.filter)
        return 1 - max((view.overlap(anchor.view) for anchor in self.anchors), default=0)

    def fixed(self, sighting: Sighting, used_tilt: bool) -> "Track":
        """By a sighting that it admits."""
        estimate = self.estimate
        is_surprised = self._is_correctable and fixes.surprise(estimate, sighting) > 1
        # Flow that no fix has borne out is the likelier to be wrong.
        if not self._is_correctable or (is_surprised and not self.is_proven):
            keeps_place = (self.is_seen or self.is_low) and not is_surprised
            track = self.relocated(sighting, used_tilt, keeps_place)
            return replace(track, anchors=(*self.anchors[1 - _ANCHORS :], *track.anchors))
        if is_surprised:
            # A frame that matches only in part can give a poor pose. Several in a row cannot.
            if self.surprises < _MOST_SURPRISES:
                return replace(self, surprises=self.surprises + 1)
            estimate = fixes.conceded(estimate, sighting)
        estimate = fixes.fused(estimate, sighting, self.fresh_share())
        return replace(self, filter=replace(self.filter, estimate=estimate))._anchored(sighting)

    def relocated(self, sighting: Sighting, used_tilt: bool, keeps_place: bool = False) -> "Track":
        placed = replace(self.filter, estimate=self.estimate)
        track = Track(placed.relocated(sighting, used_tilt, keeps_place), stride_m=self.stride_m)
        return track._anchored(sighting).keyed()

    def checked(self) -> "Track":
        """After a search that failed. If ground that matched is hidden, flow has left it."""
        if not self.is_low and checks.hides(self.filter, self.anchors):
            return replace(self, filter=replace(self.filter, seen=replace(self.step)), key=None)
        return self

    @property
    def _is_correctable(self) -> bool:
        """If not, a fix can only replace its pose."""
        return self.is_seen and not self.unheaded

    def _anchored(self, sighting: Sighting) -> "Track":
        step = self.step
        assert step.key
        # Only what matched is known to be ground.
        inliers_px = sighting.fix.inlier_xy_px * step.picture.camera.width_px / step.camera.width_px
        key = replace(step.key, is_ground=step.key.ground_near(inliers_px))
        latest = Anchor(View.of(self.filter), key, sighting.strength)
        anchors = (*self.anchors[1 - _ANCHORS :], latest)
        return replace(
            self,
            anchors=anchors,
            fix_count=self.fix_count + 1,
            edges=step.picture.edges,
            surprises=0,
        )

    def _stills_variances(self, step: Step) -> np.ndarray | float:
        """Of the pose, between photos whose velocity is not known."""
        is_video = step.time_s is not None and self.filter.elapsed_s(step) <= _STILLS_S
        if is_video or self.is_low or isinstance(self.filter.motion.verdict, Velocity):
            return 0
        # With no times and no overlap, they may be from anywhere on the map.
        west, south, east, north = self.filter.world.reference.header.bounds_m
        apart_m = _STILLS_HEIGHTS * self.estimate.height_m
        is_anywhere = step.time_s is None and self.stride_m is None
        across_m = math.hypot(east - west, north - south) if is_anywhere else apart_m
        return np.array([across_m, across_m, apart_m, 1, 1, 1]) ** 2
