"""A whole flight through the localiser. A bad frame is a refused row, and the flight goes on."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from uav_matcher.camera import Camera
from uav_matcher.errors import InputError
from uav_matcher.files import read_grey
from uav_matcher.flights.listing import Entry, read_listing
from uav_matcher.geodesy import distance_m
from uav_matcher.localize.agreement import Agreement
from uav_matcher.localize.localizer import Localizer
from uav_matcher.records import Fix, Frame, Reason, Refusal

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    entry: Entry
    outcome: Fix | Refusal
    # From the decoded image to the outcome; None for a frame that never got that far.
    latency_ms: float | None = None

    @property
    def status(self) -> str:
        return "fix" if isinstance(self.outcome, Fix) else self.outcome.reason.value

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
) -> list[Result]:
    """One result per row. `camera` defaults to the camera.yaml beside the listing."""
    entries = read_listing(listing)
    if not isinstance(camera, Camera):
        camera = Camera.load(camera or Path(listing).with_name("camera.yaml"))
    progress = tqdm(entries, "Locating", unit="frame", disable=None)
    locator = localizer if independent else Agreement(localizer)
    return [locate_entry(locator, entry, camera) for entry in progress]


def locate_entry(locator: Localizer | Agreement, entry: Entry, camera: Camera) -> Result:
    try:
        image = read_grey(entry.path)
    except InputError as error:
        return _bad_frame(entry, Reason.UNREADABLE_FRAME, str(error))
    try:
        frame = Frame(image, camera)
    except InputError as error:
        return _bad_frame(entry, Reason.CAMERA_MISMATCH, f"{entry.path}: {error}")
    start_s = time.perf_counter()
    outcome = locator.locate(frame, entry.prior)
    return Result(entry, outcome, 1000 * (time.perf_counter() - start_s))


def _bad_frame(entry: Entry, reason: Reason, detail: str) -> Result:
    _log.warning("%s", detail)
    return Result(entry, Refusal(reason, detail))
