"""The tracker in flight: every frame is followed at once, while one at a time is matched."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.config import Settings
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.navigation.live.process import MatcherProcess
from uav_matcher.navigation.live.worker import NewestOnlyWorker
from uav_matcher.navigation.matching import SearchRequest
from uav_matcher.navigation.navigator import Navigator
from uav_matcher.navigation.outcomes import FROZEN
from uav_matcher.records import Fix, Frame, Prior, Reason, Refusal, State

_Tag = TypeVar("_Tag")
_MOST_WAITING, _STALE_S = 90, 1.5


@dataclass
class _Waiting(Generic[_Tag]):
    tag: _Tag
    # None for a frame that the navigator did not keep.
    number: int | None
    outcome: Fix | Refusal


class LiveTracker(Generic[_Tag]):
    """`answer` is called once for each frame, in order, with the tag that it came with.

    A position is answered at once. A refusal waits while a match could still overturn it.
    """

    def __init__(
        self,
        map_path: Path,
        settings: Settings,
        telemetry: Telemetry,
        answer: Callable[[_Tag, Fix | Refusal], None],
        on_failure: Callable[[str], None],
    ) -> None:
        self.map = ReferenceMap(map_path)
        self.navigator = Navigator(self.map, settings, telemetry)
        self.matcher = MatcherProcess(map_path, settings)
        self._miss: Refusal | None = None
        self._place_m: list[float] = []
        self.match_s = math.nan
        self._answer, self._on_failure = answer, on_failure
        self._lock = threading.Lock()
        self._followed_s = self._answered_s = 0.0
        self._waiting: deque[_Waiting[_Tag]] = deque()
        self._newest: tuple[Frame | Refusal, float, _Waiting[_Tag]] | None = None
        # The newest frame, until it has had its chance of a search; and the one being matched.
        self._unsearched: Frame | None = None
        self._matching: tuple[int, float] | None = None
        self._worker = NewestOnlyWorker(self._match)

    @property
    def busy_s(self) -> float:
        """How long the match in hand has taken."""
        matching = self._matching
        return time.monotonic() - matching[1] if matching else 0.0

    @property
    def state(self) -> State:
        with self._lock:
            state = self.navigator.state
        stale = time.monotonic() - self._followed_s > _STALE_S
        return State.LOST if stale and state is not State.SEARCHING else state

    def problems(self) -> list[str]:
        """Why the map gives no fixes, or the times no velocity."""
        miss, place_m = self._miss, self._place_m
        problems = [str(miss)] if miss else []
        if problems and place_m and not self.map.covers(*place_m):
            problems.append("off the map: the last position has no imagery under it")
        return problems + list(filter(None, [self.navigator.time_fault]))

    def offer(self, tag: _Tag, frame: Frame | Refusal, prior: Prior, time_s: float) -> None:
        with self._lock:
            if self._is_resent(frame, time_s):
                # It gets the same answer, once there is one, for as long as that is news.
                if self._newest and not self._waiting:
                    stuck = time.monotonic() - self._answered_s > _STALE_S
                    self._answer(tag, FROZEN if stuck else self._newest[2].outcome)
                return
            before = self.navigator.number
            if isinstance(frame, Refusal):
                outcome: Fix | Refusal = frame
            else:
                outcome, self._unsearched = self.navigator.advance(frame, prior, time_s), frame
            if kept := self.navigator.number != before:
                self._followed_s = time.monotonic()
            self._waiting.append(_Waiting(tag, self.navigator.number if kept else None, outcome))
            self._newest = frame, time_s, self._waiting[-1]
            self._proceed()

    def stop(self) -> None:
        self.matcher.stop()
        self._worker.stop()

    def _is_resent(self, frame: Frame | Refusal, time_s: float) -> bool:
        last = self._newest[0] if self._newest and self._newest[1] == time_s else None
        if not (isinstance(frame, Frame) and isinstance(last, Frame)):
            return False
        return np.array_equal(frame.image, last.image)

    def _match(self, job: tuple[Frame, SearchRequest]) -> None:
        match = self.matcher.match(*job)
        with self._lock:
            self.match_s, self._matching = self.busy_s, None
            try:
                answers = self.navigator.matched(match)
                self._miss = self.navigator.schedule.miss
            # In flight, one fix must never end this thread.
            except Exception as error:
                self._miss, answers = Refusal(Reason.FAILED, f"fusing failed: {error!r}"), {}
            if self._miss and self._miss.reason is Reason.FAILED:
                self._on_failure(str(self._miss))
            for waiting in self._waiting:
                if waiting.number is not None:
                    waiting.outcome = answers.get(waiting.number, waiting.outcome)
            self._proceed()

    def _proceed(self) -> None:
        if self._unsearched and not self._matching:
            if search := self.navigator.search():
                self._matching = self.navigator.number, time.monotonic()
                self._worker.offer((self._unsearched, search))
            self._unsearched = None
        undecided = (self._matching[0], self.navigator.number) if self._matching else ()
        while self._waiting:
            overtaken = any(isinstance(waiting.outcome, Fix) for waiting in self._waiting)
            held = self._waiting[0].number in undecided and len(self._waiting) < _MOST_WAITING
            if held and not overtaken:
                return
            first, self._answered_s = self._waiting.popleft(), time.monotonic()
            if isinstance(first.outcome, Fix):
                self._place_m = first.outcome.position_m[:2].tolist()
            self._answer(first.tag, first.outcome)
