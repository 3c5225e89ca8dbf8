"""A flight, to one `Result` for each frame. An unreadable frame is a refusal, not an error."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from uav_matcher.flights.bags.storage import is_bag
from uav_matcher.flights.listing import Entry
from uav_matcher.flights.sources import read_flight
from uav_matcher.geometry.camera import Camera, Lens
from uav_matcher.geometry.geodesy import distance_m
from uav_matcher.localize.localizer import Localizer
from uav_matcher.navigation.estimator.calibration import Calibration
from uav_matcher.navigation.tracker import Tracker
from uav_matcher.records import Fix, Frame, Refusal, State

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    entry: Entry
    outcome: Fix | Refusal
    # From the decoded image to the outcome; None for a frame that never got that far.
    latency_ms: float | None = None
    # The tracker's, after this frame.
    state: State | None = None
    calibration: Calibration | None = None

    @property
    def status(self) -> str:
        return self.outcome.status

    @cached_property
    def error_m(self) -> float | None:
        if isinstance(self.outcome, Refusal) or self.entry.truth is None:
            return None
        return distance_m(self.outcome.lat, self.outcome.lon, *self.entry.truth)

    def grade(self, right_within_m: float) -> str | None:
        """`right`, `coarse` (further off, but within 3σ) or `wrong`; None if unscored."""
        if self.error_m is None or isinstance(self.outcome, Refusal):
            return None
        if self.error_m <= right_within_m:
            return "right"
        return "coarse" if self.error_m <= 3 * self.outcome.sigma_m else "wrong"


def locate_flight(
    localizer: Localizer,
    listing: Path | str,
    camera: Lens | Path | str | None = None,
    independent: bool = False,
    topics: Mapping[str, str] | None = None,
    on_frame: Callable[[Result, Frame], None] | None = None,
) -> list[Result]:
    """One result per frame of a listing, a folder of photos, a video or a bag.

    `topics` names a bag's topics by their roles. `on_frame` sees each frame that could be read.
    """
    if not camera and localizer.settings.node.camera and is_bag(Path(listing)):
        camera = Path(localizer.settings.node.camera).expanduser()
    lens = Camera.load(camera) if isinstance(camera, Path | str) else camera
    frames, count = read_flight(Path(listing), lens, localizer.settings.aircraft, topics or {})
    locator: Localizer | Tracker | None = localizer if independent else None
    results = []
    for entry, frame in tqdm(frames, "Locating", count, unit="frame", disable=None):
        locator = locator or Tracker(localizer, entry.telemetry)
        results.append(locate_entry(locator, entry, frame))
        if on_frame and isinstance(frame, Frame):
            on_frame(results[-1], frame)
    _log_warnings([result.outcome for result in results if isinstance(result.outcome, Fix)])
    return results


def _log_warnings(fixes: list[Fix]) -> None:
    """Each kind once, with the values from the middle one of its frames."""
    kinds = defaultdict(list)
    for warning in (warning for fix in fixes for warning in fix.warnings):
        kinds[warning.partition(":")[0]].append(warning)
    for found in kinds.values():
        _log.warning("In %d of %d positions, %s", len(found), len(fixes), found[len(found) // 2])


def locate_entry(locator: Localizer | Tracker, entry: Entry, frame: Frame | Refusal) -> Result:
    if isinstance(frame, Refusal):
        _log.warning("%s", frame.detail)
        return Result(entry, frame)
    start_s = time.perf_counter()
    if isinstance(locator, Localizer):
        outcome = locator.locate(frame, entry.prior)
        return Result(entry, outcome, 1000 * (time.perf_counter() - start_s))
    outcome = locator.locate(frame, entry.prior, entry.time_s)
    latency_ms = 1000 * (time.perf_counter() - start_s)
    return Result(entry, outcome, latency_ms, locator.state, locator.calibration)
