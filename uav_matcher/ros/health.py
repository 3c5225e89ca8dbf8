"""The node's frames, results and faults, to one diagnostic status that names every cause."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from uav_matcher.records import Fix, Reason, Refusal, State

_NO_IMAGE_S = 3.0
# A passing fault is shown for this long, so that a report at 1 Hz cannot miss it.
_SHOWN_S = 3.0
_FAULTS = (Reason.UNREADABLE_FRAME, Reason.CAMERA_MISMATCH, Reason.FAILED)
# Stamps have jumped if they gain this many seconds on the frames' arrival, and this many times.
_JUMP = 10.0
_LATENCIES, _STEPS = 100, 20


class Health:
    """The executor notes what arrives, and the workers what comes of it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = Counter(frames=0, fixes=0, refusals=0)
        self._image_s, self.stamp_s = -math.inf, math.nan
        self._latencies_s: deque[float] = deque(maxlen=_LATENCIES)
        self._steps_s: deque[float] = deque(maxlen=_STEPS)
        self._outcome: Fix | Refusal | None = None
        # By kind: when it was last seen, its level and its text.
        self._passing: dict[str, tuple[float, bytes, str]] = {}

    @property
    def has_images(self) -> bool:
        return time.monotonic() - self._image_s < _NO_IMAGE_S

    @property
    def share_arriving(self) -> float:
        """Of the camera's recent frames, if its short gaps are its period."""
        with self._lock:
            steps_s = list(self._steps_s)
        return float(np.percentile(steps_s, 15) / np.mean(steps_s)) if len(steps_s) > 3 else 1.0

    def received(self, stamp_s: float, stamped: bool) -> None:
        now_s, step_s = time.monotonic(), stamp_s - self.stamp_s
        if not stamped:
            self.warn("stamps", "the images have no stamps, so their arrival is used")
        elif step_s == 0:
            self.warn("stamps", "the images' stamps do not advance")
        elif step_s < 0 or step_s > _JUMP * (1 + now_s - self._image_s):
            self.warn("jump", f"the clock jumped by {step_s:+.1f} s")
        with self._lock:
            self._counts["frames"] += 1
            if 0 < step_s < _JUMP:
                self._steps_s.append(step_s)
            self._image_s, self.stamp_s = now_s, stamp_s

    def answered(self, outcome: Fix | Refusal, latency_s: float) -> None:
        with self._lock:
            self._counts["fixes" if isinstance(outcome, Fix) else "refusals"] += 1
            self._latencies_s.append(latency_s)
            self._outcome = outcome
        if isinstance(outcome, Fix) and outcome.warnings:
            self.warn("fitted", "; ".join(outcome.warnings))

    def warn(self, kind: str, text: str, level: bytes = DiagnosticStatus.WARN) -> None:
        with self._lock:
            self._passing[kind] = time.monotonic(), level, text

    def status(
        self,
        name: str,
        state: State,
        errors: list[str],
        warnings: list[str],
        facts: Mapping[str, object],
    ) -> DiagnosticStatus:
        with self._lock:
            since_s = time.monotonic() - _SHOWN_S
            passing = [
                (level, text) for at_s, level, text in self._passing.values() if at_s > since_s
            ]
            values = {**facts, "state": state.value, **self._counts}
            latencies_ms = 1000 * np.array(self._latencies_s or [math.nan])
        values["latency_ms"] = f"{np.median(latencies_ms):.0f}"
        values["latency_max_ms"] = f"{latencies_ms.max():.0f}"
        findings = [(DiagnosticStatus.ERROR, text) for text in errors] or [self._verdict(state)]
        findings += [*passing, *((DiagnosticStatus.WARN, text) for text in warnings)]
        return DiagnosticStatus(
            level=max(level for level, _ in findings),
            name=name,
            message="; ".join(dict.fromkeys(text for _, text in findings)),
            hardware_id=name,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    def _verdict(self, state: State) -> tuple[bytes, str]:
        outcome = self._outcome
        if state is State.TRACKING and isinstance(outcome, Fix):
            return DiagnosticStatus.OK, "fix: tracking"
        if not isinstance(outcome, Refusal):
            return DiagnosticStatus.WARN, state.value
        stuck = outcome.reason is Reason.FROZEN and state is not State.COASTING
        faulty = stuck or outcome.reason in _FAULTS
        return DiagnosticStatus.ERROR if faulty else DiagnosticStatus.WARN, str(outcome)
