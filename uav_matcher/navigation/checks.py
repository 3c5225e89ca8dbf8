"""Tests of whether flow is of the ground, and not of cloud, water or a frozen picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.localize.likelihood import LEAST_LOG_ODDS
from uav_matcher.navigation.estimator import odometry
from uav_matcher.navigation.estimator.filter import Filter
from uav_matcher.navigation.estimator.fixes import GATE_SIGMAS
from uav_matcher.navigation.estimator.points import runs_of
from uav_matcher.navigation.estimator.state import EAST_NORTH
from uav_matcher.navigation.flow.links import Keyframe, moved_px, refined
from uav_matcher.navigation.flow.picture import Picture
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.records import Velocity, worst_sigma

# An aircraft can gain or lose this much speed in a second. It comes to a dead stop more gently,
# except from a creep.
_HARDEST_M_S2, _STOPPING_M_S2, _CREEPING_M_S = 10.0, 1.5, 1.0
# An accelerometer errs by less than this, even with a tilt that is 4° off.
_FELT_M_S2 = 0.8
# No aircraft leans this much further and stays within a pixel of its place.
_LEANING_RAD = math.radians(6)
# Cloud has edges this weak, and they have fallen to this share of the ground's.
_VEILED_EDGES, _VEILED_SHARE = 0.02, 0.25
# Ground that matched must still show while two views overlap by this share, and within this
# angle of where flow has put it.
_IN_VIEW, _DRIFT_RAD = 0.6, 0.07
# Views that overlap by this share are from one place, and a match this strong should repeat there.
_UNMOVED, _STRONG_LOG_ODDS = 0.8, 4 * LEAST_LOG_ODDS


def has_stopped_dead(before: Filter, step: Step) -> bool:
    stoppable_m_s = _CREEPING_M_S + _STOPPING_M_S2 * (before.elapsed_s(step) or 1)
    return (step.stopped_from_rad_s or 0) * before.estimate.height_m > stoppable_m_s


def has_flown_off(after: Filter, hover_tilt: np.ndarray) -> bool:
    """Whether the airframe leans, or feels an acceleration, that flow does not show. For a
    stabilised camera that freezes in a hover, nothing else tells."""
    if math.dist(after.noise.tilt, hover_tilt) > _LEANING_RAD:
        return True
    motion = after.motion
    if len(motion.times_s) < 3 or not np.isfinite(motion.inertial).all():
        return False
    unexplained_m = (motion.way_m - motion.inertial[:, 0])[:, :2]
    m_s2 = 2 * np.polyfit(motion.times_s - motion.times_s[-1], unexplained_m, 2)[0]
    return bool(np.linalg.norm(m_s2) > _FELT_M_S2)


def is_veiled(step: Step, recent_edges: float) -> bool:
    """Cloud can fade in too smoothly for its motion to give it away."""
    return step.picture.edges < min(_VEILED_EDGES, _VEILED_SHARE * recent_edges)


def is_impossible(before: Filter, after: Filter) -> bool:
    """Whether the step between the two is beyond an aircraft."""
    velocity, elapsed_s = before.motion.verdict, after.step.seconds_since(before.seen)
    # A step that the clock is to blame for has no velocity.
    if not (
        isinstance(velocity, Velocity)
        and isinstance(after.motion.verdict, Velocity)
        and elapsed_s > 0
    ):
        return False
    reach_m_s = GATE_SIGMAS * worst_sigma(velocity.covariance) + _HARDEST_M_S2 * elapsed_s / 2
    return math.dist(odometry.moved(after.estimate)[:3] / elapsed_s, velocity.m_s) > reach_m_s


@dataclass(frozen=True)
class View:
    """The ground (4, 2) at the middles of a picture's quarters."""

    quarters_m: np.ndarray

    @classmethod
    def of(cls, filter_: Filter) -> "View":
        estimate, picture = filter_.estimate, filter_.step.picture
        runs = runs_of(estimate, picture.rays(picture.quarters_px))
        return cls(estimate.mean[EAST_NORTH] + estimate.height_m * runs)

    def overlap(self, other: "View") -> float:
        """The share of this picture's ground that the other has too."""
        first, second = (
            (2 * v.quarters_m - v.quarters_m.mean(axis=0) - self.quarters_m[0]).astype(np.float32)
            for v in (self, other)
        )
        # OpenCV finds no overlap between some outlines that coincide.
        if np.allclose(first, second, atol=1e-2):
            return 1.0
        shared_m2 = cv2.intersectConvexConvex(first, second)[0]
        return min(shared_m2 / max(cv2.contourArea(first), 1e-9), 1)


@dataclass(frozen=True)
class Anchor:
    """A keyframe that matched the map, with these log odds."""

    view: View
    key: Keyframe
    log_odds: float

    def homography(self, now: View, picture: Picture) -> np.ndarray:
        """To a picture of that view."""
        then_px, now_px = (
            cv2.getPerspectiveTransform(
                (view.quarters_m - now.quarters_m[0]).astype(np.float32),
                seen.quarters_px.astype(np.float32),
            )
            for view, seen in ((self.view, self.key.picture), (now, picture))
        )
        return now_px @ np.linalg.inv(then_px)

    def share_in(self, now: View, picture: Picture) -> float:
        """Of the ground that matched, what a picture of that view should show at a like scale."""
        ground_px = self.key.corners_px[self.key.is_ground]
        if not len(ground_px) or now.overlap(self.view) < _IN_VIEW:
            return 0
        return float(picture.holds(moved_px(self.homography(now, picture), ground_px)).mean())


def hides(filter_: Filter, anchors: Sequence[Anchor]) -> bool:
    """Whether ground that matched should be in the filter's picture, and is not. The best match is
    asked, since a later one may be of the ground seen through the cloud that flow then took up."""
    now, picture = View.of(filter_), filter_.step.picture
    if not (in_view := [anchor for anchor in anchors if anchor.share_in(now, picture) > _IN_VIEW]):
        return False
    best = max(in_view, key=lambda anchor: anchor.log_odds)
    # Until fixes have borne flow out over some way, every anchor may have cloud in it.
    is_untested = min(anchors[-1].view.overlap(anchor.view) for anchor in anchors) > _UNMOVED
    if is_untested and best.log_odds > _STRONG_LOG_ODDS and best.share_in(now, picture) > _UNMOVED:
        return True
    guess = best.homography(now, picture)
    if not (link := refined(best.key, picture, guess)):
        return True
    apart_px = link.xy_px - moved_px(guess, best.key.corners_px[link.corners])
    return bool(np.median(np.linalg.norm(apart_px, axis=1)) > _DRIFT_RAD * picture.camera.fx_px)
