"""The tracker at a desk: it waits for each map fix, so a flight gives one result on every run."""

from uav_matcher.localize.agreement import Agreement
from uav_matcher.localize.localizer import Localizer
from uav_matcher.localize.tracking.navigator import Navigator
from uav_matcher.localize.tracking.searches import Search
from uav_matcher.records import Fix, Frame, Prior, Refusal, State


class Tracker:
    """Takes frames in the order they were taken. Times are optional, and give velocities."""

    def __init__(self, localizer: Localizer) -> None:
        self._agreement = Agreement(localizer)
        self._navigator = Navigator(localizer.map, localizer.settings)

    @property
    def state(self) -> State:
        return self._navigator.state

    def locate(
        self, frame: Frame, prior: Prior | None = None, time_s: float | None = None
    ) -> Fix | Refusal:
        outcome = self._navigator.advance(frame, prior or Prior(), time_s)
        if not (search := self._navigator.search()):
            return outcome
        answers = self._navigator.matched(match(self._agreement, frame, search))
        return answers[self._navigator.number]


def match(agreement: Agreement, frame: Frame, search: Search) -> Fix | Refusal:
    if search.alone:
        agreement.forget()
    return agreement.locate(frame, search.prior, search.quick)
