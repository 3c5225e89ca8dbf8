"""When the navigator wants a map fix, and where it looks for one."""

import math
from dataclasses import replace

import numpy as np

from uav_matcher.config import Settings
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.estimator.fixes import GATE_SIGMAS
from uav_matcher.navigation.estimator.state import ANGLES, EAST_NORTH, POSITION, UP
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.navigation.hypotheses import Hypotheses
from uav_matcher.navigation.matching import SearchRequest
from uav_matcher.navigation.track import LOW_M, Track
from uav_matcher.records import Prior, Refusal

# A fix is due after flying this share of the height, or after 3 s; with no position, sooner.
_DUE_HEIGHTS, _DUE_S, _LOST_DUE_S = 0.15, 3.0, 0.5
# Frames further apart than this share of the height are photos, whose ground is seen only once.
_PHOTO_HEIGHTS = 0.2
# With no fix for this long, the track counts as coasting.
_SUPPORT_S = 8.0
# One of so many searches in a row that fail covers the whole map, since the track may be wrong.
_WIDE_IF_PROVEN, _WIDE_OTHERWISE = 6, 2
# Registration finds the pose from this far off, in the map's pixels or in heights.
_REACH_PX, _REACH_HEIGHTS = 30, 0.15
# A track guides the search by each angle that it knows this well, and likewise by its height.
_GUIDING = 0.15
_MARGIN_M = 20.0


class Schedule:
    """`start` is a place to try first. It is a hint, and is dropped at the first fix."""

    def __init__(self, reference: ReferenceMap, settings: Settings) -> None:
        self._header, self._settings = reference.header, settings
        start = settings.tracker.start_lat, settings.tracker.start_lon
        self.start = start if any(start) else None
        self._misses = 0
        # Why the last search gave no fix, if it gave none.
        self.miss: Refusal | None = None
        self._fixed: Step | None = None
        self._tried: tuple[Step, np.ndarray | None] | None = None

    def note(self, step: Step, miss: Refusal | None) -> None:
        self.miss, self._misses = miss, self._misses + 1 if miss else 0
        self._fixed = self._fixed if miss else step

    def unsupported(self, step: Step) -> bool:
        return bool(self._misses or not self._fixed or step.seconds_since(self._fixed) > _SUPPORT_S)

    def is_due(self, step: Step, hypotheses: Hypotheses) -> bool:
        track = hypotheses.track
        if not self._tried:
            return True
        tried, tried_m = self._tried
        waited_s = abs(step.seconds_since(tried))
        if track and (track.is_seen or track.is_low) and not hypotheses.rival:
            # A first fix is checked at once, and so is the whole map if that fails.
            if track.fix_count == 1 and self._misses < _WIDE_OTHERWISE and step.link:
                return True
            if track.surprises and not self._misses:
                return True
            flown_m = 0 if tried_m is None else math.dist(tried_m, track.estimate.mean[POSITION])
            return waited_s >= _DUE_S or flown_m > _DUE_HEIGHTS * max(
                track.estimate.height_m, LOW_M
            )
        is_new = not step.link or step.time_s is None or self._misses < _WIDE_OTHERWISE
        return is_new or waited_s >= _LOST_DUE_S

    def search(self, step: Step, hypotheses: Hypotheses) -> SearchRequest:
        track, given = hypotheses.track, step.prior
        if not track:
            if self.start and not self._fixed and given.lat is None and self._misses % 2 == 0:
                radius_m = self._settings.tracker.start_radius_m
                hint = replace(given, lat=self.start[0], lon=self.start[1], radius_m=radius_m)
                return SearchRequest(given, hint, is_hint=True)
            return SearchRequest(given, given)

        following = track.is_seen and not hypotheses.rival
        every = _WIDE_IF_PROVEN if following and track.is_proven else _WIDE_OTHERWISE
        if self._misses % every == every - 1:
            # A long search would leave a track that is most likely right without fixes.
            quick = every == _WIDE_IF_PROVEN or track.is_low
            guide, own_tilt = _guided(given, track) if track.is_proven else (given, False)
            return SearchRequest(given, guide, quick=quick, own_tilt=own_tilt)

        # With a rival, both places are searched, so that a lookalike shows as one.
        guide, own_tilt = _guided(self._around(given, [track, hypotheses.rival or track]), track)
        if not following:
            return SearchRequest(given, guide, quick=track.is_low, own_tilt=own_tilt)
        estimate = track.estimate
        is_photo = (track.stride_m or 0) > _PHOTO_HEIGHTS * estimate.height_m
        reach_m = max(_REACH_PX * self._header.pixel_m, _REACH_HEIGHTS * estimate.height_m)
        is_near = (
            estimate.sigma_m < reach_m and self._settings.localize.dense_grid and track.anchors
        )
        return SearchRequest(
            given,
            guide,
            estimate.pose if is_near else None,
            only_expected=bool(is_near and not (is_photo or self._misses)),
            quick=not is_photo and bool(track.anchors),
            own_tilt=own_tilt,
        )

    def tried(self, step: Step, track: Track | None) -> None:
        self._tried = step, track.estimate.mean[POSITION] if track else None

    def _around(self, given: Prior, tracks: list[Track]) -> Prior:
        """The frame's prior, with a circle around the tracks unless it has a smaller one."""
        places_m = np.array([track.estimate.mean[EAST_NORTH] for track in tracks])
        reach_m = GATE_SIGMAS * max(track.estimate.sigma_m for track in tracks)
        radius_m = math.dist(*places_m) / 2 + reach_m + _MARGIN_M
        whole_m = math.dist(self._header.bounds_m[:2], self._header.bounds_m[2:])
        if radius_m >= (whole_m if given.radius_m is None else given.radius_m):
            return given
        lat, lon = self._header.origin.to_lat_lon(*places_m.mean(axis=0).tolist())
        return replace(given, lat=lat, lon=lon, radius_m=radius_m)


def _guided(prior: Prior, track: Track) -> tuple[Prior, bool]:
    """With what the track knows better, and whether that includes the tilt."""
    estimate = track.estimate
    yaw_deg, pitch_deg, roll_deg = np.degrees(estimate.mean[ANGLES]).tolist()
    has_yaw, *has_tilt = estimate.sigmas(ANGLES) < _GUIDING
    if math.sqrt(estimate.covariance[UP, UP]) < _GUIDING * estimate.height_m:
        prior = replace(prior, agl_m=estimate.height_m)
    if has_yaw:
        prior = replace(prior, yaw_deg=yaw_deg)
    own_tilt = all(has_tilt) and (track.is_seen or track.stride_m is not None)
    return (replace(prior, pitch_deg=pitch_deg, roll_deg=roll_deg) if own_tilt else prior), own_tilt
