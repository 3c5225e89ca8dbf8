"""Frames in order, to positions: flow moves each track on, and the map decides among them.

It never matches a frame itself. `search` asks for that, and `matched` takes the answer, which may
come many frames later.
"""

from dataclasses import dataclass, replace

from uav_matcher.aircraft.readings import Readings
from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.config import Settings
from uav_matcher.localize.decision import in_circle
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation import outcomes
from uav_matcher.navigation.estimator.calibration import Calibration
from uav_matcher.navigation.estimator.filter import Filter, Surroundings
from uav_matcher.navigation.estimator.sensors import unlocated
from uav_matcher.navigation.estimator.state import POSITION
from uav_matcher.navigation.flow.picture import Picture
from uav_matcher.navigation.flow.steps import Keyframes, Step
from uav_matcher.navigation.hypotheses import Hypotheses
from uav_matcher.navigation.matching import Match, SearchRequest, Sighting
from uav_matcher.navigation.schedule import Schedule
from uav_matcher.navigation.takeoff import standing
from uav_matcher.navigation.track import Track
from uav_matcher.records import Fix, Frame, Prior, Reason, Refusal, State

# Frames kept for a late fix to pass through.
_MOST_KEPT = 40
# A frame or two without a position is not yet a loss.
_GRACE_S = 0.5


@dataclass
class _Pending:
    """The frame being matched, how things stood at it, and the frames since."""

    step: Step
    request: SearchRequest
    hypotheses: Hypotheses
    since: list[Step]

    def keep(self, step: Step) -> None:
        """Once there are too many, the one whose neighbours are nearest makes room."""
        self.since.append(step)
        if len(self.since) > _MOST_KEPT:
            numbers = [self.step.number, *(kept.number for kept in self.since)]
            gaps = zip(self.since, numbers, numbers[2:], strict=False)
            self.since.remove(min(gaps, key=lambda gap: (bool(gap[0].key), gap[2] - gap[1]))[0])


class Navigator:
    """Attitude and height come from `telemetry` if there is one, or else from the priors."""

    def __init__(
        self, reference: ReferenceMap, settings: Settings, telemetry: Telemetry | None = None
    ) -> None:
        self._world = Surroundings(reference, settings, Readings(telemetry))
        self._mount = self._world.readings.mount(settings.aircraft)
        self._unlocated = unlocated(self._mount, reference.header.georeference_sigma_m)
        self.schedule, self._keyframes = Schedule(reference, settings), Keyframes()
        self._hypotheses = Hypotheses()
        self._pending: _Pending | None = None
        self._steps: list[Step] = []
        # The newest frame, if it repeats an earlier one.
        self._repeat: Step | None = None
        self._refusal = Refusal(Reason.LOST, "no frame has matched the map yet")
        takeoff = settings.tracker.takeoff_lat, settings.tracker.takeoff_lon
        # Where the aircraft stands. It is taken up at the next frame, unless there is a track.
        self.takeoff = takeoff if any(takeoff) else None
        self._contradiction: tuple[str, ...] = ()

    @property
    def number(self) -> int:
        """Of the newest frame that was not a repeat."""
        return self._steps[-1].number if self._steps else -1

    @property
    def jumps(self) -> int:
        return self._hypotheses.jumps

    @property
    def time_fault(self) -> str | None:
        """Why the newest position has no velocity, if its time is to blame."""
        track = self._hypotheses.track
        return (
            f"no velocity: {fault}" if isinstance(fault := track and track.velocity, str) else None
        )

    @property
    def calibration(self) -> Calibration | None:
        """None for a flight with no attitude."""
        if not self._world.readings:
            return None
        track = self._hypotheses.track
        return Calibration.of(
            track.estimate if track else self._unlocated, self._mount, self._unlocated
        )

    @property
    def time_offset_s(self) -> float:
        """What to add to a frame's time for its capture, once the flight has shown it."""
        shown = (calibration := self.calibration) and calibration.values.get("time_offset_s")
        return shown[0] - self._mount.time_offset_s if shown else 0.0

    @property
    def state(self) -> State:
        if not (track := self._hypotheses.track):
            return State.SEARCHING
        if self._hypotheses.rival or not outcomes.is_within_limit(track):
            return State.LOST
        if outcomes.has_position(track) and not self._repeat:
            is_supported = track.is_seen and not self.schedule.unsupported(track.step)
            return State.TRACKING if is_supported else State.COASTING
        now = self._repeat or track.step
        is_brief = now.time_s is not None and now.seconds_since(track.filter.seen) < _GRACE_S
        return State.COASTING if is_brief else State.LOST

    def advance(self, frame: Frame, prior: Prior, time_s: float | None) -> Fix | Refusal:
        camera, readings = frame.camera.resized(*frame.image.shape[::-1]), self._world.readings
        height = readings.height(prior, time_s)
        step = Step(self.number + 1, time_s, prior, camera, Picture.of(frame), height)
        self._repeat = step if self._keyframes.repeats(step) else None
        if self._repeat:
            return outcomes.FROZEN
        readings.note(prior, step.clock_s)
        self._keyframes.add(step)
        if self._steps and step.seconds_since(self._steps[-1]) < 0 and not step.link:
            self._forget("the clock went back")
        elif len(self._steps) > 1:
            # After one stamp that went back, the clock has returned to where it was.
            before, last = self._steps
            step.clock_jumped = last.seconds_since(before) < 0 <= step.seconds_since(before)
        self._steps = [*self._steps[-1:], step]

        self._hypotheses = self._hypotheses.advanced(step)
        if self.takeoff and not self.jumps:
            self._keyframes.rekey()
            start = standing(self._world, step, self._unlocated, self.takeoff)
            self._hypotheses, self._pending = Hypotheses(start, jumps=1), None
        if (track := self._hypotheses.track) and track.is_seen:
            estimate, header = track.estimate, self._world.reference.header
            if not in_circle(estimate.mean[POSITION], estimate.sigma_m, prior, header):
                self._forget("the track left the prior's circle")
        if self._pending:
            self._pending.keep(step)
        return self._outcome(self._hypotheses)

    def search(self, request: SearchRequest | None = None) -> SearchRequest | None:
        """How to match the newest frame, if that is due or a request is given. Answer with
        `matched`."""
        step, track = self._steps[-1], self._hypotheses.track
        if self._repeat or (track and track.is_frozen):
            return None
        if not (request or self.schedule.is_due(step, self._hypotheses)):
            return None
        self._keyframes.rekey()
        self._hypotheses = self._hypotheses.keyed()
        request = request or self.schedule.search(step, self._hypotheses)
        self._pending = _Pending(step, request, self._hypotheses, [])
        return request

    def admits(self, sighting: Sighting) -> bool:
        """Whether the newest frame's track could be there."""
        return bool((track := self._hypotheses.track) and track.admits(sighting))

    def matched(self, match: Match) -> dict[int, Fix | Refusal]:
        """What the matched frame and some later ones get now, by their numbers."""
        pending, self._pending = self._pending, None
        if not pending:
            return {}
        step, request, before = pending.step, pending.request, pending.hypotheses
        used_tilt = (
            not (request.own_tilt or request.expected) and request.guide.pitch_deg is not None
        )
        blank = Track(Filter.starting(self._world, step, self._unlocated))
        hypotheses, sighting = before.matched(match, blank, used_tilt)
        track = hypotheses.track
        if sighting and track and track.fix_count == 1 and step.link and step.key:
            # Flow has been following something else, which may still cover a part of the picture.
            step.key.is_ground[:] = track.anchors[-1].key.is_ground
        self._note(step, match, before, hypotheses, sighting)

        answers = {step.number: self._outcome(hypotheses, sighting)}
        for later in pending.since:
            hypotheses = hypotheses.advanced(later)
            answers[later.number] = self._outcome(hypotheses)
        self._hypotheses = hypotheses
        return answers

    def _note(
        self,
        step: Step,
        match: Match,
        before: Hypotheses,
        after: Hypotheses,
        sighting: Sighting | None,
    ) -> None:
        miss = None if sighting or isinstance(match.outcome, Fix) else match.outcome
        self.schedule.note(step, miss)
        self.schedule.tried(step, after.track)
        self._refusal = miss or Refusal(
            Reason.LOST, "the picture cannot be followed from the last one"
        )
        if before.track and after.track and after.jumps > before.jumps and not before.track.anchors:
            apart_m = outcomes.apart_m(before.track, after.track)
            self._contradiction = (
                f"the take-off position is wrong: the map puts it {apart_m:.0f} m away",
            )

    def _outcome(self, hypotheses: Hypotheses, sighting: Sighting | None = None) -> Fix | Refusal:
        track = hypotheses.track
        outcome = outcomes.outcome(hypotheses, self._refusal, self.schedule)
        if not (track and sighting and isinstance(outcome, Fix)) or track.surprises:
            return outcome
        own, fitted = sighting.fix, Calibration.of(track.estimate, self._mount, self._unlocated)
        warnings = (*own.warnings, *fitted.contradictions(), *self._contradiction)
        return replace(outcome, inlier_xy_px=own.inlier_xy_px, method=own.method, warnings=warnings)

    def _forget(self, why: str) -> None:
        self._hypotheses, self._pending = Hypotheses(jumps=self.jumps), None
        self._refusal = Refusal(Reason.LOST, why)
