"""What the node has seen and done, as one diagnostic status that names the cause."""

import math
import threading
import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from uav_matcher.records import Fix, Reason, Refusal

_NO_IMAGE_S = 3.0
_STUCK_S = 10.0
_INPUT_FAULTS = (Reason.UNREADABLE_FRAME, Reason.CAMERA_MISMATCH)


class Health:
    """The executor notes what arrives, and the worker what comes of it."""

    def __init__(self, image_topic: str, info_topic: str, facts: dict[str, str]) -> None:
        self.camera_problem: str | None = f"no CameraInfo on {info_topic}"
        self._image_topic, self._facts = image_topic, facts
        self._lock = threading.Lock()
        self._counts = Counter(frames=0, fixes=0, refusals=0)
        self._image_s = -math.inf
        self._started_s: float | None = None
        self._latency_ms = math.nan
        self._verdict = (DiagnosticStatus.WARN, "working on the first frame")

    def received(self) -> None:
        with self._lock:
            self._counts["frames"] += 1
            self._image_s = time.monotonic()

    def started(self) -> None:
        self._started_s = time.monotonic()

    def finished(self, outcome: Fix | Refusal | Exception) -> None:
        if isinstance(outcome, Fix):
            verdict = DiagnosticStatus.OK, "fix"
        elif isinstance(outcome, Refusal):
            faulty = outcome.reason in _INPUT_FAULTS
            level = DiagnosticStatus.ERROR if faulty else DiagnosticStatus.WARN
            verdict = level, f"{outcome.reason.value}: {outcome.detail}"
        else:
            verdict = DiagnosticStatus.ERROR, f"matching failed: {outcome}"
        with self._lock:
            self._counts["fixes" if isinstance(outcome, Fix) else "refusals"] += 1
            self._latency_ms = 1000 * (time.monotonic() - (self._started_s or math.nan))
            self._verdict, self._started_s = verdict, None

    def status(self, name: str, skipped: int) -> DiagnosticStatus:
        with self._lock:
            now_s = time.monotonic()
            level, text = self._verdict
            if now_s - self._image_s > _NO_IMAGE_S:
                level, text = DiagnosticStatus.ERROR, f"no images on {self._image_topic}"
            elif self.camera_problem:
                level, text = DiagnosticStatus.ERROR, self.camera_problem
            elif now_s - (self._started_s or now_s) > _STUCK_S:
                level, text = DiagnosticStatus.ERROR, f"one frame has taken over {_STUCK_S:g} s"
            values = {**self._facts, **self._counts, "skipped": skipped}
            values["latency_ms"] = f"{self._latency_ms:.0f}"
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        return DiagnosticStatus(
            level=level, name=name, message=text, hardware_id=name, values=pairs
        )
