"""The filter from step to step: its estimate, and the recent past that its updates need."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from uav_matcher.aircraft.readings import Readings
from uav_matcher.config import Settings
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.estimator import fixes, odometry, sensors
from uav_matcher.navigation.estimator.motion import Motion
from uav_matcher.navigation.estimator.points import Points
from uav_matcher.navigation.estimator.sensors import Noise, Sensed, Turns
from uav_matcher.navigation.estimator.state import (
    CALIBRATION,
    EAST_NORTH,
    KEY_POSE,
    LAST_POSE,
    POSE,
    POSITION,
    SLOPE,
    TIME_OFFSET,
    VELOCITY,
    Estimate,
)
from uav_matcher.navigation.flow.steps import Step
from uav_matcher.navigation.matching import Sighting
from uav_matcher.records import Velocity

# Below this height the aircraft stands, or moves about this fast.
_STANDING_M, _STANDING_M_S = 1.0, 0.2
# A longer time than this between two frames is a fault of the clock.
_LONGEST_S = 600.0
# The lean of a terrain model's error changes by this much over one height.
_TERRAIN_SLOPE = 0.005


@dataclass(frozen=True)
class Surroundings:
    """What every filter of one navigator consults."""

    reference: ReferenceMap
    settings: Settings
    readings: Readings


@dataclass(frozen=True)
class Filter:
    """The estimate is for `step`. `seen` is the last step that flow or the map placed."""

    world: Surroundings
    step: Step
    seen: Step
    estimate: Estimate
    motion: Motion
    turns: Turns = field(default_factory=Turns)
    noise: Noise = field(default_factory=Noise)
    # The time of the last attitude that was used.
    read_s: float = math.nan
    # Unset while the filter has a north of its own, against which an attitude means nothing.
    reads_attitude: bool = True
    # Whether this step's attitude or height contradicted the estimate.
    is_contradicted: bool = False
    # The keyframe's corners.
    points: Points | None = None

    @classmethod
    def starting(cls, world: Surroundings, step: Step, estimate: Estimate) -> "Filter":
        return cls(world, step, step, estimate, Motion.starting(step.time_s))

    @property
    def is_seen(self) -> bool:
        return self.seen is self.step

    @property
    def velocity(self) -> Velocity | str | None:
        """Or what is wrong with the times."""
        if self.is_seen and not isinstance(self.motion.verdict, Velocity):
            return self.motion.verdict
        if self.step.time_s is None:
            return None
        return Velocity(self.estimate.mean[VELOCITY], self.estimate.block(VELOCITY))

    def elapsed_s(self, step: Step) -> float:
        return min(abs(step.seconds_since(self.step)), _LONGEST_S)

    def followed(self, step: Step) -> "Filter | None":
        """By the step's link to the keyframe. None if that cannot be ground seen from above."""
        assert step.link and self.points
        if not (estimate := odometry.followed(self._leaving(), step.link, self.points)):
            return None
        moved, elapsed_s = odometry.moved(estimate), step.seconds_since(self.seen)
        is_timed = not step.clock_jumped and elapsed_s >= 0
        turns = self.turns.extended(elapsed_s if is_timed else 0, moved[3:])
        new = replace(self._at(step, estimate, moved), seen=step, turns=turns).sensed()

        # The attitude has now told a turn of the camera from a move, which flow alone does poorly.
        motion = (self.motion if is_timed else Motion.starting(None)).extended(
            step.time_s,
            odometry.moved(new.estimate)[:3],
            new.estimate,
            self.world.settings.tracker.max_speed_m_s,
            self.world.readings.inertial(new._capture_s),
        )
        estimate, velocity = new.estimate, motion.verdict
        if isinstance(velocity, Velocity):
            estimate = estimate.restarted(VELOCITY, velocity.m_s, velocity.covariance)
        elif velocity or step.time_s is None:
            estimate = self._at_any_velocity(estimate)
        return replace(new, estimate=estimate, motion=motion)

    def coasted(self, step: Step, variances: np.ndarray | float = 0) -> "Filter":
        """By the velocity, to a step that is not seen. The pose gains those variances as well."""
        estimate, free = self._leaving(), np.ones(3)
        if step.height and estimate.height_m < _STANDING_M:
            # On the ground it can only rise.
            estimate, free[:2] = estimate.restarted(VELOCITY[:2], 0, _STANDING_M_S**2), 0
        estimate = odometry.coasted(estimate, self.elapsed_s(step), free).widened(POSE, variances)
        guessed = self._at(step, estimate, (estimate.mean - self.estimate.mean)[POSE])
        new = replace(guessed, turns=Turns()).sensed()
        # A guess at the motion must not calibrate the sensors.
        return replace(new, estimate=new.estimate.holding(guessed.estimate, CALIBRATION))

    def keyed(self) -> "Filter":
        """With its step as the keyframe."""
        step, reference = self.step, self.world.reference
        assert step.key
        slope = 2 * math.tan(math.radians(self.world.settings.localize.ground_slope_deg))
        if reference.header.has_terrain and reference.covers(*self.estimate.mean[EAST_NORTH]):
            slope = _TERRAIN_SLOPE
        estimate = odometry.keyed(self.estimate, slope, reference.header.georeference_sigma_m)
        points = Points.of(estimate, step.picture.rays(step.key.corners_px), reference)
        if self.is_seen:
            return replace(self, estimate=estimate, points=points)
        motion = Motion.starting(step.time_s)
        return replace(self, estimate=estimate.cloned(LAST_POSE), points=points, motion=motion)

    def relocated(self, sighting: Sighting, used_tilt: bool, keeps_place: bool) -> "Filter":
        """Started again at the sighting, with all that it has learnt of the aircraft.

        `used_tilt` says that the sighting has the frame's own pitch and roll in it already.
        """
        estimate = fixes.relocated(self.estimate, sighting, keeps_place).cloned(KEY_POSE)
        # The solver has weighed whether that tilt is wrong, and it must not count twice.
        estimate = sensors.unmounted(estimate) if used_tilt else estimate
        new = Filter.starting(
            self.world, self.step, self._at_any_velocity(self._grounded(estimate))
        )
        return replace(new, noise=self.noise).sensed()

    def sensed(self) -> "Filter":
        """With its step's attitude and height."""
        read_s, sensed = self.read_s, Sensed(self.estimate, self.noise)
        reading = self.world.readings.attitude(self._capture_s)
        is_new = reading and reading.time_s != read_s and self.reads_attitude
        if reading and is_new and (turned := self.turns.at(reading.time_s - self._capture_s)):
            sensed = sensed.with_attitude(reading.carrier, reading.axes, *turned)
            read_s = reading.time_s
        if self.step.height:
            sensed = sensed.with_height(self.step.height)
        return replace(self, **vars(sensed), read_s=read_s)

    @property
    def _capture_s(self) -> float:
        return self.step.clock_s + float(self.estimate.mean[TIME_OFFSET[0]])

    def _leaving(self) -> Estimate:
        return self.estimate.cloned(LAST_POSE) if self.is_seen else self.estimate

    def _at(self, step: Step, estimate: Estimate, moved: np.ndarray) -> "Filter":
        grounded = self._grounded(estimate)
        rise_m = grounded.ground_m - estimate.ground_m + estimate.mean[SLOPE] @ moved[:2]
        estimate = sensors.drifted(grounded, self.elapsed_s(step), moved, rise_m)
        return replace(self, step=step, estimate=estimate)

    def _grounded(self, estimate: Estimate) -> Estimate:
        reference, position_m = self.world.reference, estimate.mean[POSITION]
        if not reference.header.has_terrain:
            return estimate
        return estimate.over(position_m[2] - reference.agl_m(position_m, estimate.ground_m))

    def _at_any_velocity(self, estimate: Estimate) -> Estimate:
        # No faster than its own height in a second, which a camera could not follow.
        most_m_s = min(self.world.settings.tracker.max_speed_m_s, estimate.height_m)
        return estimate.restarted(VELOCITY, 0, (most_m_s / fixes.GATE_SIGMAS) ** 2)
