"""A whole flight through the tracker. A bad frame is a refused row, and the flight goes on."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from uav_matcher.camera import Camera
from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.files import read_grey
from uav_matcher.flights.bags.reader import read_bag
from uav_matcher.flights.bags.storage import is_bag
from uav_matcher.flights.listing import Entry, read_listing
from uav_matcher.geodesy import distance_m
from uav_matcher.localize.localizer import Localizer
from uav_matcher.localize.tracking.tracker import Tracker
from uav_matcher.records import Fix, Frame, Reason, Refusal, State

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    entry: Entry
    outcome: Fix | Refusal
    # From the decoded image to the outcome; None for a frame that never got that far.
    latency_ms: float | None = None
    # The tracker's, after this frame.
    state: State | None = None

    @property
    def status(self) -> str:
        return self.outcome.status

    @property
    def error_m(self) -> float | None:
        if isinstance(self.outcome, Refusal) or self.entry.truth is None:
            return None
        return distance_m(self.outcome.lat, self.outcome.lon, *self.entry.truth)


def locate_flight(
    localizer: Localizer,
    listing: Path | str,
    camera: Camera | Path | str | None = None,
    independent: bool = False,
    topics: Mapping[str, str] | None = None,
) -> list[Result]:
    """One result per frame of a listing or a bag. `topics` names a bag's topics by their roles.

    `camera` defaults to a bag's CameraInfo, and then to the camera.yaml beside the flight.
    """
    if not isinstance(camera, Camera | None):
        camera = Camera.load(camera)
    frames, count = _read_flight(Path(listing), camera, localizer.settings, topics or {})
    locator = localizer if independent else Tracker(localizer)
    progress = tqdm(frames, "Locating", count, unit="frame", disable=None)
    return [locate_entry(locator, entry, frame) for entry, frame in progress]


def locate_entry(locator: Localizer | Tracker, entry: Entry, frame: Frame | Refusal) -> Result:
    if isinstance(frame, Refusal):
        _log.warning("%s", frame.detail)
        return Result(entry, frame)
    start_s = time.perf_counter()
    if isinstance(locator, Tracker):
        outcome, state = locator.locate(frame, entry.prior, entry.time_s), locator.state
    else:
        outcome, state = locator.locate(frame, entry.prior), None
    return Result(entry, outcome, 1000 * (time.perf_counter() - start_s), state)


def _read_flight(
    path: Path, camera: Camera | None, settings: Settings, topics: Mapping[str, str]
) -> tuple[Iterator[tuple[Entry, Frame | Refusal]], int | None]:
    """The frames, and their number if it is known beforehand."""
    if is_bag(path):
        return read_bag(path, camera, settings.aircraft, topics), None
    if topics:
        raise InputError(f"{path}: is not a bag, so it has no topics")
    entries = read_listing(path)
    lens = camera or Camera.load(path.with_name("camera.yaml"))
    return ((entry, read_frame(entry, lens)) for entry in entries), len(entries)


def read_frame(entry: Entry, camera: Camera) -> Frame | Refusal:
    try:
        image = read_grey(entry.path)
    except InputError as error:
        return Refusal(Reason.UNREADABLE_FRAME, str(error))
    try:
        return Frame(image, camera)
    except InputError as error:
        return Refusal(Reason.CAMERA_MISMATCH, f"{entry.path}: {error}")
