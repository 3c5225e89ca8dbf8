"""The accounts of where the camera is, and how a frame's sightings decide among them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.localize.likelihood import LEAST_LOG_ODDS
from uav_matcher.navigation.estimator.fixes import GATE_SIGMAS
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.navigation.matching import Match, Sighting
from uav_matcher.navigation.track import Track
from uav_matcher.records import Fix

# So many faint tracks are kept, while their log odds are above these.
_MOST_FAINT, _LEAST_FAINT_LOG_ODDS = 3, -2.0
# The true place is not among a frame's sightings about one time in five.
_MISSED_LOG_ODDS = math.log(0.2)
# A lookalike within so many of a track's gates stands for others that the search did not list.
_RIVAL_GATES = 3


@dataclass(frozen=True)
class Hypotheses:
    """`track` is believed, unless a `rival` stands against it: a sure sighting somewhere else.

    The `faint` tracks, with their log odds, are not sure yet.
    """

    track: Track | None = None
    rival: Track | None = None
    faint: tuple[tuple[float, Track], ...] = ()
    # How often the track has begun somewhere that no earlier one led to.
    jumps: int = 0
    rival_log_odds: float = 0.0

    def advanced(self, step: Step) -> "Hypotheses":
        track, rival = (t and t.advanced(step) for t in (self.track, self.rival))
        if track and rival and track.is_seen and not rival.is_seen:
            # A rival that the pictures do not lead to was a stray frame.
            rival = None
        faint = [(log_odds, t.advanced(step)) for log_odds, t in self.faint]
        return replace(
            self, track=track, rival=rival, faint=tuple(f for f in faint if f[1].is_seen)
        )

    def keyed(self) -> "Hypotheses":
        track, rival = (t and t.keyed() for t in (self.track, self.rival))
        return replace(
            self, track=track, rival=rival, faint=tuple((o, t.keyed()) for o, t in self.faint)
        )

    def matched(
        self, match: Match, blank: Track, used_tilt: bool
    ) -> tuple["Hypotheses", Sighting | None]:
        """And the sighting that the track now rests on. `blank` knows no place yet."""
        track, rival = self.track, self.rival
        # Between two tracks, only a frame that is sure by itself decides.
        if track and not rival and (own := _own(track, match.sightings)):
            return Hypotheses(track.fixed(own, used_tilt), jumps=self.jumps), own

        if isinstance(match.outcome, Fix):
            sure = match.sightings[0]
            return self._after_sure(sure, (track or blank).relocated(sure, used_tilt), used_tilt)
        if track and track.is_seen:
            # A rival fades while the map does not confirm it, unless the track is as unproven.
            log_odds = self.rival_log_odds + _MISSED_LOG_ODDS
            rival = rival if log_odds >= LEAST_LOG_ODDS or not track.is_proven else None
            return Hypotheses(track.checked(), rival, (), self.jumps, log_odds), None

        weighed = self._weighed(match.sightings, track or blank, used_tilt)
        others = np.logaddexp.reduce([0.0, *(log_odds for log_odds, _, _ in weighed[1:])])
        for log_odds, leader, sighting in weighed[:1]:
            if sighting and log_odds - others >= LEAST_LOG_ODDS:
                return self._after_sure(replace(sighting, log_odds=log_odds), leader, used_tilt)
        return replace(self, faint=tuple(entry[:2] for entry in weighed)), None

    def _after_sure(
        self, sure: Sighting, newcomer: Track, used_tilt: bool
    ) -> tuple["Hypotheses", Sighting | None]:
        """`newcomer` is a track that starts at the sighting."""
        track, rival = self.track, self.rival
        if not track:
            return Hypotheses(newcomer, jumps=self.jumps + 1), sure
        if track.admits(sure):
            return Hypotheses(
                track.fixed(sure, used_tilt) if track.is_seen else newcomer, jumps=self.jumps
            ), sure
        if not (rival and rival.admits(sure)):
            return Hypotheses(track, newcomer, (), self.jumps, sure.log_odds), None
        # A chance match repeats on the same ground, so against a proven track that counts once.
        log_odds = max(self.rival_log_odds + rival.fresh_share() * sure.log_odds, sure.log_odds)
        rival = rival.fixed(sure, used_tilt) if rival.is_seen else newcomer
        if track.is_proven and log_odds < 2 * LEAST_LOG_ODDS:
            return Hypotheses(track, rival, (), self.jumps, log_odds), None
        return Hypotheses(rival, jumps=self.jumps + 1), sure

    def _weighed(
        self, sightings: tuple[Sighting, ...], parent: Track, used_tilt: bool
    ) -> list[tuple[float, Track, Sighting | None]]:
        """The faint tracks after a frame that is not sure by itself, the most probable first."""
        # A match that is not sure has lookalikes, and more of them than were listed.
        if any(sighting.is_match for sighting in sightings):
            return []
        weighed: list[tuple[float, Track, Sighting | None]] = []
        unclaimed = dict(enumerate(sightings))
        for log_odds, track in self.faint:
            own = next((unclaimed.pop(n) for n, s in unclaimed.items() if track.admits(s)), None)
            # The track has paid for the area already, so each place now stands against chance.
            ratios = [(s.log_odds - s.area_log_odds, s is own) for s in sightings]
            gain = np.logaddexp.reduce([_MISSED_LOG_ODDS, *(r for r, is_own in ratios if is_own)])
            gain -= np.logaddexp.reduce([0.0, *(r for r, is_own in ratios if not is_own)])
            log_odds += track.fresh_share() * gain
            weighed.append((log_odds, track.fixed(own, used_tilt) if own else track, own))
        likely = (s for s in unclaimed.values() if s.log_odds > _LEAST_FAINT_LOG_ODDS)
        weighed += [(s.log_odds, parent.relocated(s, used_tilt), s) for s in likely]
        weighed = [entry for entry in weighed if entry[0] > _LEAST_FAINT_LOG_ODDS]
        return sorted(weighed, key=lambda entry: -entry[0])[:_MOST_FAINT]


def _own(track: Track, sightings: tuple[Sighting, ...]) -> Sighting | None:
    """The match that the track leads to, unless a lookalike is too near to tell from it."""
    own = next((s for s in sightings if s.is_match and track.admits(s)), None)
    if not own:
        return None
    reach_m = _RIVAL_GATES * GATE_SIGMAS * track.estimate.sigma_m
    near = (s for s in sightings if s is not own and math.dist(s.mean[:2], own.mean[:2]) < reach_m)
    return None if any(s.log_odds > own.log_odds - LEAST_LOG_ODDS for s in near) else own
