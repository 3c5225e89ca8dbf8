"""The navigator at a desk: it waits for each map fix, so a flight gives one result on every run."""

import logging
import re

from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.localize.decision import SIGMA_PER_HEIGHT, sigma_limit_m
from uav_matcher.localize.localizer import Localizer
from uav_matcher.navigation.estimator.calibration import Calibration
from uav_matcher.navigation.matching import SearchRequest, match
from uav_matcher.navigation.navigator import Navigator
from uav_matcher.records import Fix, Frame, Prior, Refusal, State, worst_sigma

_log = logging.getLogger(__name__)


class Tracker:
    """Takes frames in the order they were taken. Times are optional, and give velocities."""

    def __init__(self, localizer: Localizer, telemetry: Telemetry | None = None) -> None:
        self._localizer = localizer
        self._navigator = Navigator(localizer.map, localizer.settings, telemetry)
        self._warned: set[str] = set()

    @property
    def state(self) -> State:
        return self._navigator.state

    @property
    def calibration(self) -> Calibration | None:
        return self._navigator.calibration

    def locate(
        self, frame: Frame, prior: Prior | None = None, time_s: float | None = None
    ) -> Fix | Refusal:
        navigator = self._navigator
        outcome = navigator.advance(frame, prior or Prior(), time_s)
        if request := navigator.search():
            outcome = navigator.matched(match(self._localizer, frame, request))[navigator.number]
        # Once for each kind of fault, whatever its figures.
        fault = navigator.time_fault
        if fault and (kind := re.sub(r"\d", "", fault)) not in self._warned:
            self._warned.add(kind)
            _log.warning("At time %s, %s", time_s, fault)
        return outcome


class Agreement:
    """Locates frames in the order they were taken, each by the map alone. The frames before only
    settle which place it is, so a frame that decides alone is not changed."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer = localizer
        self._navigator = Navigator(localizer.map, localizer.settings)

    def locate(self, frame: Frame, prior: Prior | None = None) -> Fix | Refusal:
        navigator, prior = self._navigator, prior or Prior()
        tracked = navigator.advance(frame, prior, None)
        alone = SearchRequest(prior, prior)
        found = match(self._localizer, frame, alone)
        if navigator.search(alone):
            tracked = navigator.matched(found)[navigator.number]
        if isinstance(found.outcome, Fix) or isinstance(tracked, Refusal):
            return found.outcome
        backed = [sighting for sighting in found.sightings if navigator.admits(sighting)]
        if len(backed) != 1:
            return found.outcome
        header, settings = self._localizer.map.header, self._localizer.settings.localize
        limit_m = sigma_limit_m(header, settings, SIGMA_PER_HEIGHT * backed[0].height_m)
        return (
            backed[0].fix if worst_sigma(backed[0].covariance[:2, :2]) <= limit_m else found.outcome
        )
