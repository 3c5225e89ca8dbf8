"""The tracker's decisions: what each frame gets, when and where to search, and what to believe.

It never matches a frame itself. `search` asks for that, and `matched` takes the answer, which may
come many frames later.
"""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.config import Settings
from uav_matcher.localize.belief import Belief
from uav_matcher.localize.decision import in_circle, sigma_limit_m
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.flow import Picture
from uav_matcher.navigation.schedule import Schedule, SearchRequest
from uav_matcher.navigation.track import Step, Track
from uav_matcher.records import Fix, Frame, Method, Prior, Reason, Refusal, State, Velocity

FROZEN = Refusal(Reason.FROZEN, "the picture has stopped changing")

# A stuck driver may cycle through its buffers.
_REMEMBERED_PICTURES = 4
# No aircraft stops from this speed within this time, so the picture has frozen under fresh noise.
_STILL_PX, _MOVING_M_S, _SUDDEN_S = 0.1, 3.0, 0.25
# Frames kept for a late fix to pass through.
_MOST_KEPT = 40
# A frame or two without a position is not yet a loss.
_GRACE_S = 0.5
# With pitch and roll given, fixes hold on hills that the map lacks, so flow must allow for them.
_HILL_SLOPE, _TERRAIN_SLOPE = 0.15, 0.01
# By default. Flow can drift unnoticed, so it gets a tighter limit than a fix does.
_SIGMA_PER_HEIGHT = 0.1
# Only these call for better ground. Any other refusal of a search has its own remedy.
_UNMATCHED = (Reason.NO_MATCH, Reason.FEW_FEATURES, Reason.OFF_MAP)


@dataclass
class _Pending:
    """The frame being matched, how things stood at it, and the frames since."""

    step: Step
    track: Track | None
    rival: Track | None
    since: list[Step]

    def keep(self, step: Step) -> None:
        """Once there are too many, the one whose neighbours are nearest makes room."""
        self.since.append(step)
        if len(self.since) > _MOST_KEPT:
            numbers = [self.step.number, *(kept.number for kept in self.since)]
            gaps = zip(self.since, numbers, numbers[2:], strict=False)
            self.since.remove(min(gaps, key=lambda gap: (gap[0].is_key, gap[2] - gap[1]))[0])


class Navigator:
    """A rival is a fix that contradicts the track. Neither counts until another fix decides."""

    def __init__(self, reference: ReferenceMap, settings: Settings) -> None:
        self._reference, self._settings = reference, settings
        self.schedule = Schedule(reference, settings.tracker)
        # How often a track has begun somewhere that no earlier one led to.
        self.jumps = 0
        self._track: Track | None = None
        self._rival: Track | None = None
        self._pending: _Pending | None = None
        self._steps: deque[Step] = deque(maxlen=_REMEMBERED_PICTURES)
        self._frozen_s: float | None = None
        self._frozen = False
        # Why the newest position has no velocity, if its time is to blame.
        self.time_fault: str | None = None
        self._refusal = Refusal(Reason.LOST, "no frame has matched the map yet")

    @property
    def number(self) -> int:
        """Of the newest frame that was not frozen."""
        return self._steps[-1].number if self._steps else -1

    @property
    def state(self) -> State:
        if not (track := self._track):
            return State.SEARCHING
        if self._rival or not self._is_sure(track):
            return State.LOST
        step = self._steps[-1]
        if track.step is step and not self._frozen:
            return State.COASTING if self.schedule.unsupported(step) else State.TRACKING
        now_s = self._frozen_s if self._frozen else step.time_s
        brief = now_s is not None and now_s - (track.step.time_s or 0) < _GRACE_S
        return State.COASTING if brief else State.LOST

    def advance(self, frame: Frame, prior: Prior, time_s: float | None) -> Fix | Refusal:
        camera = frame.camera.resized(*frame.image.shape[::-1])
        step = Step(self.number + 1, time_s, prior, camera, Picture.of(frame), self._slope(prior))
        self._frozen, self._frozen_s = self._repeats(step), time_s
        if self._frozen:
            return FROZEN
        if self._steps and step.seconds_since(self._steps[-1]) < 0:
            self._forget("the clock went back")
        elif len(self._steps) > 1:
            # After one stamp that went back, the clock has returned to where it was.
            before, last = self._steps[-2], self._steps[-1]
            step.clock_jumped = last.seconds_since(before) < 0 <= step.seconds_since(before)
        self._steps.append(step)

        track, rival = (
            t.followed(step, self._reference) if t and not t.is_cold(step) else t
            for t in (self._track, self._rival)
        )
        self._track, self._rival = track, rival
        if track and track.step is step:
            # A rival that the pictures do not lead to was a stray frame.
            self._rival = rival if rival and rival.step is step else None
            belief = track.belief
            if not in_circle(belief.position_m, belief.sigma_m, prior, self._reference.header):
                self._forget("the track left the prior's circle")
        if pending := self._pending:
            pending.keep(step)
        return self._outcome(self._track, step)

    def search(self) -> SearchRequest | None:
        """How to match the newest frame, if that is due. Answer with `matched`."""
        step = self._steps[-1]
        if self._frozen or not (search := self.schedule.search(step, self._track, self._rival)):
            return None
        self._track, self._rival = (
            t.keyed() if t and t.step is step else t for t in (self._track, self._rival)
        )
        self._pending = _Pending(step, self._track, self._rival, [])
        return search

    def matched(self, outcome: Fix | Refusal) -> dict[int, Fix | Refusal]:
        """What the matched frame and some later ones get now, by their numbers."""
        pending, self._pending = self._pending, None
        if not pending:
            return {}
        step = pending.step
        if isinstance(outcome, Fix) and not in_circle(
            outcome.position_m, outcome.sigma_m, step.prior, self._reference.header
        ):
            outcome = Refusal(Reason.CONTRADICTS_PRIOR, "the frame matches outside the circle")
        outcome = self.schedule.note(step, outcome)
        if isinstance(outcome, Refusal):
            self._refusal = outcome
            return {step.number: self._outcome(pending.track, step)}

        fix, speed_m_s = Belief.of(outcome, self._reference), self._settings.tracker.max_speed_m_s
        backed = [t for t in (pending.track, pending.rival) if t and t.admits(step, fix, speed_m_s)]
        if backed and backed[0].step is step:
            track = backed[0].fused_with(fix)
        else:
            track = Track.starting(step, fix).keyed()
        goes_on = bool(backed) and backed[0] is pending.track
        tracks = self._caught_up(track, pending, goes_on and backed[0].step is step)
        if pending.track and not backed:
            self._rival = tracks[-1]
        else:
            self.jumps += not goes_on
            self._track, self._rival = tracks[-1], None
            self._refusal = Refusal(Reason.LOST, "the picture cannot be followed from the last one")

        answers = {t.step.number: self._outcome(t, t.step) for t in tracks}
        if isinstance(own := answers[step.number], Fix):
            answers[step.number] = replace(
                own,
                inlier_xy_px=outcome.inlier_xy_px,
                method=outcome.method,
                warnings=outcome.warnings,
            )
        return answers

    def _caught_up(self, track: Track, pending: _Pending, corrects: bool) -> list[Track]:
        """From the matched frame to the newest one."""
        current, steps = self._track, pending.since
        if corrects and current:
            # The flow is known already, so the keyframes alone need the correction.
            steps = [step for step in steps if step.is_key or step is current.step]
        tracks = [track]
        for step in steps:
            if (track := track.followed(step, self._reference)) is not tracks[-1]:
                tracks.append(track)
        if corrects and current and track.step is current.step:
            tracks[-1] = replace(
                track, motion=current.motion, stride=current.stride, stride_m=current.stride_m
            )
        return tracks

    def _outcome(self, track: Track | None, step: Step) -> Fix | Refusal:
        if self._rival and self._track:
            places_m = (t.belief.position_m[:2] for t in (self._track, self._rival))
            jump = f"a jump of {math.dist(*places_m):.0f} m"
            return Refusal(Reason.UNCONFIRMED, f"{jump} needs a second fix")
        if not (track and track.step is step):
            return self._refusal
        if not self._is_sure(track):
            return self._too_vague(track, step)
        rays = track.link.rays if track.link else np.empty((0, 3))
        fix = track.belief.as_fix(self._reference, step.camera, rays, Method.FLOW)
        velocity = track.motion.velocity(track.belief, self._settings.tracker.max_speed_m_s)
        self.time_fault = f"no velocity: {velocity}" if isinstance(velocity, str) else None
        return replace(fix, velocity=velocity) if isinstance(velocity, Velocity) else fix

    def _is_sure(self, track: Track) -> bool:
        default_m = _SIGMA_PER_HEIGHT * track.belief.height_m
        return track.is_sure(
            sigma_limit_m(self._reference.header, self._settings.localize, default_m)
        )

    def _too_vague(self, track: Track, step: Step) -> Refusal:
        """Names why no fix has kept sigma down."""
        grown, miss = f"sigma has grown to {track.belief.sigma_m:.1f} m", self.schedule.miss
        if miss and miss.reason not in _UNMATCHED:
            return miss
        if self.schedule.unsupported(step):
            cause = f" ({miss})" if miss else ""
            return Refusal(Reason.LOST, f"{grown}, for want of a map fix{cause}")
        return Refusal(Reason.UNCERTAIN, f"{grown} between two map fixes")

    def _repeats(self, step: Step) -> bool:
        """Whether an old picture has come with a new time. A blank one has its own refusal."""
        for earlier in self._steps:
            resent = step.time_s is not None and step.time_s == earlier.time_s
            if not resent and np.array_equal(earlier.picture.image, step.picture.image):
                return bool(len(step.picture.corners_px))
        track = self._track
        if not (track and (self._frozen or 0 < step.seconds_since(track.step) < _SUDDEN_S)):
            return False
        velocity = track.motion.velocity(track.belief, math.inf)
        speed_m_s = np.linalg.norm(velocity.m_s) if isinstance(velocity, Velocity) else 0
        if speed_m_s < _MOVING_M_S:
            return False
        expected_rad = speed_m_s * step.seconds_since(track.step) / track.belief.height_m
        visible = expected_rad * step.picture.camera.fx_px > 4 * _STILL_PX
        return bool(visible and track.shift_px(step) < _STILL_PX)

    def _slope(self, prior: Prior) -> float:
        if self._reference.header.has_terrain:
            return _TERRAIN_SLOPE
        usual = math.tan(math.radians(self._settings.localize.ground_slope_deg))
        return usual if None in (prior.pitch_deg, prior.roll_deg) else max(usual, _HILL_SLOPE)

    def _forget(self, why: str) -> None:
        self._track = self._rival = self._pending = None
        self._refusal = Refusal(Reason.LOST, why)
