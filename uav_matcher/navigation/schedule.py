"""When the tracker wants a map fix, and where it looks for one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.config import TrackerSettings
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.track import Step, Track
from uav_matcher.records import Fix, Prior, Reason, Refusal

# A new fix is due after flying this share of the height, less after a miss, or after this time.
_DUE_HEIGHTS, _DUE_S = (0.15, 0.07), 3.0
_PHOTO_HEIGHTS = 0.2
# With no fix for this long, the track counts as coasting.
_SUPPORT_S = 8.0
# One of so many searches in a row that fail is widened to the whole map: the track may be wrong.
_WIDE_WHILE_FOLLOWING, _WIDE_OTHERWISE = 6, 2
_MARGIN_M = 20.0


@dataclass(frozen=True)
class SearchRequest:
    """`quick` is as for `Localizer.candidates`. A frame searched `alone` gets no backing."""

    prior: Prior
    quick: bool = False
    alone: bool = False


class Schedule:
    """`start` is a place to try first. It is a hint, and is dropped at the first fix."""

    def __init__(self, reference: ReferenceMap, settings: TrackerSettings) -> None:
        self._origin, self._settings = reference.header.origin, settings
        start = settings.start_lat, settings.start_lon
        self.start = start if any(start) else None
        self._misses, self._own_circle = 0, False
        # Why the last search gave no fix, if it gave none.
        self.miss: Refusal | None = None
        self._fixed: Step | None = None
        self._tried: tuple[Step, np.ndarray] | None = None

    def note(self, step: Step, outcome: Fix | Refusal) -> Fix | Refusal:
        """The outcome of the last search, which does not blame the user for our own circle."""
        if isinstance(outcome, Fix):
            self._misses, self._fixed, self.miss = 0, step, None
            return outcome
        self._misses += 1
        if outcome.reason is Reason.CONTRADICTS_PRIOR and self._own_circle:
            # A convincing match just outside it: the whole map is searched at once.
            self._misses, self._tried = _WIDE_WHILE_FOLLOWING * _WIDE_OTHERWISE - 1, None
            elsewhere = "the frame matches, but not where it was expected"
            outcome = Refusal(Reason.UNCONFIRMED, elsewhere)
        self.miss = outcome
        return outcome

    def unsupported(self, step: Step) -> bool:
        return bool(self._misses or not self._fixed or step.seconds_since(self._fixed) > _SUPPORT_S)

    def search(self, step: Step, track: Track | None, rival: Track | None) -> SearchRequest | None:
        following = track is not None and track.step is step and not rival
        if track and following and not self._due(step, track):
            return None
        search = self._search(step, track, rival, following)
        self._tried = (step, track.belief.position_m) if track and following else None
        self._own_circle = search.prior.lat != step.prior.lat
        return search

    def _search(
        self, step: Step, track: Track | None, rival: Track | None, following: bool
    ) -> SearchRequest:
        given, every = step.prior, _WIDE_WHILE_FOLLOWING if following else _WIDE_OTHERWISE
        if self._misses % every == every - 1:
            # A long search would leave a track that is most likely right without fixes.
            return SearchRequest(given, quick=following, alone=bool(rival))
        if not track:
            start = self.start if not self._fixed and given.lat is None else None
            if start:
                radius_m = self._settings.start_radius_m
                given = replace(given, lat=start[0], lon=start[1], radius_m=radius_m)
            return SearchRequest(given)
        # With a rival, both places are searched, so that a lookalike shows as one.
        prior = self._around(step, [track, rival] if rival else [track])
        if not following:
            return SearchRequest(prior, alone=bool(rival))
        # The tilt is left out: the fit would lean on it, and confirm the track with the track.
        belief = track.belief
        yaw_deg = math.degrees(camera_angles(belief.map_from_camera)[0])
        # In video another frame will soon have its turn. A photo's ground may not be seen again.
        photo = track.stride_m > _PHOTO_HEIGHTS * belief.height_m
        return SearchRequest(
            replace(prior, agl_m=belief.height_m, yaw_deg=yaw_deg), quick=not photo
        )

    def _due(self, step: Step, track: Track) -> bool:
        if not self._tried:
            return True
        flown_m = math.dist(self._tried[1], track.belief.position_m)
        waited = step.seconds_since(self._tried[0]) >= _DUE_S
        return waited or flown_m > _DUE_HEIGHTS[bool(self._misses)] * track.belief.height_m

    def _around(self, step: Step, tracks: list[Track]) -> Prior:
        """The frame's prior, with a circle around the tracks unless it has a smaller one."""
        places_m = np.array([track.belief.position_m[:2] for track in tracks])
        reach_m = max(track.reach_m(step, self._settings.max_speed_m_s) for track in tracks)
        radius_m = math.dist(places_m[0], places_m[-1]) / 2 + reach_m + _MARGIN_M
        if radius_m >= (math.inf if step.prior.radius_m is None else step.prior.radius_m):
            return step.prior
        lat, lon = self._origin.to_lat_lon(*places_m.mean(axis=0).tolist())
        return replace(step.prior, lat=lat, lon=lon, radius_m=radius_m)
