"""A sensor's recent readings, looked up at a frame's capture time."""

import bisect
import threading
from collections.abc import Callable
from typing import Any

_KEPT_S = 20.0
# Readings arrive a little out of order. Further back than this, the clock has been reset.
_DISORDER_S = 0.5


def between_numbers(first: Any, second: Any, share: float) -> Any:
    return first + share * (second - first)


class Series:
    """One thread may add while another reads."""

    def __init__(self, between: Callable[[Any, Any, float], Any] = between_numbers) -> None:
        self._between = between
        self._times_s: list[float] = []
        self._values: list[Any] = []
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._times_s)

    def add(self, time_s: float, value: Any) -> None:
        with self._lock:
            if self._times_s and time_s <= self._times_s[-1]:
                if time_s > self._times_s[-1] - _DISORDER_S:
                    return
                self._times_s, self._values = [], []
            old = bisect.bisect(self._times_s, time_s - _KEPT_S)
            del self._times_s[:old], self._values[:old]
            self._times_s.append(time_s)
            self._values.append(value)

    def nearest(self, time_s: float) -> tuple[float, Any] | None:
        """A reading as it came, and its time."""
        readings = zip(*self._around(time_s), strict=True)
        return min(readings, key=lambda reading: abs(reading[0] - time_s), default=None)

    def at(self, time_s: float, within_s: float, hold_s: float | None = None) -> Any:
        """Between the readings either side, if each is `within_s`; else the nearest; else None.

        The nearest must be within `hold_s`, which is `within_s` unless given.
        """
        times_s, values = self._around(time_s)
        gaps_s = [abs(reading_s - time_s) for reading_s in times_s]
        if len(values) == 2 and max(gaps_s) <= within_s:
            return self._between(values[0], values[1], gaps_s[0] / sum(gaps_s))
        near = values and min(gaps_s) <= (within_s if hold_s is None else hold_s)
        return values[gaps_s.index(min(gaps_s))] if near else None

    def _around(self, time_s: float) -> tuple[list[float], list[Any]]:
        """The times and values of the readings either side."""
        with self._lock:
            after = bisect.bisect(self._times_s, time_s)
            around = slice(max(after - 1, 0), after + 1)
            return self._times_s[around], self._values[around]
